"""One person's answers: the file that the page and the terminal save, and their earlier ones."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from roundtrip_audit.checking.answers import (
    HEADER,
    KIND,
    TIMES,
    UNANSWERED,
    Answers,
    Placed,
    answer_in,
    is_touched,
    pair_in,
)
from roundtrip_audit.checking.label_files import label_rows, owner_of
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.spreadsheet import unguard
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import Json, Parents, Texts
from roundtrip_audit.store.artifacts import read_ledger, write_text


def blank_row(texts: Texts, person: str) -> Json:
    empty = UNANSWERED | dict.fromkeys([*TIMES, "study_id"])
    return {**HEADER, "key": texts.key, **texts._asdict(), "annotator": person, **empty}


def is_saved_file(path: Path) -> bool:
    """Whether the page or the terminal wrote this file."""
    return path.is_file() and f'"{KIND}"'.encode() in path.read_bytes()


def same_person(name: str, other: str) -> bool:
    return tidy(name).casefold() == tidy(other).casefold()


def saved_rows(path: Path, person: str) -> Iterator[Placed]:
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
) -> Iterator[Placed]:
    """Each answer of `person` in any kind of label file, with its place, as it would be saved."""
    by_key = {texts.key: texts for texts in sample}
    by_text = {Texts(*map(tidy, texts)): texts for texts in sample}
    for file in files:
        owner = owner_of(file, files, parents, columns)
        for row in label_rows(file, parents, columns):
            if same_person(row["annotator"], person) if row["annotator"] else owner == person:
                key, texts = pair_in(row, by_text)
                texts = by_key.get(key) or by_text.get(texts, texts)
                answer = answer_in(row, parents)
                answer["key"] = texts.key if texts.key in by_key else key or texts.key
                answer["study_id"] = row["study_id"] or None
                answer["note"] = unguard(row["note"]).strip() or None
                # Another rubric's sub-category is kept, so that saving loses nothing.
                if not answer["subcategory"]:
                    answer["subcategory"] = unguard(row["subcategory"]).strip() or None
                # A sheet's blank rows name today's definitions, not those of an earlier answer.
                if not answer["label"]:
                    answer["definitions"] = None
                yield row.where, blank_row(texts, person) | answer


def write_answers(path: Path, answers: Answers, study: str) -> None:
    rows = (row | {"study_id": study} for row in answers.values() if is_touched(row))
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
