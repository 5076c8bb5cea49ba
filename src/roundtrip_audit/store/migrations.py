"""The numbered migrations that bring what an earlier release wrote to today's form.

Three releases wrote version 1, each with more fields than the last. So a first migration fills in
whatever is lacking.
"""

from collections.abc import Callable, Iterable
from dataclasses import MISSING, fields

from roundtrip_audit.records import FABRICATIONS, Json, Pair

PAIR_DEFAULTS = {each.name: each.default for each in fields(Pair) if each.default is not MISSING}


def version_of(kind: str) -> int:
    """The format version in which this release writes a kind of artifact."""
    return 1 + len(MIGRATIONS.get(kind, ()))


def upgraded(content: Json) -> Json:
    """The parsed artifact, changed in place to today's version."""
    for migrate in MIGRATIONS.get(content["format"], ())[content["version"] - 1 :]:
        migrate(content)
    return content


def _fill(entries: Iterable[Json], **defaults: object) -> None:
    for entry in entries:
        entry |= {key: value for key, value in defaults.items() if key not in entry}


def _meta(meta: Json) -> None:
    _fill([meta], notices=[])
    _fill([meta["codec"]], unit="tokens")


def _pairs(content: Json) -> None:
    for row in content["rows"]:
        _name_noise(row)
        row.setdefault("predates_causes", "cause" not in row)
    _fill(content["rows"], **PAIR_DEFAULTS)


def _name_noise(condition: Json) -> None:
    """Add the `transform` name to a condition from when noise was the only transform."""
    noise = condition.get("noise")
    condition.setdefault("transform", f"noise{noise:g}" if noise else None)


def notes_by_pair(answers: Iterable[Json]) -> dict[str, dict[str, str]]:
    """People's notes, by content key and then by person."""
    notes: dict[str, dict[str, str]] = {}
    for row in answers:
        if row["note"]:
            notes.setdefault(row["key"], {})[row["person"]] = row["note"]
    return notes


def _hand_labels(content: Json) -> None:
    _fill([content], rulings={}, notices=[], older_than_judge=[], is_first_judge=True)
    _fill([content], before_first_judge=False)
    _fill(content["people"], unsure=0, unsure_keys=[])
    _fill(content["rows"], subcategory=None, note=None, definitions=None)
    _fill([content], notes=notes_by_pair(content["rows"]))


def _recommendation(content: Json) -> None:
    """Add `labels` and `system` to old rows, which named a system only in their condition."""
    systems = content["settings"].setdefault("systems", {})
    for row in content["rows"]:
        names = row["condition"], row["condition"].rpartition("/")[0]
        _fill([row], labels="judge", system=next((n for n in names if n in systems), None))


def _results(content: Json) -> None:
    """Add empty sections to old results. Only a new analysis can supply their figures."""
    _meta(content["run"])
    _fill([content["totals"]], taught=0)
    if content["totals"]["without_tokens"] == content["totals"]["pairs"]:
        content["run"]["codec"]["unit"] = "words"
    _fill([content], documents={"count": None, "reason": "an earlier version recorded none"})
    _fill([content["run"]], strata_judges=[])
    _fill([content], telling_examples=[], file_labels=None, computed_from=None)
    _fill([content["hand_labels"]], disputed=[], settled=[], forecast=[], unsure=0)
    _fill([content["hand_labels"]], older_than_judge=0, before_first_judge=False, unreached=0)
    _fill([content["hand_labels"]], undecided=0, clean_figure_needs=None, newer_misses=None)
    _fill(content["hand_labels"]["disputed"], remarks="", note="")
    _fill(content["hand_labels"]["people"], possibly_tuned=False, newer=None)
    _fill(filter(None, [content["file_labels"]]), possibly_tuned=False)
    for condition in content["conditions"].values():
        _name_noise(condition)
        _fill(
            [condition],
            system=None,
            corrected_findings=None,
            entity_or_number=None,
            by_substituted={},
            words=None,
            definitions={},
            by_column={},
            by_subcategory={label: {} for label in FABRICATIONS},
            causes={"reason": "an earlier version recorded none", "shares": {}, "fabrications": []},
        )
        _fill(filter(None, [condition["corrected_findings"]]), entity_or_number=None)
        for gate in (condition["corrected_findings"] or {}).get("cosine_thresholds", ()):
            unknown = dict.fromkeys(["value", "low", "high"]) | {"reason": "it was not computed"}
            _fill([gate], faithful_flagged=unknown)
        _fill([*condition["examples"], *content["telling_examples"]], substituted=None)


def _marks(content: Json) -> None:
    _fill([content], rulings={}, notes={}, by_column={}, substituted={}, definitions={})
    _fill([content], words={"lost": {}, "substitution": {}})
    _fill([content["words"]], unread=[])


def _corpus(content: Json) -> None:
    _fill([content], notices=[])
    _fill(content["rows"], document=None, own_columns=None)


def _past_verdicts(content: Json) -> None:
    """Turn version 1's labels, keyed KEY:REPEAT, into rows with no condition or id."""
    content["rows"] = [
        {"condition": None, "id": None, "key": name.partition(":")[0], "label": label}
        for name, label in content.pop("labels").items()
    ]


# Each kind's first migration takes version 1 to version 2, and so on.
MIGRATIONS: dict[str, list[Callable[[Json], None]]] = {
    "calibration-hand": [_hand_labels],
    "calibration-keys": [lambda content: _fill([content], notices=[], judges={}, extended=True)],
    "corpus": [_corpus],
    "judge-coefficients": [lambda content: None],  # version 2 has `taught_on`
    "labels": [lambda content: _fill(content["rows"], subcategory=None, answered_by=None)],
    "marks": [_marks],
    "meta": [_meta],
    "pairs": [_pairs],
    "past-verdicts": [_past_verdicts],
    "questions": [lambda content: _fill([content], notices=[])],
    "recommendation": [_recommendation],
    "results": [_results],
    "shard": [_pairs],
    "weights": [lambda content: _fill([content], device_trials={})],
}
