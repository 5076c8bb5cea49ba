"""The rows of a label file: a table, or a labelling tool's export."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from roundtrip_audit.checking.answers import TIMES
from roundtrip_audit.checking.study_id import STUDY_MARK
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.label_exports import LabelFile, export_reader
from roundtrip_audit.readers.pairs import LABEL_HEADINGS, TEXT_COLUMNS
from roundtrip_audit.readers.rows import AS_HEADED, HAND, Columns, Row
from roundtrip_audit.readers.tables import is_json, read_table, records_among, whole_records
from roundtrip_audit.records import Json, Parents

PAIR = Columns({}, {"key": (), "version": (), **TEXT_COLUMNS}, lenient=True, prefix=HAND)
COLUMNS = Columns(
    {"label": LABEL_HEADINGS},
    {
        "subcategory": (),
        "note": ("notes",),
        "definitions": (),
        **dict.fromkeys(["study_id", *TIMES], ()),
        "annotator": ("annotator_id", "completed_by", "rater", "labeller", "labeler"),
        **PAIR.optional,
    },
    lenient=True,
    prefix=HAND,
)
BESIDE_A_LABEL = replace(COLUMNS, required={})
_COPY = "copy|kopie|copie|copia|cópia|kopia|kopi|копия|副本|コピー|복사본"
# What browsers, file managers and shared drives add to the name of a file's copy.
COPY_MARK = re.compile(
    rf"(?i)^(?:{_COPY})(?: \(\d+\))? (?:of|von|de|van|di) | ?\(\d+\)"
    rf"| ?\([^()]*\b(?:{_COPY})\b[^()]*\)|[ _\u2013\u2014-]+(?:{_COPY})(?:[ _-]?\d+)?\b"
)
# Only beside the bare name is this a version, since "rater-1" and "rater-2" are two people.
VERSION_MARK = re.compile(r"(?i)(?:[ ._-]+(?:v?\d+|final|new|old|backup))+$")


def label_rows(
    path: Path, parents: Parents, setting: Mapping[str, str] = AS_HEADED
) -> Iterator[Row]:
    own = {name.removeprefix(HAND): setting[name] for name in setting if name.startswith(HAND)}
    columns = COLUMNS.under({**setting, **own})
    records = whole_records(path, columns)
    export = export_reader(records, columns, is_json(path))
    # Only now, since a lone record's own lists must not be taken for the file's records.
    if not export and is_json(path):
        records = records_among(records, path)
        export = export_reader(records, columns, is_json=True)
    if not export:
        yield from read_table(path, columns)
        return
    if strays := [place for place, record in records if not isinstance(record, dict)]:
        raise AuditError(f"{path}, {strays[0]}: expected an object with label")
    # In an export, the setting's `label` is a column that came in with the pairs.
    chosen = {name: setting[name] for name in setting if name in TEXT_COLUMNS} | own
    for place, fields, answer, imported in export(records, LabelFile(path, parents, own)):
        wanted = PAIR if imported else BESIDE_A_LABEL if "label" in answer else COLUMNS
        yield _row(f"{path}, {place}", fields, wanted.under(chosen), answer)


def owner_of(
    file: Path, files: Sequence[Path], parents: Parents, setting: Mapping[str, str]
) -> str:
    """Name the person who gave those of a file's labels that have no annotator.

    The name is the file's, which its copies in the same folder share. It is the file's path if a
    namesake in another folder has such labels too.
    """
    name = _person(file, files)
    namesakes = [other for other in files if _person(other, files).casefold() == name.casefold()]
    copies = sorted(one for one in namesakes if one.parent.resolve() == file.parent.resolve())
    others = (other for other in namesakes if other not in copies)
    rows = (row for other in others for row in label_rows(other, parents, setting))
    names = (row["annotator"].strip() for row in rows if row["label"])
    if any(not name or name.isdigit() for name in names):
        return str(copies[0])
    return _person(copies[0], files) if namesakes[1:] else STUDY_MARK.sub("", file.stem)


def person_named(file: Path, known: Iterable[str]) -> str:
    """The person whom a file is named after. "anna-2" is Anna only if "anna" is a `known` name."""
    name = bare_name(file)
    if (first := VERSION_MARK.sub("", name)) == name:
        return name
    return first if first.casefold() in map(str.casefold, known) else name


@cache
def bare_name(file: Path) -> str:
    """A file's name without its suffix, its study's id and the marks of a copy."""
    stem = STUDY_MARK.sub("", Path(file.name.removesuffix(".gz")).stem)
    return COPY_MARK.sub("", stem) or file.stem


def _person(file: Path, files: Sequence[Path]) -> str:
    return person_named(file, (bare_name(other) for other in files if other.parent == file.parent))


def _row(where: str, fields: Json, columns: Columns, answer: Json) -> Row:
    """Make a row of an export's fields and answer, in which a list of one stands for its item."""
    row, headings = Row(where, {}), list(fields)
    cells = {name: fields[headings[at]] for name, at in columns.positions(headings, where).items()}
    for name, value in (cells | answer).items():
        values = value if isinstance(value, list) else [] if value is None else [value]
        if len(values) > 1:
            listed = ", ".join(f"{one!r:.40}" for one in values)
            raise row.error(f"{name} holds {len(values)} values ({listed}); keep one")
        row.cells[name] = "".join(map(str, values)).replace("\r\n", "\n")
    return row
