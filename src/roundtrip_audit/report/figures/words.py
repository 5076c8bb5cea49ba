"""The figure of what gets lost, word by word."""

from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from roundtrip_audit.records import Json
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.report.contents.words import losing
from roundtrip_audit.report.figures import frames
from roundtrip_audit.stats.intervals import numbers

MOST_PANELS = 8


def words(study: Study, table: pd.DataFrame) -> Figure | None:
    """A panel for each condition that lost a word, with a row for each group of words."""
    found = losing(study)
    if not found:
        return None
    names = frames.condition_labels(study.conditions)
    shown = {name: found[name]["groups"] for name in list(found)[:MOST_PANELS]}
    rows = {
        group: loss["by"]
        for group, loss in next(iter(shown.values())).items()
        if any(groups[group]["lost"]["total"] for groups in shown.values())
    }
    left_out = frames.not_shown([names[name] for name in found if name not in shown], "for space")
    across = "Share of words lost (95% interval)"
    figure, grid = frames.panels([names[name] for name in shown], across, "", left_out)
    height = len(rows) * (frames.LINE_HEIGHT + 0.06) + 0.4
    figure.set_figheight(0.7 + height * (1 + (len(shown) > frames.MOST_COLUMNS)))
    for axes, groups in zip(grid, shown.values(), strict=True):
        for label, colour, marker, shift, shares in (
            ("All pairs", frames.BLUE, "o", -0.17, [groups[row]["lost"] for row in rows]),
            (
                study.flags.capitalize(),
                frames.RED,
                "s",
                0.17,
                [groups[row]["lost_in_flagged"] for row in rows],
            ),
        ):
            value, *reach = numbers(*shares)
            if not np.isnan(value).all():
                places = np.arange(len(rows)) + shift
                style: Json = {"fmt": marker, "color": colour, "markersize": 3.5, "clip_on": False}
                axes.errorbar(value, places, xerr=np.abs(reach), label=label, **style)
        for row, (above, below) in enumerate(pairwise(rows.values())):
            if above != below:
                axes.axhline(row + 0.5, color="#cccccc", linewidth=0.8)
        frames.name_rows(axes, [row.capitalize() for row in rows])
        axes.grid(axis="x")
    grid[0].set_xlim(0, min(grid[0].get_xlim()[1], 1))
    frames.in_percent(grid[0].xaxis)
    frames.key(figure)
    return figure
