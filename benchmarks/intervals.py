"""How often each interval covers the truth, and how wide it is.

PYTHONPATH=tests python benchmarks/intervals.py [STUDIES]
"""

import sys
from itertools import product

import pandas as pd
from measuring import report

from support.first_screen import SCENARIOS, coverage
from support.simulation import (
    EIGHT_RATES,
    JUDGES,
    KINDS,
    World,
    intervals,
    many_conditions,
    names_the_commonest,
)

LABELS = 100


def main():
    studies = int(sys.argv[1]) if sys.argv[1:] else 300
    hard = [
        World(rate, judge, blind=0.8, shared=0.6)
        for rate, judge in product((0.01, 0.04, 0.1, 0.3), JUDGES)
    ]
    blanks = [World(rate, "weak", blind=0.8, shared=0.6, blank=0.6) for rate in (0.1, 0.3)]
    cells = []
    for world in [*(World(0.04, judge) for judge in JUDGES), *hard, *blanks]:
        found = intervals(world, LABELS, studies).groupby("figure")
        summary = found.agg(
            given=("covers", "size"), covers=("covers", "mean"), width=("width", "mean")
        )
        cells.append(vars(world) | {"figures": summary.round(4).to_dict("index")})
    others = {"commonest": commonest(studies), "eight_conditions": eight_conditions(studies)}
    others["first_screen"] = [vars(each) | coverage(each, studies).to_dict() for each in SCENARIOS]
    report("intervals", {"studies": studies, "labels": LABELS, "cells": cells, **others})


def commonest(studies):
    cells = {}
    for name, shares in KINDS.items():
        found = (names_the_commonest(World(0.1, "weak"), shares, seed) for seed in range(studies))
        table = pd.DataFrame(filter(None, found), columns=["covers", "named"])
        cells[name] = {"given": len(table), **table.mean().round(4)}
    return cells


def eight_conditions(studies):
    cells = {}
    for (name, rates), shared in product(EIGHT_RATES.items(), (0, 0.6)):
        table = pd.DataFrame(many_conditions(rates, shared, seed) for seed in range(studies))
        cells[f"{name}, {shared:.0%} shared"] = table.mean().round(4).to_dict()
    return cells


if __name__ == "__main__":
    main()
