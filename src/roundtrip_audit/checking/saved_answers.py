"""One person's answers: the file that the page and the terminal save, and their earlier ones."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from roundtrip_audit.checking.hand_labels import HEADER, KEY_PREFIX, KIND
from roundtrip_audit.checking.label_files import label_rows, owner_of
from roundtrip_audit.checking.merging import TIMES, contradict, joined, times_of
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.pairs import label_and_subcategory
from roundtrip_audit.readers.rows import Row
from roundtrip_audit.readers.spreadsheet import unguard
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import UNSURE, Json, Parents, Texts, plain_name
from roundtrip_audit.store.artifacts import read_ledger, write_text

Answers = dict[str, Json]  # the rows of a saved file by content key, oldest first
UNANSWERED = dict.fromkeys(["label", "subcategory", "note", "definitions"])


def blank_row(texts: Texts, person: str) -> Json:
    empty = UNANSWERED | dict.fromkeys([*TIMES, "study_id"])
    return {**HEADER, "key": texts.key, **texts._asdict(), "annotator": person, **empty}


def is_saved_file(path: Path) -> bool:
    """Whether the page or the terminal wrote this file."""
    return path.is_file() and f'"{KIND}"'.encode() in path.read_bytes()


def same_person(name: str, other: str) -> bool:
    return tidy(name).casefold() == tidy(other).casefold()


def saved_rows(path: Path, person: str) -> Iterator[tuple[str, Json]]:
    """Each row of the file that `person` will save over, with its place in that file."""
    for number, row in enumerate(read_ledger(path, KIND), 1):
        where = f"{path}, row {number}"
        if not same_person(name := str(row.get("annotator") or person), person):
            raise AuditError(f"{where} is {name}'s answer; give {person} a file of their own")
        texts = Texts(row.get("original", ""), row.get("reconstruction", ""))
        yield where, blank_row(texts, person) | row | {"annotator": person}


def listed_rows(
    files: Sequence[Path],
    person: str,
    sample: Sequence[Texts],
    parents: Parents,
    columns: Mapping[str, str],
) -> Iterator[tuple[str, Json]]:
    """Each answer of `person` in any kind of label file, with its place, as it would be saved."""
    by_key = {texts.key: texts for texts in sample}
    by_text = {Texts(*map(tidy, texts)): texts for texts in sample}
    for file in files:
        owner = owner_of(file, files, parents, columns)
        for row in label_rows(file, parents, columns):
            if same_person(row["annotator"], person) if row["annotator"] else owner == person:
                texts = Texts(*(tidy(row[name]) for name in Texts._fields))
                plain = Texts(*map(unguard, texts))
                texts = by_text.get(texts) or by_text.get(plain, plain)
                key = row["key"].strip().lower().removeprefix(KEY_PREFIX)
                key = texts.key if not key or (key not in by_key and texts.key in by_key) else key
                found = {"key": key, "study_id": row["study_id"] or None}
                found |= _answer(row, parents) | times_of(row)
                yield row.where, blank_row(by_key.get(key, texts), person) | found


def _answer(row: Row, parents: Parents) -> Json:
    unsure = plain_name(row["label"]) == UNSURE
    label, subcategory = (UNSURE, None) if unsure else label_and_subcategory(row, parents)
    cells = {name: unguard(row[name]).strip() or None for name in UNANSWERED}
    # A sheet's unanswered rows name today's definitions, which are not those of an earlier answer.
    cells["definitions"] = (label and row["definitions"].strip().removeprefix(KEY_PREFIX)) or None
    return cells | {"label": label, "subcategory": subcategory or cells["subcategory"]}


def merged(rows: Iterable[tuple[str, Json]]) -> Answers:
    """Join one person's rows into one for each pair, and refuse labels that contradict."""
    answers: Answers = {}
    places: dict[str, str] = {}
    for where, row in rows:
        earlier = answers.pop(key := row["key"], row)
        if contradict(earlier, row):
            raise AuditError(
                f"{where}: {row['annotator']} labelled this pair {row['label']}, and "
                f"{earlier['label']} in {places[key]}; correct one, or remove the older file"
            )
        answers[key] = joined(earlier, row)
        if row["label"] and row["label"] == answers[key]["label"]:
            places[key] = where
    return {key: row for key, row in answers.items() if _is_touched(row)}


def write_answers(path: Path, answers: Answers, study: str) -> None:
    rows = (row | {"study_id": study} for row in answers.values() if _is_touched(row))
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def _is_touched(row: Json) -> bool:
    """Whether a row holds an answer, or the time at which one was cleared."""
    return any(row[name] for name in ("label", "note", *TIMES))
