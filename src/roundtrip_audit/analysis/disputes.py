"""The pairs on which people differ or are unsure, as rows of disputed.csv."""

import pandas as pd

from roundtrip_audit.analysis.people import People
from roundtrip_audit.checking.hand_labels import ADJUDICATION, KEY_PREFIX
from roundtrip_audit.records import UNSURE, Json


def disputes(people: People, distinct: pd.DataFrame) -> tuple[list[Json], list[Json]]:
    """The pairs that await a ruling, and those that have one. `distinct` is indexed by key."""

    def row(key: str) -> Json:
        notes = dict(people.hand["notes"].get(key, {}))
        ruling_note = notes.pop(ADJUDICATION, "")
        return {
            **distinct.loc[key, ["original", "reconstruction"]],
            "label": people.rulings.get(key, ""),
            "votes": _by_person(people.votes.get(key, {})),
            "key": KEY_PREFIX + key,
            # Headed `notes`, it would be read back as the adjudicator's.
            "remarks": _by_person(notes),
            "note": ruling_note,
        }

    awaiting = [
        row(key)
        for key, votes in people.votes.items()
        if key not in people.rulings and (len({*votes.values()}) > 1 or UNSURE in votes.values())
    ]
    return awaiting, list(map(row, people.rulings))


def _by_person(said: dict[str, str]) -> str:
    return "; ".join(map(": ".join, said.items()))
