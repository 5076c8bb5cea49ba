"""Reading the cells of binary tables: xlsx, Parquet and Arrow."""

import io
import zipfile
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.locate import ARROW_SUFFIXES, suffix_of
from roundtrip_audit.readers.rows import HEADER_SEARCH_ROWS, Columns, NumberedRows
from roundtrip_audit.readers.text import MAX_FILE_BYTES, read_bytes


def sheet_rows(path: Path, columns: Columns) -> NumberedRows:
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_FILE_BYTES:
            raise AuditError(f"{path} unpacks to over the limit of {MAX_FILE_BYTES:,} bytes")
        computed, written = (
            openpyxl.load_workbook(content, read_only=True, data_only=v) for v in (True, False)
        )
        sheets = {s.title: _filled_cells(s, written[s.title]) for s in computed.worksheets}
    except (zipfile.BadZipFile, zlib.error, LookupError, ValueError, SyntaxError, OSError) as error:
        raise AuditError(f"{path} is not a readable xlsx workbook: {error}") from None
    fitting = [
        title
        for title, rows in sheets.items()
        if any(columns.fit(list(row.values())) for row in islice(rows.values(), HEADER_SEARCH_ROWS))
    ]
    if len(fitting) > 1:
        raise AuditError(f"{path}: sheets {' and '.join(fitting)} each hold a table; keep one")
    rows = sheets[(fitting or list(sheets))[0]]
    used = sorted({column for row in rows.values() for column in row})
    return ((number, [row.get(column, "") for column in used]) for number, row in rows.items())


def _filled_cells(computed: Any, written: Any) -> dict[int, dict[int, Any]]:
    """Gather a sheet's values by row and column, ignoring cells that are only formatted."""
    computed.reset_dimensions()
    written.reset_dimensions()
    rows = {}
    for number, (cells, values) in enumerate(zip(computed.rows, written.values, strict=True), 1):
        if values.count(None) < len(values):
            filled = (at for at, value in enumerate(values) if value is not None)
            rows[number] = {at: _cell_value(cells[at], values[at]) for at in filled}
    return rows


def _cell_value(computed: Any, written: Any) -> Any:
    if computed.value is not None:
        return computed.value
    # A script that writes "=text" leaves a formula that no program has computed: it is the text.
    return written if written and computed.data_type == "n" else ""


def columnar_records(path: Path, columns: Columns | None) -> Iterator[tuple[str, Any]]:
    """Read a Parquet or Arrow file: the columns that are wanted, or else all of them."""
    import pyarrow
    import pyarrow.parquet

    content, kind = read_bytes(path), "Arrow" if suffix_of(path) in ARROW_SUFFIXES else "Parquet"
    try:
        if kind == "Parquet":
            file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
            schema = file.schema_arrow
        else:
            opener = pyarrow.ipc.open_file if content[:6] == b"ARROW1" else pyarrow.ipc.open_stream
            (table := opener(content).read_all()).validate(full=True)
            schema = table.schema
        wanted = list(range(len(headings := schema.names)))
        if columns:
            positions = columns.positions(headings, str(path))
            others = columns.others(headings, positions).values()
            flat = [at for at in others if not pyarrow.types.is_nested(schema.types[at])]
            wanted = [*positions.values(), *flat]  # leaves out nested columns, such as vectors
        if kind == "Parquet":
            batches = file.iter_batches(columns=[headings[at] for at in wanted])
        else:
            batches = table.select(wanted).to_batches()
        records = chain.from_iterable(batch.to_pylist() for batch in batches)
        yield from ((f"row {number}", record) for number, record in enumerate(records, 1))
    except (pyarrow.ArrowException, OSError) as error:
        raise AuditError(f"{path} is not a readable {kind} file: {error}") from None
