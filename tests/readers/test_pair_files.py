import json
import logging
import random
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit import AuditError, audit, check, guard, judge
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.sources import PAIR_NAMES
from roundtrip_audit.judges.embedded import fitting
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.readers.pairs import PAIR_COLUMNS, read_aligned_pairs, read_pairs
from roundtrip_audit.report.summary import print_summary
from support.project import Project

TEXTS = [
    "Ada sold twelve maps in Oslo.",
    "Snow blocked both tunnels, again.",
    "Our kettle isn't very loud.",
    "Three herons stood by a weir.",
    "Nobody signed that lease.",
    "His uncle tunes harps for money.",
    "Wet paint covered every bench.",
    "Prices rose sharply last spring.",
]


def table(**columns):
    pd.DataFrame(columns).to_csv("p.csv", index=False)
    return "p.csv"


def imported(**settings):
    config = load_config([], settings)
    run_stage("roundtrip", config)
    rows = json.loads(config.layout.pairs.read_text())["rows"]
    return [(row["id"], row["original"], row["reconstruction"]) for row in rows]


def test_the_setting_knows_every_column():
    names = {*PAIR_COLUMNS.required, *PAIR_COLUMNS.optional, *fitting.COLUMNS.optional}
    assert set(PAIR_NAMES) == names - {"key"}


@pytest.mark.parametrize(
    ("foreign", "right", "output"), [("source", "target", "prediction"), ("src", "ref", "mt")]
)
def test_a_translation_table_needs_a_choice(foreign, right, output):
    file = table(**{foreign: ["Es regnet."], right: ["It rains."], output: ["It rains."]})
    with pytest.raises(AuditError, match=f"'{foreign}' and '{right}'.*`columns: "):
        check(file, "chrf")
    assert list(check(file, "chrf", columns={"original": right}).score) == [0]
    assert imported(pairs=file, columns={"original": right}) == [("1", "It rains.", "It rains.")]


def test_no_choice_is_needed_beside_our_own_name_or_for_a_heading_already_taken():
    assert read_pairs(table(source=["a"], original=["b"], mt=["c"]))[0].texts == ("b", "c")
    file = table(source=["a"], target=["b"])
    assert read_pairs(file, columns={"reconstruction": "target"})[0].texts == ("a", "b")


def test_judge_takes_columns_and_warns(tmp_path):
    file = table(before=["It rains."], after=["It rains.</s>"], verdict=["added"])
    columns = {"original": "before", "reconstruction": "after", "label": "verdict"}
    run = Project(tmp_path, columns=columns).command("judge", file, "--backend", "given")
    assert json.loads(run.stdout)["label"] == "added"
    assert "Warning: 1 of 1 reconstructions hold" in run.stderr


def test_fit_takes_columns():
    file = table(src=["x"] * 40, ref=["a"] * 40, mt=["b"] * 40, label=["added", "faithful"] * 20)
    rows = fitting.read_labelled([file], load_config([], {"columns": {"original": "ref"}}))
    assert {texts for texts, *_ in rows} == {("a", "b")}


def test_two_files_of_lines():
    files = {"original": "a.txt", "reconstruction": "b.txt"}
    Path("a.txt").write_bytes('"One",\u2028 two\r\n\r\nThree\r\nFour'.encode("utf-8-sig"))
    Path("b.txt").write_text("1\n\n3\n\n")
    expected = [("1", '"One",\u2028 two', "1"), ("3", "Three", "3"), ("4", "Four", "")]
    assert imported(pairs=files) == expected
    Path("b.txt").write_text("1\n\n3\n")
    with pytest.raises(AuditError, match=r"a\.txt has 4 lines and b\.txt has 3"):
        imported(pairs=files)
    with pytest.raises(AuditError, match=r"^Settings: pairs\.reconstruction: Field required$"):
        imported(pairs={"original": "a.txt"})


@pytest.mark.parametrize(
    ("outputs", "warning"),
    [
        ([f"[CLS] {text} [SEP]" for text in TEXTS], "8 of 8 reconstructions hold a tokenizer's"),
        ([*TEXTS[:7], f"__eng_Latn__ {TEXTS[7]}"], "such as __eng_Latn__ in data row 8"),
        ([f"en_XX {text}" for text in TEXTS], "such as en_XX in"),
        ([text.replace(".", " .") for text in TEXTS], "8 of 8 reconstructions look tokenised"),
        ([t.replace("n't", " n't").replace(",", " ,") for t in TEXTS], "first in data row 2 "),
        ([*TEXTS[:3], *TEXTS[4:], ""], "misaligned from data row 4 (p.csv, row 5)"),
        (["", *TEXTS[:-1]], "one row above"),
        ([text.rsplit(" ", 1)[0] for text in TEXTS[2:]] + ["", ""], "2 rows below"),
        (TEXTS, None),
        (["Something else entirely."] * 8, None),
        ([TEXTS[3]] * 8, None),
        ([TEXTS[1], TEXTS[0], *TEXTS[2:]], None),
        ([f"{text} <unk> . . . Vraiment ?" for text in TEXTS], None),
    ],
)
def test_mishaps_are_pointed_out_and_left_alone(outputs, warning, caplog):
    pairs = read_pairs(table(original=TEXTS, reconstruction=outputs))
    assert [pair.reconstruction for pair in pairs] == outputs
    assert [warning in message for message in caplog.messages] == ([True] if warning else [])


GIVEN = {"judge": {"backend": "given"}, "second_judge": None}
ESCAPED = [text.replace("'", "&#39;") for text in TEXTS]


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        *(([*TEXTS[:n], *TEXTS[n + 1 :], ""], f"from data row {n + 1} ") for n in range(7)),
        ([*TEXTS[:2], "Loading the model", *TEXTS[2:7]], "from data row 4 "),
        ([*TEXTS[1:5], "", *TEXTS[5:]], "from data row 1 "),
        ([f"<pad> {text}</s>" for text in TEXTS], "skip_special_tokens"),
        ([f"-0.2104\t{text}" for text in TEXTS], "cut -f2-"),
        (ESCAPED, "&#39; in data row 3 .*html.unescape"),
    ],
)
def test_a_study_of_spoilt_input_stops_before_judging(outputs, cause, chat):
    with pytest.raises(AuditError, match=f"{cause}.*`score_spoilt_input: true`"):
        audit(list(zip(TEXTS, outputs, strict=True)), judge=chat.settings(), second_judge=None)
    assert chat.requests == []


def test_a_lost_line_shows_among_repeats_of_each_original():
    originals = [text for text in TEXTS for _ in range(4)]
    with pytest.raises(AuditError, match="misaligned"):
        imported(pairs=table(original=originals, output=[*originals[1:], ""]))


def test_a_bad_codec_is_not_taken_for_spoilt_input():
    draw = random.Random(0)
    slots = ["red old big wet", "dog cat cow hen", "saw bit fed led", "Ann Bob Cy Di"]
    texts = [" ".join(draw.choice(slot.split()) for slot in slots) for _ in range(1000)]
    quoted = [f'"{text}"' for text in texts[:200]]
    counted = [f"Ada sold {number} maps." for number in range(41)]
    for originals, outputs in [
        (texts[:500], texts[500:]),
        (TEXTS, [""] * 8),
        (TEXTS, TEXTS[::-1]),
        (TEXTS, [f"{text} R&D; salt & pepper" for text in TEXTS]),
        (ESCAPED, ESCAPED),
        (quoted, [quoted[0].replace('"', "&quot;"), f"<go> {quoted[1]}", *quoted[2:]]),
        (counted[:40], [counted[n + n % 2] for n in range(40)]),
        (counted[:40], [*counted[1:21], *counted[20:40]]),
    ]:
        assert len(imported(pairs=table(original=originals, output=outputs))) == len(originals)


def test_input_that_is_scored_as_it_is_keeps_its_notice(capsys, caplog):
    caplog.set_level(logging.ERROR)  # as a program may have done
    file = table(original=TEXTS, output=[f"{text}<pad>" for text in TEXTS], label="faithful")
    with pytest.warns(UserWarning, match=(notice := "8 of 8 reconstructions hold")):
        result = audit(file, score_spoilt_input=True, **GIVEN)
    assert not result.pairs.exact.any()
    assert f"**Warning:** {notice}" in Path("out/results.md").read_text()
    assert notice in Path("out/methods.tex").read_text()
    print_summary(load_config().layout, is_new=False)
    assert notice in capsys.readouterr().err
    with pytest.raises(AuditError, match=notice):
        audit(file, **GIVEN)


def test_a_study_of_spoilt_answers_stops():
    file = table(question=["Who?"], context=["Ada did."], answer=["Ada</s>"])
    settings = {"grounding": {"file": file}}
    with pytest.raises(AuditError, match="1 of 1 answers hold"):
        run_stage("questions", load_config([], settings))
    run_stage("questions", config := load_config([], settings | {"score_spoilt_input": True}))
    assert "1 of 1 answers hold" in config.layout.grounding.questions.read_text()


@pytest.mark.parametrize("call", [partial(judge, judge="given"), partial(check, gate="chrf")])
def test_python_warns_of_spoilt_input(call):
    rows = pd.DataFrame({"original": TEXTS, "output": ESCAPED, "label": "faithful"})
    with pytest.warns(UserWarning, match="HTML escapes") as caught:
        assert len(call(rows)) == 8
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        call(rows.assign(output=TEXTS))


class Copy:
    def encode(self, texts):
        return [[float(ord(letter)) for letter in text] for text in texts]

    def decode(self, vectors):
        return ["".join(chr(int(code)) for code in vector) for vector in vectors]


def test_half_a_surrogate_pair_is_named_in_python():
    half = "It rains \ud83d"
    rows = pd.DataFrame({"original": ["a"], "output": [half], "label": ["added"]}, dtype=object)
    for call in [
        lambda: audit(rows, **GIVEN),
        lambda: audit([("a", half)], **GIVEN),
        lambda: audit(texts=[half], codec=Copy, judge=lambda originals, _: [], second_judge=None),
        lambda: judge(rows, judge="given"),
        lambda: judge([(half, "a")], judge="given"),
        lambda: check(rows, "chrf"),
        lambda: guard("Who?", [half], "Ada"),
    ]:
        with pytest.raises(AuditError, match="holds half of a Unicode surrogate pair"):
            call()
    aside = rows.rename(columns={"output": "note"}).assign(output="a", cosine=pd.NA)
    assert list(check(aside, "chrf").score) == [0]


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx", "p.parquet"])
@pytest.mark.parametrize(
    "foot",
    [
        [["", "Total", "", ""]],
        [["", "TOTAL:", "8", "0.93"]],
        [["Grand Total", "8", "8", ""]],
        [["8", "Total (n=8)", "=COUNTA(C2:C9)", "93%"]],
        [["", "Summe", "8 rows", "7,4"], ["", "Average", "", "0.9"]],
    ],
)
def test_rows_of_totals_are_not_pairs(name, foot, caplog):
    rows = [[str(number), text, text, "1"] for number, text in enumerate(TEXTS)]
    sheet = pd.DataFrame([*rows, *foot], columns=["id", "original", "output", "cosine"])
    getattr(sheet, "to_" + name[2:].replace("xlsx", "excel"))(name, index=False)
    assert [pair.original for pair in read_pairs(name)] == TEXTS
    assert caplog.text.count("sums up the table") == len(foot)
    assert list(check(sheet, "chrf").index) == list(range(8))


@pytest.mark.parametrize(
    "last", [("Total", "Total"), ("Total", "Sum"), ("Total rubbish.", ""), ("1999", "1999")]
)
def test_a_last_pair_that_is_no_total(last):
    file = table(original=["Total", "It rains.", last[0]], output=["", "It rains.", last[1]])
    assert [pair.texts for pair in read_pairs(file)][::2] == [("Total", ""), last]
    assert len(read_pairs(table(original=["1", "2"], output=["1", "3"], strategy="mean"))) == 2


@pytest.mark.parametrize(
    ("content", "first"),
    [
        (b"One\rtwo\nThree\n", "One\rtwo"),
        (b"One\rtwo\r\nThree\r\n", "One\rtwo"),
        (b"One\rThree", "One"),
        (b"One\rThree\r", "One"),
        (b"One\r\r\nThree\r\r\n", "One"),
    ],
)
def test_a_carriage_return_ends_a_line_only_where_all_end_so(content, first, caplog):
    Path("a.txt").write_bytes(content)
    assert [pair.original for pair in read_aligned_pairs("a.txt", "a.txt")] == [first, "Three"]
    assert ("a.txt, line 1: a carriage return" in caplog.text) == ("\r" in first)


def test_an_earlier_record_of_settings_is_out_of_reach_of_config_yaml(tmp_path):
    record = load_config().model_dump(mode="json", exclude={"columns"})
    Path("settings.json").write_text(json.dumps(record))
    Project(tmp_path, columns={"original": "target"})
    assert load_config([Path("settings.json")]).columns == {}


@pytest.mark.parametrize(
    "heading",
    [
        *("references", "refs", "ref1", "reference_1", "targets", "trg", "tgt_text", "translation"),
        *("reference_translation", "expected", "expected_output", "ground_truth", "gold_text"),
    ],
)
def test_any_heading_like_a_reference_needs_a_choice(heading):
    with pytest.raises(AuditError, match=f"'source' and '{heading}'.*`columns: "):
        read_pairs(table(source=["a"], **{heading: ["b"]}, output=["c"]))
    assert read_pairs(table(original=["a"], **{heading: ["b"]}, mt=["c"]))[0].original == "a"


def test_facts_about_a_reference_need_no_choice():
    others = ["target_lang", "ref_id", "gold_label", "translation_time", "machine_translation"]
    file = table(source=["a"], output=["b"], **{name: ["1"] for name in others})
    assert read_pairs(file)[0].texts == ("a", "b")


@pytest.mark.parametrize(
    "token",
    [
        *("[en_XX]", "<en>", "[cls]", "[sep]", "[eos]", "<start>", "<end>", "<END>", "[END]"),
        *("<eot>", "<EOS_TOKEN>", "<eos_token>", "<sos/eos>", "<endoftext>", "<|end-of-text|>"),
        "</w>",
    ],
)
def test_other_tokenizers_tokens(token, caplog):
    read_pairs(table(original=["It rains."], output=[f"It rains. {token}"]))
    assert f"such as {token} in" in caplog.text


@pytest.mark.parametrize(
    ("original", "output", "warned"),
    [
        ("Stop (now)", "Stop ( now )", True),
        ("A well-known man", "A well - known man", True),
        ("I don't", "I don 't", True),
        ("The dog ran off", "The Ġdog Ġran Ġoff", True),
        ("He left, sadly", "He left - sadly", False),
        ("Hij eet vroeg.", "Hij eet 's ochtends in 't park.", False),
        ("Ganni mar.", "Ġanni mar.", False),
        ("Call getName.", "Call get_Name.", False),
        ("One, two", "One<br>two", False),
        ("Type <END>.", "Type <end>.", False),
    ],
)
def test_what_is_a_tokenizers_mark(original, output, warned, caplog):
    read_pairs(table(original=[original], output=[output]))
    assert bool(caplog.text) == warned
