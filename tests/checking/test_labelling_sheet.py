from pathlib import Path

import openpyxl
import pandas as pd

from roundtrip_audit.checking.hand_labels import read_hand_labels
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.records import Texts
from roundtrip_audit.report.choices import Assignment
from roundtrip_audit.report.labelling_sheet import write_csv_sheet, write_workbook
from support.rubrics import UNIT, rubric_with

ROAD = Texts("The old road is 5 km long.", "The road is 5 miles long.")
CHANGES = "old → (nothing)\nkm → miles"


def test_the_workbook(caplog):
    sample = [ROAD, Texts("a\uffff\x07", "b"), Texts("😀" * 20_000, "c")]
    rubric = load_rubric(rubric_with(number=UNIT))
    write_workbook(Path("anna.xlsx"), Assignment("anna", sample, rubric, {}))
    book = openpyxl.load_workbook("anna.xlsx")
    sheet = book["Pairs"]
    assert (sheet["D2"].value, sheet["A3"].value) == (CHANGES, "a\ufffd\ufffd")
    assert len(sheet["A4"].value.encode("utf-16-le")) <= 2 * 32_767
    assert "cut here" in sheet["A4"].value and "Pairs!A4 is cut" in caplog.text
    assert sheet.data_validations.dataValidation[0].formula1 == "Rubric!$A$2:$A$11"
    assert [book["Rubric"][cell].value for cell in ("A2", "A5", "A11")] == [
        "faithful",
        "unit",
        "unsure",
    ]

    sheet["C2"], sheet["E2"], sheet["C3"], sheet["C4"] = "unit", "far", "Unsure ", "garbled"
    book.save("anna.xlsx")
    rows, (anna,) = read_hand_labels(["anna.xlsx"], {t.key: t for t in sample}, rubric.parents)
    found = [(row["label"], row["subcategory"], row["note"]) for row in rows]
    assert found == [("number", "unit", "far"), ("unsure", None, None), ("garbled", None, None)]
    assert anna["unsure_keys"] == [sample[1].key]


def test_the_changes_in_other_scripts():
    sample = [
        Texts("他有三本书。", "他有四本书。"),
        Texts("ذهب أحمد", "ذهب علي"),
        Texts("a b", "a  b"),
    ]
    write_csv_sheet(Path("anna.csv"), Assignment("anna", sample, load_rubric("v1"), {}))
    changes = pd.read_csv("anna.csv").changes[:3].tolist()
    assert changes == ["三 → 四", "\u200eأحمد\u200e → علي", "(only the spacing)"]


def test_a_csv_that_is_shorter_than_its_rubric():
    write_csv_sheet(Path("anna.csv"), Assignment("anna", [ROAD], load_rubric("v1"), {}))
    sheet = pd.read_csv("anna.csv", dtype=str)
    assert sheet.changes[0] == CHANGES
    assert (
        sheet["rubric, for all the pairs"][2]
        == "number: A quantity, date, rank or unit has a different value."
    )
    sheet.loc[0, "label"] = "number"
    sheet.to_csv("anna.csv", index=False)
    _, (anna,) = read_hand_labels(["anna.csv"], {ROAD.key: ROAD})
    assert (anna["labels"], anna["unlabelled"]) == (1, 0)
