"""Reading a small file takes little memory."""

import gzip
import tracemalloc

import openpyxl
import pytest
from openpyxl.styles import Font

from roundtrip_audit.readers.rows import Columns
from roundtrip_audit.readers.tables import read_table

COLUMNS = Columns({"original": (), "reconstruction": ()}, {})


def read(path):
    tracemalloc.start()
    try:
        rows = [
            (row.where.split(", ")[-1], *row.cells.values()) for row in read_table(path, COLUMNS)
        ]
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()
    return rows


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_small_file_reserves_little(tmp_path, pack):
    (tmp_path / "p.csv").write_bytes(pack(b"original,reconstruction\na,b\n"))
    assert read(tmp_path / "p.csv") == [("row 2", "a", "b")]


@pytest.mark.parametrize("far", ["C1048576", "XFD9", "XFD99999"])
def test_formatting_far_from_the_table_is_passed_over(tmp_path, far):
    book = openpyxl.Workbook()
    for row in [["original", None, "reconstruction"], ["a", None, 0], [], ["=c"]]:
        book.active.append(row)
    book.active[far].font = Font(bold=True)
    book.save(tmp_path / "p.xlsx")
    assert read(tmp_path / "p.xlsx") == [("row 2", "a", "0"), ("row 4", "=c", "")]
