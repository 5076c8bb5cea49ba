"""The two frames that tell any number of conditions apart: a row for each, or a panel for each."""

from collections.abc import Collection, Mapping, Sequence
from math import ceil
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from roundtrip_audit.records import UNNAMED_CONDITION
from roundtrip_audit.report.figures.lettering import labels
from roundtrip_audit.stats.intervals import numbers, undefined
from roundtrip_audit.stats.shapes import Estimate

BLUE, RED, GREY = "#0072B2", "#D55E00", "#666666"
# Okabe and Ito's palette, which colour-blind readers can tell apart.
PALETTE = [BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", RED, "#000000", "#999999"]
MARKERS = "osD^v<>p"
WIDTH, LINE_HEIGHT = 7.5, 0.145  # inches
MOST_COLUMNS = 4
Rates = Sequence[Estimate | None]  # None leaves a row empty


def condition_labels(conditions: Collection[str]) -> dict[str, str]:
    if list(conditions) == [UNNAMED_CONDITION]:
        return {UNNAMED_CONDITION: ""}
    return labels(conditions)


def figure_of_rows(names: Collection[str], marks: int = 1, margin: float = 0.95) -> Figure:
    """An empty figure with a row for each name, tall enough for the name and for its marks."""
    lines = max(marks, *(name.count("\n") + 1 for name in names))
    return Figure((WIDTH, margin + len(names) * (lines * LINE_HEIGHT + 0.08)), layout="constrained")


def name_rows(axes: Axes, names: Collection[str]) -> None:
    axes.set_yticks(range(len(names)), list(names))
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0, pad=6)


def panels(titles: Sequence[str], across: str, up: str, left_out: str) -> tuple[Figure, list[Axes]]:
    """A panel for each title, on shared scales. `left_out` says what has no panel."""
    rows = ceil(len(titles) / MOST_COLUMNS)
    columns = ceil(len(titles) / rows)
    figure = Figure((WIDTH, 1.5 + 1.5 * rows), layout="constrained")
    grid = list(figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flat)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(title, size=9 if columns < 3 else 7.5, y=1)  # a set `y` spares a search
    for place in range(len(titles), len(grid)):
        grid[place].remove()
        grid[place - columns].tick_params(labelbottom=True)
    figure.supxlabel(f"{across}\n{left_out}".strip())
    figure.supylabel(up)
    return figure, grid[: len(titles)]


def not_shown(titles: Mapping[str, str], drawn: Collection[str], reason: str) -> str:
    """A sentence on the conditions that are not `drawn`, which gives only the first few titles."""
    if not (names := [title for name, title in titles.items() if name not in drawn]):
        return ""
    listed = ", ".join(name.replace("\n", " ") for name in names[:3])
    more = f" and {len(names) - 3} more" if names[3:] else ""
    return fill(f"Not shown, {reason}: {listed}{more}.", 80)


def defined(estimate: Estimate | None) -> bool:
    return estimate is not None and estimate["value"] is not None


def intervals(axes: Axes, rates: Rates, shift: float, **style: Any) -> None:
    """Draw a rate and its interval on each row, `shift` rows below its middle."""
    value, *reach = np.abs(numbers(*(rate or undefined("") for rate in rates)))
    style = {"markersize": 5, "elinewidth": 1.3, "clip_on": False} | style
    axes.errorbar(value, np.arange(len(rates)) + shift, xerr=reach, **style)


def in_percent(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def key(figure: Figure, columns: int = 4) -> None:
    """Put a legend above the figure, with each label once."""
    handles = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if len(handles) > 1:
        figure.legend(
            handles.values(), handles, loc="outside upper center", ncols=columns, fontsize=8
        )
