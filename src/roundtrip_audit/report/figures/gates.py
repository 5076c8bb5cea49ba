"""Figures of the gates, with a panel for each condition."""

from collections.abc import Mapping
from itertools import cycle, product

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from roundtrip_audit.records import Json
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.report.figures import frames
from roundtrip_audit.report.figures.frames import BLUE, PALETTE, RED
from roundtrip_audit.report.figures.lettering import labels
from roundtrip_audit.stats.ranking import COVERAGES
from roundtrip_audit.stats.shapes import GateSummary

MOST_VECTOR_POINTS = 3000  # more would swell the SVG and the PDF


def cosine(study: Study, table: pd.DataFrame) -> Figure | None:
    rows = table[table.judged & ~table.exact & table.cosine.notna()]
    if len(rows) < 2:
        return None
    names = frames.condition_labels(study.conditions)
    groups = dict(list(rows.groupby("condition", sort=False)))
    drawn = [name for name in names if name in groups]
    figure, grid = frames.panels(
        [names[name] for name in drawn],
        "Cosine (dotted: thresholds)",
        "chrF",
        frames.not_shown(
            [label for name, label in names.items() if name not in groups],
            "having no non-exact pair with a cosine and a label",
        ),
    )
    style: Json = {"alpha": 0.6, "linewidths": 1, "rasterized": len(rows) > MOST_VECTOR_POINTS}
    for axes, name in zip(grid, drawn, strict=True):
        group = groups[name]
        for label, chosen, colour, marker in [
            ("Other non-exact pairs", group[~group.fabricated], BLUE, "."),
            (study.flagged_title, group[group.fabricated], RED, "x"),
        ]:
            axes.scatter(
                chosen.cosine, chosen.chrf, 16, colour, marker=marker, label=label, **style
            )
        for threshold in study.results["analysis"]["cosine_bins"]:
            axes.axvline(threshold, color="grey", linestyle=":", linewidth=1)
    for axis in (grid[0].xaxis, grid[0].yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    frames.key(figure)
    return figure


def risk(study: Study, table: pd.DataFrame) -> Figure | None:
    scores = {name: result["scores"] for name, result in study.conditions.items()}
    return risk_curves(scores, study.flagged_title)


def risk_curves(conditions: Mapping[str, Mapping[str, GateSummary]], wrong: str) -> Figure | None:
    names = frames.condition_labels(conditions)
    curves = {
        name: rated
        for name, scores in conditions.items()
        if (rated := {gate: s["risk"] for gate, s in scores.items() if s["operating_point"]})
    }
    if not curves:
        return None
    figure, grid = frames.panels(
        [names[name] for name in curves],
        "Pairs let through, least suspect first",
        f"{wrong},\nof those let through",
        frames.not_shown(
            [label for name, label in names.items() if name not in curves],
            "having too few pairs to rate a gate",
        ),
    )
    gates = labels(dict.fromkeys(gate for rated in curves.values() for gate in rated))
    styles = dict(zip(gates, cycle(product(["-", "--", ":", "-."], PALETTE))))
    lines = {}
    for axes, rated in zip(grid, curves.values(), strict=True):
        for gate, curve in rated.items():
            dashes, colour = styles[gate]
            (lines[gate],) = axes.plot(COVERAGES, curve, dashes, color=colour, linewidth=1.2)
    grid[0].set(xlim=(0, 1), ylim=(0, None))
    frames.in_percent(grid[0].xaxis)
    frames.in_percent(grid[0].yaxis)
    grid[0].set_xticks([0, 0.5, 1])
    legend = figure.legend(lines.values(), [""] * len(lines), loc="outside right upper", fontsize=8)
    for text, gate in zip(legend.get_texts(), lines, strict=True):
        text.set_text(gates[gate])  # given to `legend`, a name that starts with "_" may be dropped
    return figure
