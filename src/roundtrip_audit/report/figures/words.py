"""The figure of what gets lost, word by word."""

from itertools import pairwise

import pandas as pd
from matplotlib.figure import Figure

from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.report.contents.words import groups_found, losing
from roundtrip_audit.report.figures import frames

MOST_PANELS = 8


def words(study: Study, table: pd.DataFrame) -> Figure | None:
    """A panel for each condition that lost a word, with a row for each group of words."""
    if not (shown := losing(study, MOST_PANELS)):
        return None
    names, rows = frames.condition_labels(study.conditions), groups_found(shown)
    left_out = frames.not_shown([names[n] for n in losing(study) if n not in shown], "for space")
    across = "Share of words lost (95% interval)"
    figure, grid = frames.panels([names[name] for name in shown], across, "", left_out)
    height = len(rows) * (frames.LINE_HEIGHT + 0.06) + 0.4
    figure.set_figheight(0.7 + height * (1 + (len(shown) > frames.MOST_COLUMNS)))
    for axes, result in zip(grid, shown.values(), strict=True):
        losses = [result["groups"][row] for row in rows]
        everywhere, flagged = [x["lost"] for x in losses], [x["lost_in_flagged"] for x in losses]
        for shares, shift, label, marker, colour in (
            (everywhere, -0.17, "All pairs", "o", frames.BLUE),
            (flagged, 0.17, study.flags.capitalize(), "s", frames.RED),
        ):
            if any(map(frames.defined, shares)):
                style = {"fmt": marker, "color": colour, "markersize": 3.5, "elinewidth": None}
                frames.intervals(axes, shares, shift, label=label, **style)
        for row, (above, below) in enumerate(pairwise(losses)):
            if above["by"] != below["by"]:
                axes.axhline(row + 0.5, color="#cccccc", linewidth=0.8)
        frames.name_rows(axes, [row.capitalize() for row in rows])
        axes.grid(axis="x")
    grid[0].set_xlim(0, min(grid[0].get_xlim()[1], 1))
    frames.in_percent(grid[0].xaxis)
    frames.key(figure)
    return figure
