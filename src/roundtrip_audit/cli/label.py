"""The `label` command: a page, a sheet or the terminal, with a person's earlier answers."""

import json
import logging
import shlex
from collections.abc import Sequence
from pathlib import Path

from roundtrip_audit.checking.hand_labels import KIND
from roundtrip_audit.checking.saved_answers import (
    Answers,
    is_saved_file,
    listed_rows,
    merged,
    saved_rows,
)
from roundtrip_audit.cli.labeller import label_in_terminal
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import Parents, Texts
from roundtrip_audit.report.labelling_page import read_page, write_page
from roundtrip_audit.report.labelling_sheet import write_csv_sheet, write_workbook
from roundtrip_audit.store.artifacts import read_artifact, read_ledger

SHEETS = {".xlsx": write_workbook, ".csv": write_csv_sheet}

log = logging.getLogger(__name__)


def label_sample(file: Path, annotator: str | None, config: Config) -> None:
    """Hand the run's sample to one person, in the form that the file's suffix names."""
    rows = read_artifact(config.layout.calibration_keys, "calibration-keys")["rows"]
    sample = [Texts(row["original"], row["reconstruction"]) for row in rows]
    rubric, suffix = load_rubric(config.judge.rubric), file.suffix.lower()
    if suffix not in (".html", ".jsonl", *SHEETS):
        raise AuditError(f"{file}: the name must end in .html, .xlsx, .csv or .jsonl")
    saved = file if suffix == ".jsonl" else file.with_suffix(".jsonl")
    person = _person(file, saved, annotator)
    if suffix in SHEETS and file.exists():
        again = shlex.join([str(file.with_stem(f"{file.stem}-2")), "--annotator", person])
        raise AuditError(
            f"{file} exists and may hold labels. For a second round, list it under `hand_labels` "
            f"and name the same person in a new sheet: roundtrip-audit label {again}"
        )
    answers = _earlier_answers(file, saved, person, sample, rubric.parents, config)
    # A larger sample mixes new pairs among the old, where they would look skipped.
    labelled = {key for key, row in answers.items() if row["label"]}
    sample.sort(key=lambda texts: texts.key not in labelled)
    if labelled:
        log.info(
            "Keeping %d answers by %s, so the new file can replace theirs.", len(labelled), person
        )
    if suffix == ".jsonl":
        label_in_terminal(file, sample, rubric, person, answers)
    elif suffix == ".html":
        write_page(file, sample, rubric, person, answers, study=config.layout.root)
        file = saved
        log.info("Wrote %d pairs. Open the page in a browser; it saves %s.", len(sample), file.name)
    else:
        SHEETS[suffix](file, sample, rubric, person, answers)
        log.info("Wrote %d pairs. Fill in the label column, from the top down.", len(sample))
    log.info("To use the labels, list %s under `hand_labels` and run again.", file)


def _person(file: Path, saved: Path, annotator: str | None) -> str:
    """Name who labels: as told, or as an existing page or file does, or after the file."""
    records = [read_page(file)] if file.suffix.lower() == ".html" else []
    records += read_ledger(saved, KIND) if is_saved_file(saved) else []
    names = [annotator, *(record.get("annotator") for record in records), file.stem]
    name = next(filter(None, (tidy(str(name or "")) for name in names)), "")
    # In a label file, a bare number names a person within that file alone.
    return f"annotator {name}" if name.isdigit() else name


def _earlier_answers(
    file: Path, saved: Path, person: str, sample: Sequence[Texts], parents: Parents, config: Config
) -> Answers:
    """Gather a person's answers from `hand_labels`, and from what they saved beside `file`."""
    sources, listed = set(config.hand_labels), set()
    if config.layout.settings.is_file():  # the run may have had them from its command line
        sources.update(json.loads(config.layout.settings.read_bytes()).get("hand_labels", ()))
    for source in sorted(sources):
        try:
            listed |= {found.resolve() for found in locate(source)}
        except AuditError as error:  # it may be the very file that is about to be written
            log.warning("No earlier answers are taken from one of `hand_labels`: %s", error)
    rows = list(listed_rows(sorted(listed), person, sample, parents, config.label_columns))
    if is_saved_file(named := file.parent / f"{person}.jsonl"):
        rows += listed_rows([named], person, sample, parents, {})
    if saved == file or is_saved_file(saved):
        rows += saved_rows(saved, person)
    return merged(rows)
