"""The probes' figure: a panel for each probe, with a curve for each condition."""

from itertools import cycle
from math import ceil

import numpy as np
from matplotlib.figure import Figure

from roundtrip_audit.records import Json
from roundtrip_audit.report.figures import frames
from roundtrip_audit.report.figures.lettering import labels
from roundtrip_audit.report.figures.rates import MARKERS
from roundtrip_audit.stats.intervals import numbers

COLUMNS = 3


def curves(rates: Json) -> Figure:
    rows, columns = ceil(len(rates) / COLUMNS), min(len(rates), COLUMNS)
    figure = Figure((frames.WIDTH, 0.8 + 1.8 * rows), layout="constrained")
    for place, (probe, title) in enumerate(labels(rates).items(), 1):
        axes = figure.add_subplot(rows, columns, place, sharey=next(iter(figure.axes), None))
        names = labels(rates[probe])
        # One marker fewer than colours, so that a colour comes round again with another marker.
        styles = zip(names.items(), cycle(frames.PALETTE), cycle(MARKERS[:-1]))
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
