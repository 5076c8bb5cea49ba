import json
import os
import pty
import re
import select
import termios
import time
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import load_rubric
from support.project import ROOT, write_jsonl
from support.rubrics import UNIT, rubric_with
from support.servers import completion

# The scripted judge flags the first 10, whose number changed. Of those the first 5 are harmless
# to a person, who also finds the 15 with "never" that the judge passes.
ROWS = [
    {"original": f"=Mill {n} ran 2 shifts.", "reconstruction": f"=Mill {n} {change} shifts."}
    for n, change in enumerate(
        ["ran 2.0"] * 5 + ["ran 3"] * 5 + ["never ran 2"] * 15 + ["worked 2"] * 25 + ["ran 2"] * 50
    )
]


def truth(reconstruction):
    return (
        "Negation"
        if "never" in reconstruction
        else "number"
        if "ran 3" in reconstruction
        else "faithful"
    )


def fill_in(name):
    if name.endswith(".csv"):
        sheet = pd.read_csv(name)
        sheet.assign(label=sheet.reconstruction.map(truth)).to_csv(name, sep=";", index=False)
        return
    book = openpyxl.load_workbook(name)
    for _, reconstruction, label, *_ in book.active.iter_rows(min_row=2):
        assert reconstruction.data_type == "s"
        label.value = truth(reconstruction.value)
    book.save(name)


@pytest.mark.parametrize("name", ["anna.xlsx", "anna.csv"])
@pytest.mark.full
def test_label_then_edit_the_rubric_then_rerun(audit_rows, chat, name):
    project = audit_rows(ROWS, judge=chat.settings())
    assert "The judge is unchecked" in project.report
    project.command("label", name)
    fill_in(name)
    assert "may hold labels" in project.command("label", name, succeeds=False).stderr

    audit_rows(ROWS, judge=chat.settings(), hand_labels=[name])
    results = project.read("results.json")
    corrected = results["conditions"]["all"]["corrected"]
    assert (results["conditions"]["all"]["rate"]["value"], corrected["value"]) == (0.1, 0.2)
    assert results["hand_labels"]["accuracy"]["precision"]["value"] == 0.5
    assert results["hand_labels"]["accuracy"]["recall"]["value"] == 0.25
    assert re.search(r"\| Fabrication rate, corrected .*\n.*\n\| 20.0%", project.report)
    sample = project.read("calibration_keys.json")

    rubric = (
        (ROOT / "workflow/rubrics/v1.yaml").read_text().replace("Judge meaning", "Weigh meaning")
    )
    Path("edited.yaml").write_text(rubric)
    chat.script = lambda _, data: completion(
        {"label": truth(data["reconstruction"]).lower(), "reason": "", "words": []}
    )
    audit_rows(ROWS, judge=chat.settings(rubric="edited.yaml"), hand_labels=[name])
    results = project.read("results.json")
    assert project.read("calibration_keys.json") == sample
    assert results["conditions"]["all"]["corrected"] == corrected
    assert results["hand_labels"]["accuracy"]["recall"]["value"] == 1
    assert results["hand_labels"]["people"][0]["eight_way"]["kappa"]["value"] == 1


def test_labels_from_outside_the_sample_give_kappa_only(audit_rows, chat):
    project = audit_rows(ROWS, judge=chat.settings(), hand_sample=4)
    sampled = {row["original"] for row in project.read("calibration_keys.json")["rows"]}
    others = [row for row in ROWS[:50] if row["original"] not in sampled]
    labelled = [row | {"label": truth(row["reconstruction"])} for row in others]
    stray = {"original": "Elsewhere.", "reconstruction": "Here.", "label": "added"}
    write_jsonl(Path("anna.jsonl"), [*labelled, stray])
    write_jsonl(Path("boris.jsonl"), labelled)
    audit_rows(
        ROWS, judge=chat.settings(), hand_sample=4, hand_labels=["anna.jsonl", "boris.jsonl"]
    )
    results = project.read("results.json")
    anna = results["hand_labels"]["people"][0]
    assert (anna["pairs"], anna["not_in_this_run"]) == (46, 1)
    assert results["hand_labels"]["between_people"][0]["binary"]["kappa"]["value"] == 1
    assert results["conditions"]["all"]["corrected"] is None
    assert "give kappa but no corrected rate" in project.report


def test_labels_picked_by_hand_give_no_corrected_rate(audit_rows, chat):
    """They overlap the sample, but only where their author chose to look."""
    picked = [row | {"label": "negation"} for row in ROWS[5:25]]
    write_jsonl(Path("anna.jsonl"), picked)
    project = audit_rows(ROWS, judge=chat.settings(), hand_labels=["anna.jsonl"])
    assert project.read("results.json")["conditions"]["all"]["corrected"] is None


def test_contradictory_rows_are_refused(audit_rows, chat):
    write_jsonl(Path("anna.jsonl"), [ROWS[0] | {"label": label} for label in ("added", "number")])
    with pytest.raises(AuditError, match="line 2: this pair is labelled number here, and added"):
        audit_rows(ROWS, judge=chat.settings(), hand_labels=["anna.jsonl"])


def press(project, keys):
    """Run the labeller in a terminal, and return all that it drew."""
    controller, terminal = pty.openpty()
    process = project.start("label", "me.jsonl", stdin=terminal, stdout=terminal, stderr=terminal)
    screen = b""
    for step, key in enumerate(keys, 1):
        while screen.count(b"already saved") < step:
            assert select.select([controller], [], [], 30)[0], screen
            screen += os.read(controller, 1 << 16)
        while termios.tcgetattr(terminal)[3] & termios.ICANON:  # it drops keys typed too early
            time.sleep(0.01)
        os.write(controller, key[0].encode())
        if line := key[1:]:
            while not re.search(rb"Note: [\w ]*$", screen):
                assert select.select([controller], [], [], 30)[0], screen
                screen += os.read(controller, 1 << 16)
            os.write(controller, line.encode())
    assert process.wait(30) == 0
    os.close(controller)
    os.close(terminal)
    return screen.decode()


def test_the_terminal_labeller(audit_rows):
    rows = [
        {"original": f"Pair {n} \x1b]0;x\x07[red]", "reconstruction": f"Pear {n}", "cosine": 0.4242}
        | {"strategy": "nucleus", "label": "garbled"}
        for n in range(3)
    ]
    project = audit_rows(rows, judge={"backend": "given", "rubric": rubric_with(number=UNIT)})
    order = [row["key"] for row in project.read("calibration_keys.json")["rows"]]

    def saved():
        lines = map(json.loads, Path("me.jsonl").read_text().splitlines())
        return [(row["key"], row["label"]) for row in lines]

    screen = press(project, "f\teumq")
    assert saved() == [(order[0], "faithful"), (order[1], "number")]
    assert "\\x1b]0;x\\x07[red]" in screen
    assert not any(secret in screen for secret in ("\x1b]0", "nucleus", "4242", "flagged"))
    assert "2 of 3 labelled" in press(project, "dq")
    assert saved()[2] == (order[2], "dropped")
    press(project, ["u", "u", "s", "wfar\n", "n", "ot sure\n", "1", "q"])
    assert saved()[1:] == [(order[1], "unsure"), (order[2], "number")]
    last = json.loads(Path("me.jsonl").read_text().splitlines()[-1])
    assert (last["subcategory"], last["note"], last["annotator"]) == ("unit", "far not sure", "me")
    assert last["definitions"] == load_rubric("rubric.yaml").definitions_digest


def test_compare(audit_rows):
    labelled = [row | {"label": "faithful"} for row in ROWS[:20]]
    audit_rows(labelled, out="before")
    changed = [row | {"label": "number"} for row in labelled[:6]] + labelled[6:]
    stdout = audit_rows(changed[::-1], out="after").command("compare", "before", "after").stdout
    assert "differs on 6 of the 20 pairs" in stdout
    assert "+30.0 points" in stdout
    assert "p = 0.0312" in stdout  # 2 / 2 ** 6
    assert stdout.count("| faithful | number |") == 6
