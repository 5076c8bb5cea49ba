"""The one reader of users' tables: CSV, TSV, xlsx, JSON, JSON Lines and Parquet.

Every cell arrives as text, so "NA", "007" and "1/2" stay what they are.
"""

import csv
import io
import json
import logging
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.locate import locate, suffix_of
from roundtrip_audit.files.text import (
    MAX_FILE_BYTES,
    MAX_LINE_CHARACTERS,
    check_line_lengths,
    read_bytes,
    read_text,
)

HEADER_SEARCH_ROWS = 30
DELIMITERS = ",\t;|"
NOT_MEASURED = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\u2013", "\u2014"}

log = logging.getLogger(__name__)

NumberedRows = Iterable[tuple[int, Sequence[Any]]]


@dataclass(frozen=True)
class Columns:
    """The columns wanted, each with the other headings that it goes by."""

    required: Mapping[str, Sequence[str]]
    optional: Mapping[str, Sequence[str]]

    def match(self, headings: Sequence[Any]) -> dict[str, list[int]]:
        """The positions that could hold each column. Its own name beats the others."""
        plain = [re.sub(r"[\W_]+", "_", str(cell).casefold()).strip("_") for cell in headings]
        found = {
            name: [index for index, heading in enumerate(plain) if heading == name]
            or [index for index, heading in enumerate(plain) if heading in others]
            for name, others in {**self.required, **self.optional}.items()
        }
        return {name: positions for name, positions in found.items() if positions}

    def fit(self, headings: Sequence[Any]) -> bool:
        return self.required.keys() <= self.match(headings).keys()

    def positions(self, headings: Sequence[Any], where: str) -> dict[str, int]:
        if not self.fit(headings):
            missing = " and ".join(
                f"'{name}' (or {', '.join(others)})" if others else f"'{name}'"
                for name, others in self.required.items()
                if name not in self.match(headings)
            )
            seen = ", ".join(repr(str(heading)[:40]) for heading in headings[:12]) or "nothing"
            raise AuditError(f"{where}: no column {missing}; found {seen}")
        found = self.match(headings)
        for name, positions in found.items():
            if len(positions) > 1:
                rivals = " and ".join(repr(headings[position]) for position in positions)
                raise AuditError(f"{where}: {rivals} could each be '{name}'; rename one")
        return {name: positions[0] for name, positions in found.items()}


@dataclass(frozen=True)
class Row:
    where: str  # the file and row, for messages
    cells: dict[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, cause: object) -> AuditError:
        return AuditError(f"{self.where}: {cause}")

    def number(self, column: str) -> float | None:
        text = self[column].strip().replace("\u2212", "-")
        if text.casefold() in NOT_MEASURED:
            return None
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
            raise self.error(f"{column} is {text!r}, which is not a number")
        return float(text.replace(",", "."))


def read_rows(source: str, columns: Columns) -> Iterator[Row]:
    for path in locate(source):
        yield from read_table(path, columns)


def read_table(path: Path, columns: Columns) -> Iterator[Row]:
    suffix = suffix_of(path)
    if suffix == ".xlsx":
        return _from_grid(_sheet(path, columns), columns, path)
    if suffix == ".parquet":
        return _parquet(path, columns)
    if suffix in (".xls", ".ods", ".numbers"):
        raise AuditError(f"{path}: save it as .xlsx or .csv")
    text = read_text(path)
    if suffix in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith('{"'):
        return _from_records(_json_records(text, path), columns, path)
    check_line_lengths(text, path)
    return _from_grid(_delimited(text, columns, path), columns, path)


def _from_grid(rows: NumberedRows, columns: Columns, path: Path) -> Iterator[Row]:
    filled = (row for row in rows if any(str(cell).strip() for cell in row[1]))
    top = list(islice(filled, HEADER_SEARCH_ROWS))
    if not top:
        raise AuditError(f"{path} is empty")
    start = next((index for index, (_, cells) in enumerate(top) if columns.fit(cells)), 0)
    headings = top[start][1]
    positions = columns.positions(headings, f"{path}, row {top[start][0]}")
    if start:
        log.info("%s: passing over %d rows above the header", path, start)
    width = max(index for index, heading in enumerate(headings) if str(heading).strip()) + 1
    needed = max(positions[name] for name in columns.required) + 1
    for number, cells in chain(top[start + 1 :], filled):
        where = f"{path}, row {number}"
        if cells == headings:
            log.info("%s: passing over a repeat of the header", where)
        elif len(cells) < needed or any(str(cell).strip() for cell in cells[width:]):
            raise AuditError(
                f"{where}: {len(cells)} cells under {width} headings; "
                "a text that holds the separator or a line break needs double quotes around it"
            )
        else:
            present = {name: cells[at] for name, at in positions.items() if at < len(cells)}
            yield _row(where, present)


def _from_records(
    records: Iterable[tuple[str, Any]], columns: Columns, path: Path
) -> Iterator[Row]:
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for place, record in records:
        where = f"{path}, {place}"
        if isinstance(record, str) and len(columns.required) == 1:
            record = dict.fromkeys(columns.required, record)
        if not isinstance(record, dict):
            raise AuditError(f"{where}: expected an object with {', '.join(columns.required)}")
        keys = tuple(record)
        if keys not in layouts:
            layouts[keys] = columns.positions(keys, where)
        yield _row(where, {name: record[keys[at]] for name, at in layouts[keys].items()})


def _row(where: str, cells: dict[str, Any]) -> Row:
    row = Row(where, {})
    for name, value in cells.items():
        if isinstance(value, list | dict | bytes):
            raise row.error(f"{name} is a {type(value).__name__}, not a single text or number")
        missing = value is None or (isinstance(value, float) and math.isnan(value))
        text = "" if missing else str(value)
        if len(text) > MAX_LINE_CHARACTERS:
            raise row.error(f"{name} is over the limit of {MAX_LINE_CHARACTERS:,} characters")
        if not text.isascii() and re.search("[\ud800-\udfff]", text):
            raise row.error(f"{name} holds half of a Unicode surrogate pair")
        row.cells[name] = text.replace("\r\n", "\n")
    return row


def _delimited(text: str, columns: Columns, path: Path) -> NumberedRows:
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


def _json_records(text: str, path: Path) -> Iterator[tuple[str, Any]]:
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
    whole = _unwrap(values[0][1], path) if len(values) == 1 else None
    if isinstance(whole, list):
        return ((f"record {number}", record) for number, record in enumerate(whole, 1))
    return iter(values)


def _unwrap(value: Any, path: Path) -> Any:
    """Find the records in {"rows": [...]} and in pandas' column-wise layouts."""
    if not isinstance(value, dict) or not value:
        return value
    lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1:
        return lists[0]
    if all(isinstance(column, list) for column in value.values()):
        if len({len(column) for column in value.values()}) > 1:
            raise AuditError(f"{path}: its columns have different lengths")
        return [dict(zip(value, cells, strict=True)) for cells in zip(*value.values(), strict=True)]
    if all(isinstance(column, dict) for column in value.values()):
        index = dict.fromkeys(chain.from_iterable(value.values()))
        return [{name: column.get(at) for name, column in value.items()} for at in index]
    return value


def _sheet(path: Path, columns: Columns) -> NumberedRows:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_FILE_BYTES:
            raise AuditError(f"{path} unpacks to over the limit of {MAX_FILE_BYTES:,} bytes")
        sheets = {
            sheet.title: [["" if cell is None else cell for cell in row] for row in sheet.values]
            for sheet in openpyxl.load_workbook(content, data_only=True).worksheets
        }
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise AuditError(f"{path} is not a readable xlsx workbook: {error}") from None
    fitting = [
        title for title, rows in sheets.items() if any(map(columns.fit, rows[:HEADER_SEARCH_ROWS]))
    ]
    if len(fitting) > 1:
        raise AuditError(f"{path}: sheets {' and '.join(fitting)} each hold a table; keep one")
    return enumerate(sheets[(fitting or list(sheets))[0]], 1)


def _parquet(path: Path, columns: Columns) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(io.BytesIO(read_bytes(path)))
        headings = file.schema_arrow.names
        wanted = [headings[at] for at in columns.positions(headings, str(path)).values()]
        records = chain.from_iterable(b.to_pylist() for b in file.iter_batches(columns=wanted))
        numbered = ((f"row {number}", record) for number, record in enumerate(records, 1))
        yield from _from_records(numbered, columns, path)
    except (pyarrow.ArrowException, OSError) as error:
        raise AuditError(f"{path} is not a readable Parquet file: {error}") from None
