"""Joining two of a person's answers on one pair. labelling.js does the same in the browser."""

import re
from datetime import UTC, datetime

from roundtrip_audit.readers.rows import Row
from roundtrip_audit.records import Json

# The label and the note have a time each, so that a new note doesn't bring back an old label.
TIMES = "labelled_at", "noted_at"
TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")


def now() -> str:
    """The time as JavaScript writes it, in which form times sort as text."""
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def times_of(row: Row) -> Json:
    """When a row's label and note were given. Only the page and the terminal record that."""
    return {name: row[name] if TIME.fullmatch(row[name]) else None for name in TIMES}


def contradict(one: Json, other: Json) -> bool:
    """Whether two answers have different labels, and neither is known to be the newer."""
    labels = {one["label"], other["label"]} - {None}
    return len(labels) > 1 and not _newer(one, other, "labelled_at")


def joined(one: Json, other: Json) -> Json:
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
