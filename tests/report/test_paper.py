import re
import shutil
import subprocess

import pytest

from roundtrip_audit.report.latex import SETTABLE, breakable, escape
from roundtrip_audit.report.paper import methods, references
from support.awkward import NAMES, SPECIALS, study
from support.project import write_jsonl

QUICK = {"analysis": {"resamples": 100}, "predictions": None}
DECODING = {"seed": 3, "top_p": 0.8, "temperature": 0.5, "beam_size": 4, "max_tokens": 64}
needs_latex = pytest.mark.skipif(
    not all(map(shutil.which, ["pdflatex", "bibtex", "pdftotext"])),
    reason="pdflatex, bibtex or pdftotext is not on the PATH",
)


def compiled(folder):
    """The PDF's text without its spaces, since a line may break anywhere."""
    latex = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for command in (latex, ["bibtex", "paper"], latex, latex):
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout[-2000:]
    log = (folder / "paper.log").read_text(errors="replace")
    assert not re.findall(r".*(?:undefined|Missing character|Overfull).*", log)
    read = ["pdftotext", "-raw", "paper.pdf", "-"]
    return squeezed(subprocess.check_output(read, cwd=folder, text=True))


def squeezed(text):
    return "".join(text.split())


def cited(paragraph):
    return set(re.findall(r"(?m)^@\w+\{([a-z]+)", references(paragraph)))


@needs_latex
@pytest.mark.figures
def test_the_paper_compiles_and_shows_awkward_text_as_it_is(audit_rows):
    project = audit_rows(study(NAMES, 12), **QUICK)
    text = compiled(project.out)
    results = text[text.index("Table1") : text.index("Figure1")]
    for shown in (SPECIALS, "_private", "[first]", NAMES[3], "mill_pond & 100%", "café"):
        assert squeezed(shown) in results
    assert "[U+8D2AU+5FC3U+89E3U+7801]" in results  # 贪心解码
    assert "25.0%[8.9,53.2](3of12)" in results  # Wilson's interval
    assert "Probableinference,thelawofsuccession" in text and "Figure5" in text


@needs_latex
def test_every_character_can_be_compiled(audit_rows):
    project = audit_rows(study([None], 1), **QUICK)
    characters = [*map(chr, range(0x2200)), "\U0001f600", "\ufeff"]
    assert sum(bool(SETTABLE.match(own)) for own in characters) > 300
    with (project.out / "methods.tex").open("a", encoding="utf-8") as file:
        for start in range(0, len(characters), 8):
            print(breakable("".join(characters[start : start + 8])), end="\n\n", file=file)
        print(escape("a--b ,, <<c>> !` e\u0301"), file=file)
    assert "a--b,,<<c>>!`é" in compiled(project.out)


def test_the_methods_say_what_ran_and_cite_only_that(audit_rows, tmp_path):
    rows = study([None], 48)
    project = audit_rows(rows, **QUICK)
    paragraph = (project.out / "methods.tex").read_text()
    assert "48 pairs" in paragraph and "No hand labels correct the rates" in paragraph
    assert not re.search("SONAR|McNemar|kappa|judged|conditions", paragraph)
    assert cited(paragraph) == {"wilson", "popovic", "post"}
    assert (project.out / "references.bib").read_text() == references(paragraph)
    assert not (project.out / "tables/corrected_kinds.tex").exists()

    write_jsonl(tmp_path / "ann.jsonl", rows)
    project = audit_rows(rows, hand_labels=["ann.jsonl"], **QUICK)
    paragraph = (project.out / "methods.tex").read_text()
    assert "1 person labelled a total of 24 non-exact pairs" in paragraph
    assert "Fabrication rate, corrected" in (project.out / "tables/headline.tex").read_text()


def test_the_methods_describe_each_system_and_the_judge(audit_rows):
    results = audit_rows(study(["a", "b", "c"], 4), **QUICK).read("results.json")
    sonar = {
        "name": "sonar",
        "summary": "SONAR with local weights",
        "self_check": {"status": "failed"},
    }
    bart = {"name": "seq2seq", "settings": {"model": "facebook/bart-base"}}
    results["run"]["systems"] = {
        name: {"codec": codec, "vectors": None, "decoding": DECODING | {"strategies": strategies}}
        for name, codec, strategies in [
            ("my_sonar", sonar, ["greedy", "nucleus"]),
            (r"\cite{vovk2013}", bart, ["beam"]),
        ]
    }
    results["judge"] = {"backend": "openai", "model": "llm_7b", "rubric": "v1"}
    paragraph = methods(results)
    for sentence in [
        r"The system my\_sonar was SONAR~\cite{duquenne2023} with local weights.",
        "Its weights were not confirmed",
        r"and by nucleus sampling~\cite{holtzman2020} ($p = 0.8$, temperature 0.5, seed 3)",
        "It decoded by beam search of width 4, to at most 64 tokens.",
        r"judged by the language model llm\_7b, prompted with rubric v1.",
    ]:
        assert sentence in paragraph
    always = {"wilson", "popovic", "post"}
    assert cited(paragraph) - always == {
        "duquenne",
        "holtzman",
        "lewis",
        "mcnemar",
        "holm",
        "newcombe",
    }
