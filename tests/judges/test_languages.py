"""The judge's language: which model reads a pair, what is warned of, and what the report says."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest

import roundtrip_audit
from roundtrip_audit.config.judges import MULTILINGUAL_MODEL
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.embedded import blend, reader
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.languages import check_languages, translated, with_languages
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.readers.pairs import make_pair, read_pairs
from roundtrip_audit.records import Texts
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.store.artifacts import read_artifact
from roundtrip_audit.text.identification import sonar_code
from support.project import ROOT, check_study, write_jsonl
from support.small_sonar import sentences

SMALL = "cross-encoder/nli-MiniLM2-L6-H768"
ENGLISH = "The ferry leaves the harbour every morning, even when it is raining."
GERMAN = "Die Fähre verlässt den Hafen jeden Morgen, auch wenn es draußen regnet."
FRENCH = "Le bateau quitte le port chaque matin, même quand il pleut beaucoup."
DANISH = "Færgen forlader havnen hver morgen, også når det regner meget udenfor."
NORWEGIAN = "Hver eneste dag går båten ut fra kaia, selv om været ikke er særlig bra."
CHINESE = "渡轮每天早上都会离开港口，即使外面正在下雨。"
CANTONESE = "就算出面落緊雨，隻船朝朝都會喺碼頭開出㗎。"


def pairs_of(*texts):
    return [
        make_pair(Texts(*two), id=str(row), sentence="", condition="", strategy="")
        for row, two in enumerate(texts, 1)
    ]


def warnings_on(pairs, language):
    notices = check_languages(pairs, language, translated(pairs, language))
    return " ".join(text for notice in notices for text in notice.values())


@pytest.mark.parametrize(
    ("code", "names"),
    [
        ("deu_Latn", ["deu_Latn", "de", "deu", "ger", "DE", "de-AT", "German", "deutsch"]),
        ("eng_Latn", ["en", "EN", "en_XX", "en-US", "english"]),
        ("zho_Hans", ["zh", "zh-CN", "Chinese"]),
        ("zho_Hant", ["zh_TW"]),
        ("kor_Hang", ["ko", "Korean"]),
        ("arb_Arab", ["ar"]),
        ("sat_Beng", ["sat_Olck", "sat", "Santali"]),
        ("pbt_Arab", ["ps", "Pashto"]),
        ("quy_Latn", ["qu", "Quechua"]),
        ("fuv_Latn", ["ff", "Fula"]),
        ("pes_Arab", ["Farsi", "Persian"]),
        ("zho_Hans", ["Mandarin", "Chinese (Simplified)"]),
        ("por_Latn", ["Brazilian Portuguese", "Portuguese (Brazil)"]),
        (None, ["und", "English to German", "python", "Java", "de-en", "7", "Latin", "['de']"]),
    ],
)
def test_names_of_languages(code, names):
    assert {name: sonar_code(name) for name in names} == dict.fromkeys(names, code)


def test_texts_in_another_language_than_stated():
    pairs = pairs_of((GERMAN, GERMAN))
    assert "but in German. Set `language: deu_Latn`." in warnings_on(pairs, "eng_Latn")
    assert not warnings_on(pairs, "deu_Latn")
    short = ["Der Zug fährt ab.", "Wir sind müde.", "Es regnet heute."]
    assert "but in German" in warnings_on(pairs_of(*zip(short, short, strict=True)), "eng_Latn")


@pytest.mark.parametrize(
    ("language", "texts"),
    [
        ("nob_Latn", (DANISH, NORWEGIAN)),
        ("zho_Hant", (CHINESE, CANTONESE)),
        ("yue_Hant", (CANTONESE, CHINESE)),
        ("kea_Latn", (FRENCH, GERMAN)),  # which the identifier doesn't know, so anything may be it
        ("eng_Latn", ("Jean-Baptiste de la Fontaine", "Johann Friedrich von Schleswig")),
        ("eng_Latn", ("1,250.75 + 3,000 = 4,250.75", "12:45, 13:50, 17:05")),
        ("eng_Latn", ("Thank you.", "Merci bien.")),
    ],
)
def test_no_false_warning(language, texts):
    assert not warnings_on(pairs_of(texts), language)


def test_scrambled_english_is_no_other_language():
    shuffle, texts = random.Random(0).sample, sentences(200)
    outputs = [" ".join(shuffle(text.split(), len(text.split()))) for text in reversed(texts)]
    assert not warnings_on(pairs_of(*zip(texts, outputs, strict=True)), "eng_Latn")


def test_an_output_in_another_language_is_garbled_and_python_is_warned():
    rows = [(ENGLISH, ENGLISH), (ENGLISH, FRENCH), ("The shop is shut.", GERMAN)]
    with pytest.warns(UserWarning, match="In 2 of 3 pairs, the output .* The first is 2:"):
        table = roundtrip_audit.judge(rows)
    assert list(table.label) == ["faithful", "garbled", "garbled"]
    assert table.reason[1] == "the original is in English, but the output is in French"


def test_another_judge_keeps_its_labels_and_gets_the_warning(caplog):
    config = load_config(overrides={"judge": {"backend": f"{ROOT}/examples/my_judge.py:by_rules"}})
    (verdict,), _ = label_pairs(pairs_of((ENGLISH, FRENCH)), config.judge, Path("cache"), "cpu")
    assert verdict.label == "faithful"
    assert "another language than its original" in caplog.text


def test_an_llms_verdicts_serve_any_language(chat):
    settings = load_config(overrides={"judge": chat.settings()}).judge
    pairs = pairs_of((GERMAN, GERMAN.replace("Morgen", "Abend")))
    for language in ("eng_Latn", "deu_Latn"):
        _, description = label_pairs(pairs, settings, Path("cache"), "cpu", language=language)
    assert description["usage"]["calls"] == 1
    assert len(chat.requests) == 1


def test_a_column_of_something_else_only_warns(tmp_path):
    cells = ["python", ["en", "de"], None, "", "N/A", " en "]
    rows = [{"original": ENGLISH, "output": ENGLISH, "language": cell} for cell in cells]
    write_jsonl(tmp_path / "p.jsonl", rows)
    said = warnings_on(read_pairs(str(tmp_path / "p.jsonl")), "eng_Latn")
    assert "In 2 of 6 pairs, the `language` column" in said
    assert "The first is 1, with 'python'" in said


def test_a_named_model_or_file_wins_in_every_language():
    def models(language, **settings):
        rater = load_config(overrides={"judge": settings}).judge
        return open_judge(rater, load_rubric("v1"), "cpu", language).blend.models

    assert models("eng_Latn") == blend.DEFAULT_MODELS
    assert models("deu_Latn") == [MULTILINGUAL_MODEL]
    assert models("deu_Latn", model=SMALL) == [SMALL]
    assert models("deu_Latn", coefficients=blend.SHIPPED / "default.json") == blend.DEFAULT_MODELS


def test_the_second_rater_outside_english():
    def config(**settings):
        return load_config(overrides={"language": "deu_Latn", **settings})

    assert config().second_judge is None
    assert config(judge={"model": SMALL}).second_judge.model == MULTILINGUAL_MODEL
    assert config(second_judge={"model": SMALL}).second_judge.model == SMALL
    with pytest.raises(AuditError, match="same rater"):
        check_study(language="deu_Latn", second_judge={"model": MULTILINGUAL_MODEL})


def test_a_mixed_file_loads_each_model_once_and_reports_each(tmp_path, monkeypatch):
    loaded, real = [], reader.NliModel
    monkeypatch.setattr(reader, "NliModel", lambda *args: loaded.append(args[0]) or real(*args))
    monkeypatch.setattr("roundtrip_audit.judges.embedded.judge.DEFAULT_MODELS", [SMALL])
    rows = [
        (ENGLISH, ENGLISH.replace("leaves", "never leaves"), ""),
        (GERMAN, GERMAN.replace("jeden", "an jedem"), ""),
        (FRENCH, FRENCH.replace("quitte", "ne quitte pas"), "French"),
        (DANISH, DANISH.replace("havnen", "skolen"), "dan_Latn"),
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        table = pd.DataFrame(rows, columns=["original", "output", "tongue"])
        study = roundtrip_audit.audit(table, columns={"language": "tongue"})
    assert list(study.pairs.label != "faithful") == [True, False, True, True]
    assert loaded.count(MULTILINGUAL_MODEL) == 1
    report, methods = (
        (tmp_path / "out" / name).read_text() for name in ("results.md", "methods.tex")
    )
    assert f"{MULTILINGUAL_MODEL} read the pairs in Danish, German and French" in report
    assert f"{SMALL} read the pairs in English" in report
    for text in (report, methods):
        assert "was never measured in Danish" in text
        assert "Danish, German and French" in text
    second = read_artifact(tmp_path / "out/results.json", "results")["second_judge"]
    assert second["pairs"] == 1  # the English one


def test_the_report_quotes_the_figures_of_the_language(audit_rows, tmp_path):
    fitted = read_artifact(blend.SHIPPED / "minilm.json", blend.KIND)
    del fitted["validation"]["whole_inputs"]
    german = fitted["validation"] | {"kappa": 0.123}
    fitted["validation"] |= {
        "method": "Held out",
        "kappa": 0.456,
        "languages": {"deu_Latn": german},
    }
    (tmp_path / "fit.json").write_text(json.dumps(fitted))
    rows = [{"original": GERMAN, "reconstruction": GERMAN.replace("Fähre", "Yacht")}]
    settings = {"backend": "nli", "model": SMALL, "coefficients": "fit.json"}
    report = audit_rows(rows, judge=settings, language="deu_Latn").report
    assert "Held out on" in report
    assert "kappa was 0.12 in German" in report
    assert "Warning" not in report
    assert "had a kappa of 0.46" in (tmp_path / "out/methods.tex").read_text()

    results = read_artifact(tmp_path / "out/results.json", "results")
    del results["judge"]["by_model"], results["judge"]["language_notices"]
    results["judge"]["looks_english"] = False  # as an earlier release wrote it
    assert "don't appear to be in English" in ReportView(results).warnings[0]


def languages(*originals, setting=None):
    pairs = pairs_of(*zip(originals, originals, strict=True))
    return [pair.language for pair in with_languages(pairs, setting)]


def test_pairs_get_the_language_that_nobody_named():
    assert languages(GERMAN, "Es regnet heute.", "Hallo Anna!") == ["deu_Latn"] * 3
    assert languages("Wir haben drei Kinder.") == ["deu_Latn"]
    assert languages("Машина стоит у дома уже три дня.")[0].endswith("Cyrl")  # whichever it is
    mixed = [ENGLISH, GERMAN, CHINESE, "Der Zug fährt ab.", "No tax.", "A coma."]
    assert [code[:3] for code in languages(*mixed)] == "eng deu zho deu eng eng".split()
    assert languages(GERMAN, setting="eng_Latn") == [None]


def test_english_pairs_stay_as_they_are():
    short = ["No tax.", "A coma.", "Granada, Colombia", "Jean-Baptiste de la Fontaine", "12:45"]
    assert not any(languages(*short))
    assert not any(language for text in short for language in languages(text))
    assert not any(languages(FRENCH, *(f"The ferry leaves at {n} past." for n in range(300))))


def test_german_pairs_get_the_multilingual_judge_and_no_english_second_rater():
    rows = [(GERMAN, GERMAN.replace("jeden", "nicht jeden")), (GERMAN, GERMAN)]
    study = roundtrip_audit.audit(rows)
    assert study.results["judge"]["model"] == MULTILINGUAL_MODEL
    assert study.results["run"]["language"] == "deu_Latn"
    assert study.results["second_judge"]["pairs"] == 0
    assert list(roundtrip_audit.judge(rows).score) == list(study.pairs.score)


def test_the_local_judge_lists_changes_in_the_pairs_language():
    from roundtrip_audit.judges.local.prompt import changes_in

    pair = Texts("Er will 1.000 Euro.", "Er was 1000 Euro.")
    assert changes_in(pair, "deu_Latn") == ["will → was"]


def test_the_grounding_scaffolding_reads_numbers_in_the_pairs_language():
    from roundtrip_audit.mitigation.scaffoldings import grounding

    said = "Die Fähre hat {} Plätze und verlässt den Hafen jeden Morgen."
    draws = pairs_of(*((said.format("1.000"), said.format(n)) for n in ("1", "1000")))
    assert grounding(with_languages(draws, None)).pair.id == "2"


def test_naming_a_language_judges_the_pairs_again():
    rows = [(GERMAN, GERMAN.replace("jeden", "nicht jeden"))]
    settings = {"judge": {"model": SMALL}, "second_judge": None}
    roundtrip_audit.audit(rows, **settings)
    with pytest.warns(UserWarning, match="seem not to be in English"):
        study = roundtrip_audit.audit(rows, language="eng_Latn", **settings)
    assert study.results["judge"]["by_model"][0]["languages"] == ["eng_Latn"]
