import re
import subprocess
import warnings
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import font_manager
from matplotlib.text import Text

from roundtrip_audit.analysis.labelled import read_labelled
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.report.contents import report_tables
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.report.figures import FIGURES, lettering, write_figures
from support.awkward import NAMES, SPECIALS, study

pytestmark = pytest.mark.figures
QUICK = {"analysis": {"resamples": 100}, "predictions": None}
UNASSIGNED = "\U000e0fff"  # which no font has


def loaded(project):
    results = project.read("results.json")
    return results, read_labelled(Layout(project.out), results["run"]["length_bins"])[0]


def words(figure):
    return [text.get_text().replace("\n", " ") for text in figure.findobj(Text)]


def drawn(project):
    return sorted(path.stem for path in (project.out / "figures").glob("*.png"))


@pytest.mark.full
def test_every_figure_names_each_of_twenty_conditions(audit_rows, caplog):
    names = [*NAMES, UNASSIGNED, *(f"beam{width}" for width in range(13))]
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*(Glyph|layout)")
        project = audit_rows(study(names, 12), **QUICK)
    assert "findfont" not in caplog.text
    assert drawn(project) == ["categories", "cosine", "length", "rates", "risk", "words"]
    results, table = loaded(project)
    for name in drawn(project)[:-1]:  # the figure of words has room for only eight
        shown = [
            text
            for text in words(FIGURES[name](ReportView(results), table))
            if text.startswith("#")
        ]
        assert {int(text.split()[0][1:]) for text in shown} == set(range(1, 21)), name
        assert {"#1 _private", "#7", "#20 beam12"} <= set(shown)
        assert [text[-6:] for text in dict.fromkeys(shown) if "seed" in text] == [
            "seed-1",
            "seed-2",
        ]


def test_the_headline_draws_the_rates_and_the_gate(audit_rows):
    exact = [row | {"reconstruction": row["original"], "label": None} for row in study(["copy"])]
    results, table = loaded(audit_rows(study(["lossy"]) + exact, **QUICK))
    figure = FIGURES["rates"](ReportView(results), table)
    rates, gate = figure.axes
    assert [label.get_text() for label in rates.get_yticklabels()] == ["lossy", "copy"]
    assert list(rates.lines[0].get_xdata()) == [6 / 24, 0]
    assert [bar.get_width() for bar in gate.patches] == pytest.approx([4 / 6, 2 / 6])
    gate_title = report_tables(ReportView(results))["headline"].columns[-1]
    assert {"4 of 6 missed", "none to catch", gate_title} <= set(words(figure))
    for name in ("cosine", "risk"):
        assert any(
            re.search("Not shown.*copy", text)
            for text in words(FIGURES[name](ReportView(results), table))
        )


def test_a_lone_condition_is_split_by_length_and_kind_and_never_called_all(audit_rows):
    project = audit_rows(study([None]), **QUICK)
    assert drawn(project) == ["cosine", "rates", "risk", "words"]
    results, table = loaded(project)
    results["run"]["codec"]["unit"] = "words"
    shown = {
        text for name in drawn(project) for text in words(FIGURES[name](ReportView(results), table))
    }
    assert {
        "All pairs",
        "8-15 words",
        "16-25 words",
        "entity-substitution of an ordinary word",
    } <= shown
    assert "all" not in shown


def test_one_dot_is_no_figure(audit_rows):
    project = audit_rows(study([None], 1), **QUICK)
    assert list((project.out / "figures").iterdir()) == []


@pytest.mark.full
def test_another_process_writes_the_same_bytes_with_type_42_fonts(audit_rows, tmp_path):
    project = audit_rows(study(["one", SPECIALS], 8), **QUICK)
    write_figures(*loaded(project), tmp_path / "first")
    subprocess.run([project.executable, "stage", "report"], check=True)
    files = list((tmp_path / "first").iterdir())
    assert {path.suffix for path in files} == {".png", ".svg", ".pdf"}
    for path in files:
        assert path.read_bytes() == (project.out / "figures" / path.name).read_bytes(), path.name
    pdf = (project.out / "figures/rates.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


@pytest.fixture
def without_fonts(monkeypatch):
    """Leaves matplotlib knowing only of DejaVu, as if no other font was there when it looked."""
    manager = font_manager.fontManager
    known = [font for font in manager.ttflist if font.name == lettering.FONT]
    monkeypatch.setattr(manager, "ttflist", known)
    caches = lettering._fonts, lettering._font_with
    for each in caches:
        each.cache_clear()
    yield
    for each in caches:
        each.cache_clear()


def test_chinese_is_drawn_in_a_font_that_came_after_matplotlib(without_fonts, audit_rows):
    chinese = "DroidSansFallback|NotoSansCJK|PingFang|wqy"
    if not re.search(chinese, " ".join(font_manager.findSystemFonts())):
        pytest.skip("there is no Chinese font")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*Glyph")
        project = audit_rows(study(["贪心", "beam"], 4), **QUICK)
    assert "<!-- 贪心 -->" in (project.out / "figures/rates.svg").read_text()  # above its outlines
    assert b"<8d2a>" in pdf_streams(project.out / "figures/rates.pdf").lower()


def pdf_streams(path):
    streams = re.findall(rb"(?s)stream\n(x.*?)\nendstream", path.read_bytes())
    return b"".join(map(zlib.decompress, streams))


def test_with_no_chinese_font_the_names_are_numbered(
    without_fonts, audit_rows, monkeypatch, caplog
):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*Glyph")
        project = audit_rows(study(["贪心", "束搜索"], 4), **QUICK)
    assert "No font on this machine can draw '贪心'" in caplog.text
    assert {"rates", "cosine"} <= set(drawn(project))
    results, table = loaded(project)
    assert {"#1", "#2"} <= set(words(FIGURES["rates"](ReportView(results), table)))


@given(st.lists(st.text("ab _$\n" + UNASSIGNED, max_size=90), min_size=1, max_size=20, unique=True))
def test_labels_differ_fit_and_can_be_drawn(names):
    labels = list(lettering.labels(names).values())
    assert len(set(labels)) == len(names)
    for label in labels:
        assert UNASSIGNED not in label
        assert label.count("\n") <= 1 and max(map(len, label.split("\n"))) <= 27
