"""The report's figures, each as PNG, SVG and PDF."""

import logging
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from roundtrip_audit.records import Json
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.report.figures import panels, rates
from roundtrip_audit.report.figures.lettering import drawable, font_settings, lean_fonts
from roundtrip_audit.report.files import FIGURE_FORMATS
from roundtrip_audit.stats.shapes import GateSummary, Results
from roundtrip_audit.store.artifacts import replacing

FIGURES: dict[str, Callable[[ReportView, pd.DataFrame], Figure | None]] = {
    "rates": rates.headline,
    "length": rates.by_length,
    "noise": panels.by_noise,
    "categories": rates.by_category,
    "cosine": panels.cosine,
    "risk": panels.risk,
    "words": panels.words,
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
    drawings = {name: partial(draw, ReportView(results), table) for name, draw in FIGURES.items()}
    return _write(drawings, [*results["conditions"], *results["gates"]], folder)


def write_risk_figure(scores: Mapping[str, GateSummary], folder: Path) -> Path | None:
    draw = partial(panels.risk_curves, {"": scores}, "Unsupported")
    return _write({"risk": draw}, scores, folder).get("risk")


def write_probes_figure(found: Json, folder: Path) -> Path:
    names = [*found]
    for conditions in found.values():
        names += [name for key, each in conditions.items() for name in (key, *each["levels"])]
    return _write({"probes": partial(panels.probes, found)}, names, folder)["probes"]


def _write(
    drawings: Mapping[str, Callable[[], Figure | None]], names: Collection[str], folder: Path
) -> dict[str, Path]:
    """Save the figures, which show these users' names."""
    written, lacking = {}, [name for name in names if not drawable(name)]
    # Our style goes over matplotlib's defaults, as a user's could ask for TeX or a layout.
    with matplotlib.style.context(["default", STYLE, font_settings(names)]), lean_fonts():
        for name, draw in drawings.items():
            if figure := draw():
                _save(figure, folder / name)
                written[name] = folder / f"{name}.png"
    if lacking and written:
        logging.getLogger(__name__).warning(
            "No font on this machine can draw %r, so the figures show a number for it. "
            "Install one that can, such as Noto Sans CJK for Chinese, and delete %s to redraw them",
            lacking[0],
            next(iter(written.values())),
        )
    return written


def _save(figure: Figure, stem: Path) -> None:
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)  # or each format would lay it out again
    for suffix in FIGURE_FORMATS:
        with replacing(stem.with_suffix(f".{suffix}")) as file:
            figure.savefig(file, format=suffix, metadata=METADATA.get(suffix))
