"""Whether a second run fabricates more than a first, by more than is allowed."""

from collections.abc import Mapping
from math import inf

from scipy.special import stdtrit

from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import Json
from roundtrip_audit.stats.design import ALPHA


def check_rise(conditions: Mapping[str, Json], same_judge: bool, allowed_rise: float) -> Json:
    """Test each condition's rise in the share flagged, and in the corrected rate if it has one.

    `allowed_rise`, and `at_least` in each rise that is `worse`, are in percentage points.
    """
    if not 0 <= allowed_rise < 100:
        raise AuditError(f"The allowed rise is {allowed_rise:g}; give points from 0 to under 100")
    tested = []
    for name, found in conditions.items():
        if not found["sentences"]:
            raise AuditError(f"No pair of {name} has a label in both runs, so it can't be checked")
        if not same_judge and not found["corrected"]:
            raise AuditError(
                "The runs differ in their judge, its settings or its rubric, so a change in the "
                "share flagged may be the judge's. Judge both alike, or label both samples by hand"
            )
        flagged = found["at_best" if found["difference"]["value"] is None else "difference"]
        rises = {"flagged": same_judge and flagged, "corrected": found["corrected"]}
        tested += [(name, rate, rise) for rate, rise in rises.items() if rise]
    worse = [
        {"condition": name, "rate": rate, "at_least": least}
        for name, rate, rise in tested
        if (least := 100 * _least(rise, len(tested))) > allowed_rise
    ]
    for name, found in conditions.items() if same_judge and not worse else ():
        if 100 * _least(found["at_worst"], len(tested)) > allowed_rise:
            raise AuditError(
                f"In {name}, {found['unjudged']:,} pairs have no label in one of the runs, or are "
                "missing from the second. They could hide a larger rise than is allowed, so "
                "judge or label them and compare again"
            )
    return {"allowed_rise": allowed_rise, "tests": len(tested), "worse": worse}


def _least(rise: Json, tests: int) -> float:
    """The lower limit by Bonferroni's rule, so that many tests raise no more alarms than one."""
    joint, single = stdtrit(rise.get("freedom", inf), [ALPHA / 2 / tests, ALPHA / 2])
    return float(rise["value"] - joint / single * (rise["value"] - rise["low"]))
