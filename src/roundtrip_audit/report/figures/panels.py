"""The figures that have a panel for each condition, each series of noise, or each probe."""

from collections.abc import Mapping
from itertools import cycle, pairwise, product
from math import ceil

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from roundtrip_audit.records import Json
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.report.contents.words import groups_found, losing
from roundtrip_audit.report.figures import frames
from roundtrip_audit.report.figures.frames import BLUE, MARKERS, PALETTE, RED, defined
from roundtrip_audit.report.figures.lettering import labels
from roundtrip_audit.stats.intervals import numbers
from roundtrip_audit.stats.ranking import COVERAGES
from roundtrip_audit.stats.shapes import GateSummary

MOST_VECTOR_POINTS = 3000  # more would swell the SVG and the PDF
MOST_WORD_PANELS, PROBE_COLUMNS = 8, 3


def by_noise(study: ReportView, table: pd.DataFrame) -> Figure | None:
    """A panel for each way of decoding that ran at three or more sizes of noise, none included."""
    conditions = study.conditions
    size = {name: result["noise"] or 0 for name, result in conditions.items()}
    ways: dict[str, list[str]] = {}
    for name, result in conditions.items():
        if (result["noise"] or not result["transform"]) and defined(result["rate"]):
            way = "/".join(filter(None, [result["system"], result["strategy"]]))
            ways.setdefault(way, []).append(name)
    ways = {way: names for way, names in ways.items() if len(set(map(size.get, names))) > 2}
    if not ways:
        return None
    drawn = {name for names in ways.values() for name in names}
    why = "being in no series of three sizes of noise"
    left_out = frames.not_shown(frames.condition_labels(conditions), drawn, why)
    across = "Length of the noise, as a share of the vector's"
    up = f"{study.flagged_title} (95% interval)"
    figure, grid = frames.panels(list(labels(ways).values()), across, up, left_out)
    for axes, names in zip(grid, ways.values(), strict=True):
        names.sort(key=lambda name: size[name])
        value, *reach = np.abs(numbers(*(conditions[name]["rate"] for name in names)))
        sizes = [size[name] for name in names]
        axes.errorbar(sizes, value, reach, fmt="o-", color=BLUE, markersize=4, clip_on=False)
    grid[0].set_ylim(0, min(grid[0].get_ylim()[1], 1))
    frames.in_percent(grid[0].yaxis)
    return figure


def cosine(study: ReportView, table: pd.DataFrame) -> Figure | None:
    rows = table[table.judged & ~table.exact & table.cosine.notna()]
    if len(rows) < 2:
        return None
    names = frames.condition_labels(study.conditions)
    groups = dict(list(rows.groupby("condition", sort=False)))
    drawn = [name for name in names if name in groups]
    titles = [names[name] for name in drawn]
    left_out = frames.not_shown(names, drawn, "having no non-exact pair with a cosine and a label")
    figure, grid = frames.panels(titles, "Cosine (dotted: thresholds)", "chrF", left_out)
    style: Json = {"alpha": 0.6, "linewidths": 1, "rasterized": len(rows) > MOST_VECTOR_POINTS}
    for axes, name in zip(grid, drawn, strict=True):
        group = groups[name]
        for label, pairs, colour, marker in [
            ("Other non-exact pairs", group[~group.fabricated], BLUE, "."),
            (study.flagged_title, group[group.fabricated], RED, "x"),
        ]:
            axes.scatter(pairs.cosine, pairs.chrf, 16, colour, marker=marker, label=label, **style)
        for threshold in study.results["analysis"]["cosine_bins"]:
            axes.axvline(threshold, color="grey", linestyle=":", linewidth=1)
    for axis in (grid[0].xaxis, grid[0].yaxis):
        axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    frames.key(figure)
    return figure


def risk(study: ReportView, table: pd.DataFrame) -> Figure | None:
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
    left_out = frames.not_shown(names, curves, "having too few pairs to rate a gate")
    across, up = "Pairs let through, least suspect first", f"{wrong},\nof those let through"
    figure, grid = frames.panels([names[name] for name in curves], across, up, left_out)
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


def words(study: ReportView, table: pd.DataFrame) -> Figure | None:
    """A panel for each condition that lost a word, with a row for each group of words."""
    if not (shown := losing(study, MOST_WORD_PANELS)):
        return None
    names, rows = frames.condition_labels(study.conditions), groups_found(shown)
    left_out = frames.not_shown({name: names[name] for name in losing(study)}, shown, "for space")
    across = "Share of words lost (95% interval)"
    figure, grid = frames.panels([names[name] for name in shown], across, "", left_out)
    height = len(rows) * (frames.LINE_HEIGHT + 0.06) + 0.4
    figure.set_figheight(0.7 + height * (1 + (len(shown) > frames.MOST_COLUMNS)))
    for axes, result in zip(grid, shown.values(), strict=True):
        losses = [result["groups"][row] for row in rows]
        everywhere, flagged = [x["lost"] for x in losses], [x["lost_in_flagged"] for x in losses]
        for shares, shift, label, marker, colour in (
            (everywhere, -0.17, "All pairs", "o", BLUE),
            (flagged, 0.17, study.flags.capitalize(), "s", RED),
        ):
            if any(map(defined, shares)):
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


def probes(rates: Json) -> Figure:
    """A panel for each probe, with a curve for each condition."""
    rows, columns = ceil(len(rates) / PROBE_COLUMNS), min(len(rates), PROBE_COLUMNS)
    figure = Figure((frames.WIDTH, 0.8 + 1.8 * rows), layout="constrained")
    for place, (probe, title) in enumerate(labels(rates).items(), 1):
        axes = figure.add_subplot(rows, columns, place, sharey=next(iter(figure.axes), None))
        names = labels(rates[probe])
        # One marker fewer than colours, so that a colour comes round again with another marker.
        styles = zip(names.items(), cycle(PALETTE), cycle(MARKERS[:-1]))
        for index, ((name, label), colour, marker) in enumerate(styles):
            levels = rates[probe][name]["levels"]
            value, *reach = np.abs(numbers(*levels.values()))
            places = np.arange(len(levels)) + 0.4 * ((index + 0.5) / len(names) - 0.5)
            style: Json = {"color": colour, "marker": marker, "markersize": 3.5, "elinewidth": 0.7}
            # Matplotlib leaves a label that starts with an underscore out of the key.
            axes.errorbar(places, value, reach, label=f" {label}", clip_on=False, **style)
        ticks = list(labels(levels).values())
        slant: Json = {"rotation": 35, "ha": "right"} if len("".join(ticks)) > 26 else {}
        axes.set_xticks(range(len(ticks)), ticks, size=7.5, **slant)
        axes.set(title=title, xlim=(-0.5, len(ticks) - 0.5))
        axes.grid(axis="y")
        frames.in_percent(axes.yaxis)
    axes.set_ylim(0, min(axes.get_ylim()[1], 1))
    figure.supylabel("Slots changed (95% interval)")
    frames.key(figure)
    return figure
