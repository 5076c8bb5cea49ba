"""Parsing a person's answer on a pair, and merging their answers as labelling.js does."""

import re
from collections.abc import Container, Iterable
from datetime import UTC, datetime

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.pairs import label_and_subcategory
from roundtrip_audit.readers.rows import Row
from roundtrip_audit.readers.spreadsheet import unguard
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import UNSURE, Json, Parents, Texts, plain_name

Answers = dict[str, Json]  # by content key, oldest first
Placed = tuple[str, Json]  # an answer's file and row, and the answer

KIND = "hand-labels"
FORMAT_VERSION = 1
HEADER = {"format": KIND, "version": FORMAT_VERSION}
KEY_PREFIX = "k"  # or a spreadsheet would read some keys and digests as numbers
# `definitions` is the digest of the definitions that the person was shown.
UNANSWERED = dict.fromkeys(["label", "subcategory", "note", "definitions"])
# The label and the note have a time each, so that a new note doesn't bring back an old label.
TIMES = "labelled_at", "noted_at"
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")


def now() -> str:
    """The time as JavaScript writes it, in which form times sort as text."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def answer_in(row: Row, parents: Parents) -> Json:
    """Parse a row's answer. Only the page and the terminal record when it was given."""
    unsure = plain_name(row["label"]) == UNSURE
    label, subcategory = (UNSURE, None) if unsure else label_and_subcategory(row, parents)
    return {
        "label": label,
        "subcategory": subcategory,
        "note": row["note"].strip() or None,
        "definitions": row["definitions"].strip().removeprefix(KEY_PREFIX) or None,
        **{name: row[name] if TIME.fullmatch(row[name]) else None for name in TIMES},
    }


def pair_in(row: Row, known: Container[Texts]) -> tuple[str, Texts]:
    """A row's key and tidied texts. Unless those are `known`, they lose a sheet's apostrophes."""
    texts = Texts(tidy(row["original"]), tidy(row["reconstruction"]))
    key = row["key"].strip().lower().removeprefix(KEY_PREFIX)
    return key, texts if texts in known else Texts(*map(unguard, texts))


def is_touched(answer: Json) -> bool:
    """Whether an answer has a label, a note, or the time at which one was cleared."""
    return any(answer[name] for name in ("label", "note", *TIMES))


def merged(rows: Iterable[Placed], complaint: str) -> Answers:
    """Join one person's answers into one for each pair.

    Two labels of which neither is known to be the newer are refused with `complaint`, a template
    in which `new` and `old` are the answers, and `place` is the old one's.
    """
    answers: Answers = {}
    places: dict[str, str] = {}
    for where, new in rows:
        old = answers.pop(key := new["key"], new)
        if len({old["label"], new["label"]} - {None}) > 1 and not _newer(old, new, "labelled_at"):
            raise AuditError(f"{where}: {complaint.format(new=new, old=old, place=places[key])}")
        answers[key] = _joined(old, new)
        if new["label"] and new["label"] == answers[key]["label"]:
            places[key] = where
    return {key: answer for key, answer in answers.items() if is_touched(answer)}


def _joined(one: Json, other: Json) -> Json:
    """The newer label and the newer note. Two notes whose order is unknown are both kept."""
    answer = one | {name: value for name, value in other.items() if value is not None}
    if newer := _newer(one, other, "labelled_at"):
        answer |= {name: newer[name] for name in ("label", "subcategory", "definitions")}
        answer["labelled_at"] = newer["labelled_at"]
    if newer := _newer(one, other, "noted_at"):
        return answer | {"note": newer["note"], "noted_at": newer["noted_at"]}
    short, long = sorted((one["note"] or "", other["note"] or ""), key=len)
    return answer | {"note": (long if short in long else f"{short} / {long}") or None}


def _newer(one: Json, other: Json, time: str) -> Json | None:
    if one[time] and other[time] and one[time] != other[time]:
        return one if one[time] > other[time] else other
    return None
