import json
from pathlib import Path

import pandas as pd
import pytest

from roundtrip_audit import AuditError, check
from roundtrip_audit.config.columns import PAIR_NAMES
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.files.pairs import PAIR_COLUMNS, read_pairs
from roundtrip_audit.judges.embedded import fitting
from roundtrip_audit.pipeline.runner import run_stage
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


def test_a_warning_reaches_the_report(audit_rows):
    rows = [{"original": text, "output": f"{text}<pad>", "label": "faithful"} for text in TEXTS]
    project = audit_rows(rows)
    (notice,) = project.read("meta.json")["notices"]
    assert notice.startswith("8 of 8 reconstructions hold")
    assert "**Warning:** 8 of 8 reconstructions hold" in project.report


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
