"""Figures of the rates: the headline, and the rates by length and by category."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from roundtrip_audit.records import ENTITY, FABRICATIONS
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.report.figures import frames
from roundtrip_audit.report.figures.frames import BLUE, GREY, RED, Rates, defined, intervals
from roundtrip_audit.stats.shapes import ConditionResult, CosineThreshold

CAUGHT = "#B8C4CC"


def headline(study: ReportView, table: pd.DataFrame) -> Figure | None:
    """Each condition's rate, and what the cosine gate makes of its flags."""
    conditions = list(study.conditions.values())
    if len(conditions) == 1:
        return _lone_condition(study, conditions[0])
    if all(result["rate"]["high"] is None for result in conditions):
        return None
    names = frames.condition_labels(study.conditions).values()
    corrected = [result["corrected"] for result in conditions]
    gates = [_usual_gate(result, study.usual_threshold) for result in conditions]
    figure = frames.figure_of_rows(names, 1 + any(map(defined, corrected)))
    left, *right = figure.subplots(1, 1 + any(gates), sharey=True, squeeze=False)[0]
    frames.name_rows(left, names)
    _rates_and_corrected(left, study, [result["rate"] for result in conditions], corrected)
    if right:
        _caught_and_missed(right[0], study, gates)
    frames.key(figure)
    return figure


def _lone_condition(study: ReportView, condition: ConditionResult) -> Figure | None:
    """Draw a lone condition's rate by length and flags by category, where they vary."""
    lengths = study.lengths
    counts = {name: n for name, n in _kind_counts(condition).items() if n}
    by_length, by_kind = len(lengths) > 1, len(counts) > 1
    if not (by_length or by_kind):
        return None
    corrected = found["by_length"] if (found := condition["corrected_findings"]) else {}
    rows = ["All pairs", *lengths.values()]
    marks = 1 + (by_length and defined(condition["corrected"]))
    figure = frames.figure_of_rows([""] * max(len(rows) * marks, len(counts)))
    grid = figure.subplots(1, by_length + by_kind, squeeze=False)[0]
    if by_length:
        frames.name_rows(grid[0], rows)
        rates = [condition["rate"], *(condition["by_length"][name] for name in lengths)]
        real = [condition["corrected"], *map(corrected.get, lengths)]
        _rates_and_corrected(grid[0], study, rates, real)
    if by_kind:
        axes, kinds = grid[-1], sorted(counts, key=lambda name: -counts[name])
        frames.name_rows(axes, kinds)
        bars = axes.barh(range(len(kinds)), [counts[name] for name in kinds], 0.65, color=BLUE)
        axes.bar_label(bars, fmt="{:,.0f}", padding=3, size=8)
        axes.set(xlabel=f"Pairs {study.flagged}", xmargin=0.15)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    frames.key(figure)
    return figure


def by_length(study: ReportView, table: pd.DataFrame) -> Figure | None:
    conditions, lengths = study.conditions, study.lengths
    if len(conditions) < 2 or len(lengths) < 2:  # the headline has a lone condition's lengths
        return None
    names = frames.condition_labels(conditions).values()
    figure = frames.figure_of_rows(names, len(lengths) * 2 // 3)
    axes = figure.subplots()
    frames.name_rows(axes, names)
    shades = colormaps["viridis"](np.linspace(0.75, 0, len(lengths)))
    for index, (length, label) in enumerate(lengths.items()):
        rates = [result["by_length"].get(length) for result in conditions.values()]
        shift = 0.8 * ((index + 0.5) / len(lengths) - 0.5)
        marker = frames.MARKERS[index % len(frames.MARKERS)]
        intervals(axes, rates, shift, label=label, color=shades[index], fmt=marker, markersize=4)
    for row in range(1, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", zorder=0)
    _rate_axis(axes, study.flagged_title)
    frames.key(figure, 5)
    return figure


def by_category(study: ReportView, table: pd.DataFrame) -> Figure | None:
    conditions = study.conditions
    found = pd.DataFrame(map(_kind_counts, conditions.values())).fillna(0).astype(int)
    found = found[sorted(found, key=lambda kind: FABRICATIONS.index(kind.split()[0]))]
    counts = found.to_numpy()
    if len(conditions) < 2 or np.count_nonzero(counts) < 2:  # the headline has a lone one's
        return None
    names = frames.condition_labels(conditions).values()
    figure = frames.figure_of_rows(names, margin=0.75)
    axes = figure.subplots()
    edges = (np.arange(size + 1) - 0.5 for size in reversed(counts.shape))
    axes.pcolormesh(*edges, counts, cmap="Blues", vmin=0, edgecolors="white", linewidth=2)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if count > 0.6 * counts.max() else "black" if count else "#999999"
        axes.text(
            column, row, f"{count:,}", color=colour, ha="center", va="center", in_layout=False
        )
    frames.name_rows(axes, names)
    kinds = [re.sub("(?<=entity)-| (?=of |word)", "\n", kind) for kind in found]  # to fit a column
    axes.set_xticks(range(len(kinds)), kinds)
    axes.tick_params(axis="x", length=0, labelsize=7.5, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    axes.set_xlabel(f"Pairs {study.flagged}")
    return figure


def _kind_counts(condition: ConditionResult) -> dict[str, int]:
    """The flags of each kind, with ENTITY split by what it changed."""
    counts = {kind: part["count"] for kind, part in condition["by_category"].items()}
    split = {what: part["count"] for what, part in condition["by_substituted"].items()}
    split["unknown type"] = counts.pop(ENTITY) - sum(split.values())
    return {f"{ENTITY} of {what}": count for what, count in split.items() if count} | counts


def _rates_and_corrected(axes: Axes, study: ReportView, rates: Rates, corrected: Rates) -> None:
    both, flagged = any(map(defined, corrected)), study.flagged_title
    intervals(axes, rates, -0.18 * both, fmt="o", color=BLUE, label=flagged if both else None)
    if both:
        label = "Corrected by hand labels"
        intervals(axes, corrected, 0.18, fmt="D", color="black", mfc="white", label=label)
    for row, rate in enumerate(rates):
        if rate and "bounds" in rate:
            label = "Bounds that the missing labels allow"
            axes.plot(rate["bounds"], [row - 0.18 * both] * 2, color=CAUGHT, lw=6, label=label)
        elif not defined(rate):
            _remark(axes, row, "no pair has a label")
    _rate_axis(axes, "Share of the pairs" if both else flagged)


def _usual_gate(condition: ConditionResult, place: int) -> CosineThreshold | None:
    thresholds = condition["cosine_gate"]["thresholds"]
    gate = thresholds[place] if thresholds else None
    return gate if gate and defined(gate["missed"]) and defined(condition["rate"]) else None


def _caught_and_missed(
    axes: Axes, study: ReportView, gates: Sequence[CosineThreshold | None]
) -> None:
    rated = {row: gate for row, gate in enumerate(gates) if gate}
    missed = np.array([gate["missed"]["value"] for gate in rated.values()])
    label = f"Missed by a cosine gate at {next(iter(rated.values()))['threshold']:g}"
    axes.barh(list(rated), missed, 0.6, color=RED, label=label)
    axes.barh(list(rated), 1 - missed, 0.6, missed, color=CAUGHT, label="Caught")
    for row, (gate, result) in enumerate(zip(gates, study.conditions.values(), strict=True)):
        if gate:
            said = "{count:,} of {total:,} missed".format(**gate["missed"])
            axes.text(1.03, row, said, color=GREY, size=8, va="center")
        else:
            _remark(axes, row, "can't be rated" if result["rate"]["count"] else "none to catch")
    axes.set(xlabel=f"Of the {study.flags}", xlim=(0, 1))
    axes.tick_params(axis="y", length=0)
    frames.in_percent(axes.xaxis)


def _remark(axes: Axes, row: int, words: str) -> None:
    place = axes.get_yaxis_transform()
    axes.text(0.02, row, words, transform=place, color=GREY, size=8, va="center", in_layout=False)


def _rate_axis(axes: Axes, label: str) -> None:
    axes.set(xlabel=f"{label} (95% interval)", xlim=(0, min(axes.get_xlim()[1], 1)))
    axes.grid(axis="x")
    frames.in_percent(axes.xaxis)
