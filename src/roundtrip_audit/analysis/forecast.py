"""How wide each corrected rate's interval would be, for samples of several sizes."""

import pandas as pd

from roundtrip_audit.checking.sample import flagged_quota
from roundtrip_audit.records import FAITHFUL
from roundtrip_audit.stats import correction
from roundtrip_audit.stats.correction import Stratum
from roundtrip_audit.stats.shapes import Forecast

BUDGETS = (50, 100, 200, 400)  # of hand labels, for the forecast
ASSUMED_PRECISION = 2 / 3


def forecast(table: pd.DataFrame, seed: int) -> list[Forecast]:
    """The width of each condition's corrected interval, for each of BUDGETS.

    It supposes that the judge misses as many fabrications as it raises false alarms.
    """
    table = table.assign(flagged=table.label != FAITHFUL)
    distinct = table[~table.exact].drop_duplicates("key").flagged
    flagged, others = int(distinct.sum()), int((~distinct).sum())

    def width(rows: pd.DataFrame, labels: int) -> float:
        quota = flagged_quota(flagged, others, labels)
        drawn = {True: quota / max(flagged, 1), False: (labels - quota) / max(others, 1)}
        groups = dict(list(rows[~rows.exact].groupby("flagged")))
        wrong = min(len(groups.get(True, ())), len(groups.get(False, ()))) * (1 - ASSUMED_PRECISION)
        strata = []
        for flag, group in groups.items():
            size, keys = len(group), group.key.nunique()
            strata.append(Stratum(size, keys, keys * drawn[flag], abs(flag - wrong / size)))
        return correction.expected_width(strata, int(rows.exact.sum()), seed)

    conditions = list(table.groupby("condition", sort=False))
    return [
        {"labels": labels, "width": {name: width(rows, labels) for name, rows in conditions}}
        for labels in dict.fromkeys(min(budget, len(distinct)) for budget in BUDGETS)
        if labels
    ]
