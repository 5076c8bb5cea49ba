"""The `label` command: a page, a sheet or the terminal, with a person's earlier answers."""

import json
import logging
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import typer

from roundtrip_audit.checking.answers import KIND, Placed, merged
from roundtrip_audit.checking.label_files import bare_name, person_named
from roundtrip_audit.checking.label_ledger import LabelLedger
from roundtrip_audit.checking.saved_answers import is_saved_file, listed_rows, saved_rows
from roundtrip_audit.checking.study_id import saved_file, study_id
from roundtrip_audit.cli.labeller import label_in_terminal
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import Rubric, load_rubric, shipped_rubrics
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import Json, Texts
from roundtrip_audit.report.choices import Assignment
from roundtrip_audit.report.labelling_page import read_page, write_page
from roundtrip_audit.report.labelling_sheet import write_csv_sheet, write_workbook
from roundtrip_audit.store.artifacts import read_artifact, read_ledger

SHEETS = {".xlsx": write_workbook, ".csv": write_csv_sheet}
FORMS = ".html", ".jsonl", *SHEETS
CONTRADICTION = (
    "{new[annotator]} labelled this pair {new[label]}, and {old[label]} in {place}; "
    "correct one, or remove the older file"
)

log = logging.getLogger(__name__)


def label_sample(file: Path, annotator: str | None, config: Config) -> None:
    """Hand the run's sample to one person, in the form that the file's suffix names."""
    rows = read_artifact(config.layout.calibration_keys, "calibration-keys")["rows"]
    sample = [Texts(row["original"], row["reconstruction"]) for row in rows]
    rubric, suffix = _rubric(config), file.suffix.lower()
    if suffix not in FORMS:
        raise AuditError(f"{file}: the name must end in .html, .xlsx, .csv or .jsonl")
    study = study_id(config.layout)
    saved = [file if suffix == ".jsonl" else file.with_suffix(".jsonl"), saved_file(file, study)]
    person = _person(file, saved, annotator, config)
    if suffix in SHEETS and file.exists():
        again = shlex.join([str(file.with_stem(f"{file.stem}-2")), "--annotator", person])
        raise AuditError(
            f"{file} exists and may hold labels. For a second round, list it under `hand_labels` "
            f"and name the same person in a new sheet: roundtrip-audit label {again}"
        )
    own, offered = _earlier_answers(file, saved, Assignment(person, sample, rubric, {}), config)
    if offered and suffix != ".html" and _takes(offered, file, person):
        own += offered
    answers = merged(own, CONTRADICTION)
    # A larger sample mixes new pairs among the old, where they would look skipped.
    labelled = {key for key, row in answers.items() if row["label"]}
    sample.sort(key=lambda texts: texts.key not in labelled)
    if labelled:
        log.info(
            "Keeping %d answers by %s, so the new file can replace theirs.", len(labelled), person
        )
    task = Assignment(person, sample, rubric, answers)
    if suffix == ".jsonl":
        label_in_terminal(file, task, study)
    elif suffix == ".html":
        write_page(file, task, config.layout, [row for _, row in offered])
        file = saved_file(file, study)
        log.info("Wrote %d pairs. Open the page in a browser; it saves %s.", len(sample), file.name)
    else:
        SHEETS[suffix](file, task)
        log.info("Wrote %d pairs. Fill in the label column, from the top down.", len(sample))
    log.info("To use the labels, list %s under `hand_labels` and run again.", file)


def _last_settings(config: Config) -> Json:
    """The last run's settings, which it may have had from its command line or from Python."""
    path = config.layout.settings
    return json.loads(path.read_bytes()) if path.is_file() else {}


def _rubric(config: Config) -> Rubric:
    """The last run's rubric, unless it is gone or the settings name another of the user's own."""
    named = config.judge.rubric
    last = _last_settings(config).get("judge", {}).get("rubric", named)
    if named in shipped_rubrics():
        with suppress(AuditError):
            return load_rubric(last)
    if last != named:
        log.warning("The labels will follow the rubric %s, but the last run's was %s.", named, last)
    return load_rubric(named)


def _person(file: Path, saved: Sequence[Path], annotator: str | None, config: Config) -> str:
    """Name the labeller: from --annotator, or an existing page or saved file, or `file`'s name."""
    records = [read_page(file)] if file.suffix.lower() == ".html" else []
    records += [row for path in filter(is_saved_file, saved) for row in read_ledger(path, KIND)]
    known = [bare_name(other) for other in file.parent.glob("*") if other.suffix.lower() in FORMS]
    if (hand := config.layout.calibration_hand).is_file():
        known += [each["person"] for each in read_artifact(hand, "calibration-hand")["people"]]
    names = [annotator, *(record.get("annotator") for record in records), person_named(file, known)]
    name = next(filter(None, (tidy(str(name or "")) for name in names)), "")
    # In a label file, a bare number names a person within that file alone.
    return f"annotator {name}" if name.isdigit() else name


def _earlier_answers(
    file: Path, saved: Sequence[Path], task: Assignment, config: Config
) -> tuple[list[Placed], list[Placed]]:
    """Gather a person's answers in this study, and apart from them those that may be another's.

    They come from `hand_labels` and from the files saved beside `file`. An answer that names no
    study is this study's if the user named its file.
    """
    person, sample = task.person, task.sample
    parents = LabelLedger(config.layout.label_ledger).parents_beside(task.rubric.parents)
    sources, listed = {*config.hand_labels, *_last_settings(config).get("hand_labels", ())}, set()
    for source in sorted(sources):
        try:
            listed |= {found.resolve() for found in locate(source)}
        except AuditError as error:  # it may be the very file that is about to be written
            log.warning("No earlier answers are taken from one of `hand_labels`: %s", error)
    named = list(listed_rows(sorted(listed), person, sample, parents, config.label_columns))
    beside = sorted(other for other in file.parent.glob("*.jsonl") if other not in saved)
    beside = [f for f in beside if person_named(f, [person]).casefold() == person.casefold()]
    found = list(listed_rows([*filter(is_saved_file, beside)], person, sample, parents, {}))
    for path in saved:
        if path == file:
            named += saved_rows(path, person)
        elif is_saved_file(path):
            found += saved_rows(path, person)
    study = study_id(config.layout)
    own = [(where, row) for where, row in named if row["study_id"] in (study, None)]
    own += [(where, row) for where, row in found if row["study_id"] == study]
    said = {(row["key"], row["label"], row["note"]) for _, row in own}
    return own, [(w, r) for w, r in named + found if (r["key"], r["label"], r["note"]) not in said]


def _takes(offered: list[Placed], file: Path, person: str) -> bool:
    """Ask whether a sheet or the terminal should start from answers that may be another study's."""
    count = len({row["key"] for _, row in offered})
    found = f"{person} has {count} answers that may be another study's, as in {offered[0][0]}."
    if sys.stdin.isatty() and typer.confirm(f"{found} Start from them?", err=True):
        return True
    if any(where.startswith(f"{file},") for where, _ in offered):
        raise AuditError(f"{file} holds another study's answers; choose another name")
    log.warning("%s They are left out; a labelling page would offer them.", found)
    return False
