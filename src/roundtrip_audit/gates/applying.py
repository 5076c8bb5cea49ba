"""Applying a gate, or a study's saved recommendation, to a user's file."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from roundtrip_audit.config.gates import BLEND, BLENDS, GATES, ROUND_TRIPS, SOURCE
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.systems import slug
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates import open_gate
from roundtrip_audit.gates.cases import read_cases
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.saved_study import (
    as_the_user_names,
    known_condition,
    with_saved_settings,
)
from roundtrip_audit.gates.scores import Scored, joined_features
from roundtrip_audit.plugins.parts import is_own, shown_name
from roundtrip_audit.readers.vectors import SUFFIXES
from roundtrip_audit.records import Json
from roundtrip_audit.stats.blending import apply_blend
from roundtrip_audit.stats.recommendation import deciding
from roundtrip_audit.store.artifacts import read_artifact

TRACK_OF_BLEND = {name: track for track, name in BLENDS.items()}

log = logging.getLogger(__name__)


def check_file(
    source: str, gate: str, config: Config, condition: str | None, vectors: Any = None
) -> list[Json]:
    """Score each row of a user's file, giving its `id` and `score`, and `reason` or `flagged`.

    On the vector track, `vectors` are those of the file's outputs, or the file itself has vectors.
    """
    if gate in TRACK_OF_BLEND or gate.endswith(".json"):
        cases, rows = _apply_saved(source, gate, config, condition, vectors)
    else:
        strategy = config.decoding.strategies[0]
        kind, ids, cases = read_cases([gate], source, vectors, config, strategy)
        scores = zip(ids, open_gate(gate, config, kind).score(cases), strict=True)
        rows = [{"id": name, "score": each.score, "reason": each.reason} for name, each in scores]
    if source.endswith(SUFFIXES):
        return [row | {"text": case.output} for row, case in zip(rows, cases, strict=True)]
    return rows


def _apply_saved(
    source: str, gate: str, user: Config, condition: str | None, vectors: Any
) -> tuple[list[Case], list[Json]]:
    """The file's cases, and their rows under a recommendation's file or under a study's blend."""
    track = TRACK_OF_BLEND.get(gate)
    path = (user.layout.recommended(track) if track else Path(gate)).expanduser()
    saved = read_artifact(path, "recommendation")
    chosen = _recommended(saved["rows"], condition, path, whole_blend=bool(track))
    names = list(chosen["blend"]["weights"]) if chosen["blend"] else [chosen["gate"]]
    identities, study = saved["identities"], saved["settings"]
    own = {
        name: as_the_user_names("gate", name, user.gates, path, identities.get(name, {}).get("own"))
        for name in names
        if name not in GATES
    }
    system = study["systems"][chosen["system"]] if chosen["system"] else {}
    config = with_saved_settings(user, study, system, path)
    if chosen["system"] and "verifier" not in names:  # a system's folder has SONAR's checks
        config = config.model_copy(update={"out": config.layout.system(slug(chosen["system"]))})

    def need_codec() -> None:
        """Nothing later tells two codecs of one name apart, so their files' names must match."""
        if is_own(codec := system.get("codec", study["codec"])):
            is_same = shown_name(user.codec) == shown_name(codec)
            as_the_user_names("codec", codec, [user.codec] if is_same else [], path)

    if vectors is not None or source.endswith(SUFFIXES):
        need_codec()
    strategies, way = config.decoding.strategies, chosen["condition"].rpartition("/")[2]
    strategy = next((name for name in strategies if way.startswith(name)), strategies[0])
    kind, ids, cases = read_cases(names, source, vectors, config, strategy)
    if kind != ROUND_TRIPS:
        raise AuditError(f"{path} is for round trips, and {source} holds {kind}")
    measured = any(case.pair and case.pair.cosine is not None for case in cases)
    if "consistency" in names or ("cosine" in names and not measured):
        need_codec()

    gates = {name: _score(own.get(name, name), config, cases, identities[name]) for name in names}
    if chosen["blend"]:
        scores = apply_blend(chosen["blend"], joined_features(gates, names))
    else:
        scores = gates[names[0]].scores
    table = pd.DataFrame({"id": ids, "score": scores.astype(object).where(scores.notna(), None)})
    if chosen["threshold"] is not None:
        if chosen["labels"] == "judge":
            log.info("This threshold was set on a judge's flags, and not on people's labels")
        copies = pd.Series([case.source == case.output for case in cases])
        passes = copies & (saved["track"] == SOURCE)
        table["flagged"] = deciding(scores, passes) >= chosen["threshold"]
    return cases, table.to_dict("records")


def _recommended(rows: list[Json], condition: str | None, path: Path, whole_blend: bool) -> Json:
    """A condition's saved gate and threshold, or else its blend of all gates, which has none."""
    by_name = {row["condition"]: row for row in rows}
    if condition is None and len(rows) > 1:
        log.info("Using the gate for %s; `condition` picks another", rows[0]["condition"])
    row = rows[0] if condition is None else by_name[known_condition(condition, by_name, path)]
    if whole_blend:
        if not row["whole_blend"]:
            raise AuditError(f"{path} holds no blend; run a labelled study with `gates: [blend]`")
        return row | {"gate": BLEND, "blend": row["whole_blend"], "threshold": None}
    if not row["gate"]:
        raise AuditError(f"{path} recommends no gate: {row['reason']}")
    return row


def _score(name: str, config: Config, cases: Sequence[Case], identity: Json) -> Scored:
    gate = open_gate(name, config, ROUND_TRIPS)
    rows = [{"row": row, **vars(score)} for row, score in enumerate(gate.score(cases))]
    if identity != gate.identity:
        raise AuditError(
            f"The threshold doesn't hold for this {shown_name(name)} gate, which has "
            f"{gate.identity} where the study's had {identity}. Use the study's columns and "
            "settings, or run the study again."
        )
    return Scored.of(name, rows, pd.RangeIndex(len(cases)))
