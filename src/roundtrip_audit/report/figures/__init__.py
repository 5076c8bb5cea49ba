"""The report's figures, each as PNG, SVG and PDF."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from roundtrip_audit.files.artifacts import replacing
from roundtrip_audit.records import Json
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.report.figures import gates, rates
from roundtrip_audit.report.figures.lettering import font_settings, lean_fonts
from roundtrip_audit.report.files import FIGURE_FORMATS
from roundtrip_audit.stats.shapes import GateSummary, Results

FIGURES: dict[str, Callable[[Study, pd.DataFrame], Figure | None]] = {
    "rates": rates.headline,
    "length": rates.by_length,
    "noise": rates.by_noise,
    "categories": rates.by_category,
    "cosine": gates.cosine,
    "risk": gates.risk,
}
STYLE: Any = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#888888",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "figure.labelsize": 9,
    "font.size": 9,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "savefig.dpi": 130,
    "svg.hashsalt": "roundtrip-audit",
    "text.parse_math": False,  # a condition's name may hold "$"
}
# With no date, and the salt above, the same run gives the same bytes.
METADATA: Json = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def write_figures(results: Results, table: pd.DataFrame, folder: Path) -> dict[str, Path]:
    """Draw each figure that this run has the data for, and return the path of its PNG."""
    folder.mkdir(parents=True, exist_ok=True)
    with _style([*results["conditions"], *results["gates"]]):
        figures = ((name, draw(Study(results), table)) for name, draw in FIGURES.items())
        return {name: _save(figure, folder / name) for name, figure in figures if figure}


def write_risk_figure(scores: Mapping[str, GateSummary], folder: Path) -> Path | None:
    with _style(scores):
        figure = gates.risk_curves({"": scores}, "Unsupported")
        return _save(figure, folder / "risk") if figure else None


@contextmanager
def _style(names: Iterable[str]) -> Iterator[None]:
    """Apply our style over matplotlib's defaults, as a user's could ask for TeX or a layout."""
    with matplotlib.style.context(["default", STYLE, font_settings(names)]), lean_fonts():
        yield


def _save(figure: Figure, stem: Path) -> Path:
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)  # or each format would lay it out again
    for suffix in FIGURE_FORMATS:
        with replacing(stem.with_suffix(f".{suffix}")) as file:
            figure.savefig(file, format=suffix, metadata=METADATA.get(suffix))
    return stem.with_suffix(".png")
