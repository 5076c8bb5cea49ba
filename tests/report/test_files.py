import pytest

from roundtrip_audit.analysis.labelled import read_labelled
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.report import files
from roundtrip_audit.report.figures import FIGURES, write_risk_figure
from roundtrip_audit.report.paper import write_paper
from roundtrip_audit.report.tables import flat_tables, write_tables
from support.awkward import study

pytestmark = pytest.mark.figures


def names(folder):
    return {path.name for path in folder.iterdir()}


def test_the_report_writes_only_the_listed_files_and_deletes_none(audit_rows, tmp_path):
    project = audit_rows(study(["one", "two"]), analysis={"resamples": 100})
    layout, results = Layout(project.out), project.read("results.json")
    assert {"rates.csv", "headline.tex"} < names(layout.tables) <= set(files.TABLE_FILES)
    assert {"rates.png", "risk.pdf"} < names(layout.figures) <= set(files.FIGURE_FILES)
    assert {*flat_tables(results), "pairs"} == set(files.CSV_TABLES)
    assert tuple(FIGURES) == files.FIGURES

    write_risk_figure(results["conditions"]["one"]["scores"], tmp_path / "grounding")
    assert write_risk_figure({}, tmp_path / "grounding") is None
    assert names(tmp_path / "grounding") == set(files.RISK_FIGURE_FILES)

    users = [layout.tables / "rates.csv", layout.tables / "agreement.tex"]
    for path in users:
        path.write_text("mine")
    write_tables(results, read_labelled(layout, [])[0], layout.tables, keep=users[:1])
    write_paper(results, [], layout)
    assert [path.read_text() for path in users] == ["mine", "mine"]
