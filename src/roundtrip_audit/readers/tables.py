"""The one reader of users' tables: CSV, TSV, xlsx, JSON, JSON Lines, Parquet and Arrow.

Every cell arrives as text, so "NA", "007" and "1/2" stay what they are.
"""

import csv
import io
import json
import logging
import math
import re
from collections.abc import Iterable, Iterator, Sequence, ValuesView
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.binary_tables import columnar_records, sheet_rows
from roundtrip_audit.readers.label_exports import without_refused_labels
from roundtrip_audit.readers.locate import ARROW_SUFFIXES, locate, suffix_of
from roundtrip_audit.readers.other_tools import comet_records, fairseq_records, is_fairseq_log
from roundtrip_audit.readers.passages import as_one_text
from roundtrip_audit.readers.rows import (
    HAND,
    HEADER_SEARCH_ROWS,
    Columns,
    NumberedRows,
    Records,
    Row,
    valid_text,
)
from roundtrip_audit.readers.spreadsheet import name_of_total
from roundtrip_audit.readers.text import (
    MAX_LINE_CHARACTERS,
    check_characters,
    check_line_lengths,
    read_text,
)
from roundtrip_audit.records import Json

DELIMITERS = ",\t;|"
COLUMNAR_SUFFIXES = {".parquet", *ARROW_SUFFIXES}

Positions = dict[str, int]

log = logging.getLogger(__name__)


class Grid(NamedTuple):
    """The filled rows of a sheet or a delimited file, divided at the header."""

    rows_above: int
    header_row: int
    headings: Sequence[Any]
    body: NumberedRows


def read_rows(source: str, columns: Columns) -> Iterator[Row]:
    if "label" in columns.required:  # Prodigy's `answer` column may reject the label
        columns = replace(columns, keeps_others=True)
    for path in locate(source):
        unseen, row = set(columns.chosen or ()), None
        for row in without_refused_labels(read_table(path, columns), path):
            unseen -= row.cells.keys()
            yield row
        if row and unseen:  # one record may lack an optional column, but a misspelt one is in none
            message = f"{path}: no row has the column {columns.described(min(unseen))}"
            if min(unseen) == "label":
                message += f". To name a column of a label file, write `{HAND}label` for `label`"
            raise AuditError(message)


def read_table(path: Path, columns: Columns) -> Iterator[Row]:
    if suffix_of(path) in COLUMNAR_SUFFIXES:
        return _from_records(columnar_records(path, columns), columns, path)
    if isinstance(content := _parse(path, columns), Grid):
        return _from_grid(content, columns, path)
    records = records_among(content, path)
    # A lone record may hold a list of objects, which are then not the file's records.
    if records and _required_in(content[0][1], columns) > _required_in(records[0][1], columns):
        records = content
    return _from_records(records, columns, path)


def whole_records(path: Path, columns: Columns) -> Records:
    """Each row with all its cells as they are, or each value at the top of a JSON file."""
    if suffix_of(path) in COLUMNAR_SUFFIXES:
        return list(columnar_records(path, None))
    if not isinstance(content := _parse(path, columns), Grid):
        return content
    return [
        (f"row {number}", dict(zip(map(str, content.headings), map(_text, cells), strict=False)))
        for number, cells in content.body
    ]


def is_json(path: Path) -> bool:
    return suffix_of(path) in (".json", ".jsonl", ".ndjson")


def _parse(path: Path, columns: Columns) -> Grid | Records:
    """Parse a workbook or any text format. `columns` tell the sheet, delimiter and header."""
    if suffix_of(path) in (".xls", ".ods", ".numbers"):
        raise AuditError(f"{path}: save it as .xlsx or .csv")
    if suffix_of(path) == ".xlsx":
        rows = sheet_rows(path, columns)
    elif (text := read_text(path)).lstrip().startswith('{"') or is_json(path):
        return _json_values(text, path)
    elif is_fairseq_log(text):
        return fairseq_records(text, path)
    else:
        rows = _delimited_rows(text, columns, path)
    filled = (row for row in rows if any(str(cell).strip() for cell in row[1]))
    if not (top := list(islice(filled, HEADER_SEARCH_ROWS))):
        raise AuditError(f"{path} is empty")
    start = next((index for index, (_, cells) in enumerate(top) if columns.fit(cells)), 0)
    return Grid(start, *top[start], chain(top[start + 1 :], filled))


def _from_grid(grid: Grid, columns: Columns, path: Path) -> Iterator[Row]:
    headings = grid.headings
    positions = columns.positions(headings, f"{path}, row {grid.header_row}")
    others = columns.others(headings, positions)
    if grid.rows_above:
        log.info("%s: passing over %d rows above the header", path, grid.rows_above)
    width = max(index for index, heading in enumerate(headings) if str(heading).strip()) + 1
    needed = max(positions[name] for name in columns.required) + 1
    body = ((f"{path}, row {number}", cells) for number, cells in grid.body)
    for where, cells in _without_totals(body) if width > 1 else body:
        if cells == headings:
            log.info("%s: passing over a repeat of the header", where)
        elif len(cells) < needed or any(str(cell).strip() for cell in cells[width:]):
            raise AuditError(
                f"{where}: {len(cells)} cells under {width} headings; "
                "a text that holds the separator or a line break needs double quotes around it"
            )
        else:
            yield _row(where, cells, positions, others, columns)


def _from_records(
    records: Iterable[tuple[str, Any]], columns: Columns, path: Path
) -> Iterator[Row]:
    layouts: dict[tuple[str, ...], tuple[Positions, Positions]] = {}
    for where, record in _without_totals((f"{path}, {at}", record) for at, record in records):
        if isinstance(record, str) and len(columns.required) == 1:
            record = dict.fromkeys(columns.required, record)
        if not isinstance(record, dict):
            raise AuditError(f"{where}: expected an object with {', '.join(columns.required)}")
        keys = tuple(record)
        if keys not in layouts:
            positions = columns.positions(keys, where)
            layouts[keys] = positions, columns.others(keys, positions)
        yield _row(where, list(record.values()), *layouts[keys], columns)


def _without_totals(rows: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """Pass over the rows of totals at the foot of a table."""
    held: list[tuple[str, Any]] = []
    names: list[str] = []
    for where, row in rows:
        cells = row.values() if isinstance(row, dict) and len(row) > 1 else row
        held.append((where, row))
        if isinstance(cells, list | ValuesView) and (name := name_of_total(map(_text, cells))):
            names.append(name)
        else:
            yield from held
            held, names = [], []
    if len(set(names)) < len(names):  # then the word is a value, such as the condition "mean"
        yield from held
    else:
        for (where, _), name in zip(held, names, strict=True):
            log.warning("%s: passing over the row %r, which sums up the table", where, name)


def _row(
    where: str, cells: Sequence[Any], wanted: Positions, others: Positions, columns: Columns
) -> Row:
    row = Row(where, {})
    for heading, at in others.items():  # no stage depends on these, so none is refused
        if at < len(cells) and not isinstance(cells[at], list | dict | bytes):
            row.others[heading] = valid_text(_text(cells[at]))
    for name, cell in ((name, cells[at]) for name, at in wanted.items() if at < len(cells)):
        value = as_one_text(cell) if name in columns.lists else cell
        if name in columns.lists and isinstance(value, list):
            raise row.error(f"{name} is a list of something other than texts")
        if isinstance(value, list | dict | bytes) and name not in columns.loose:
            raise row.error(f"{name} is a {type(value).__name__}, not a single text or number")
        if len(text := _text(value)) > MAX_LINE_CHARACTERS:
            raise row.error(f"{name} is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        check_characters(text, f"{where}: {name}")
        row.cells[name] = text
    return row


def _text(value: Any) -> str:
    missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if missing else str(value).replace("\r\n", "\n")


def _delimited_rows(text: str, columns: Columns, path: Path) -> NumberedRows:
    check_line_lengths(text, path)
    csv.field_size_limit(MAX_LINE_CHARACTERS)
    lines = io.StringIO(text).readlines()
    usual = "\t" if suffix_of(path) in (".tsv", ".tab") else ","
    delimiter = next(
        (
            candidate
            for line in islice(filter(str.strip, lines), HEADER_SEARCH_ROWS)
            for candidate in usual + DELIMITERS
            if columns.fit(next(csv.reader([line], delimiter=candidate, skipinitialspace=True)))
        ),
        usual,
    )
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    rows: list[list[str]] = []
    try:
        for cells in reader:
            rows.append(cells)
    except csv.Error as error:
        if delimiter != "\t":
            cause = f"broken quoting ({error}); double each quote inside a quoted text"
            raise AuditError(f"{path}, row {len(rows) + 1}: {cause}") from None
    else:
        if delimiter != "\t" or _quoted_by_a_writer(chain.from_iterable(rows), text):
            return enumerate(rows, 1)
    # Scripts write TSV with no quoting, so a quote there is part of the text.
    return enumerate((line.rstrip("\n").split("\t") for line in lines), 1)


def _quoted_by_a_writer(cells: Iterable[str], text: str) -> bool:
    cells = [cell for cell in cells if '"' in cell or "\t" in cell]
    # A cell with a tab and a line break has swallowed its neighbours, after a lone quote.
    swallowed = any("\t" in cell and "\n" in cell for cell in cells)
    doubled = all(cell.replace('"', '""') in text for cell in cells[:HEADER_SEARCH_ROWS])
    return doubled and not swallowed


def _required_in(record: Any, columns: Columns) -> int:
    found = columns.match(list(record)) if isinstance(record, dict) else {}
    return len(found.keys() & columns.required.keys())


def _json_values(text: str, path: Path) -> Records:
    """Parse each value at the top of a JSON or JSON Lines file, and give it with its line."""
    # Numbers keep their spelling, so that an id of 1.10 or a text of 1e5 is not rewritten.
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda _: None)
    values, position, line = [], 0, 1
    for_next_value = re.compile(r"[^\s\ufeff]")
    try:
        while start := for_next_value.search(text, position):
            value, end = decoder.raw_decode(text, start.start())
            values.append((f"line {line + text.count(chr(10), position, start.start())}", value))
            line += text.count("\n", position, end)
            position = end
    except json.JSONDecodeError as error:
        raise AuditError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise AuditError(f"{path}, line {line}: nested too deeply") from None
    return values


def records_among(values: Records, path: Path) -> Records:
    """The records inside a JSON file's one value, or else its values themselves."""
    whole = values[0][1] if len(values) == 1 else None
    if isinstance(whole, dict) and whole:
        if scored := comet_records(whole):
            return scored
        whole = _unwrap(whole, path)
    if isinstance(whole, list):
        return [(f"record {number}", record) for number, record in enumerate(whole, 1)]
    return values


def _unwrap(value: Json, path: Path) -> Any:
    """Find the records in {"rows": [...]} and in pandas' column-wise layouts."""
    lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if len(lists) == len(value):
        names = ", ".join(f"{name!r:.40}" for name in list(value)[:12])
        raise AuditError(f"{path} holds several lists of records ({names}); give each its own file")
    if all(isinstance(column, list) for column in value.values()):
        if len({len(column) for column in value.values()}) > 1:
            raise AuditError(f"{path}: its columns have different lengths")
        return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]
    if all(isinstance(column, dict) for column in value.values()):
        index = dict.fromkeys(chain.from_iterable(value.values()))
        return [{name: column.get(at) for name, column in value.items()} for at in index]
    return value
