"""Gates' scores: recorded with what they cost, and read back as columns for the statistics."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates import open_gate
from roundtrip_audit.gates.measures import MEASURES
from roundtrip_audit.gates.protocol import Case, Score
from roundtrip_audit.records import Json
from roundtrip_audit.store.artifacts import read_artifact, write_artifact


@dataclass(frozen=True)
class Scored:
    scores: pd.Series
    features: pd.DataFrame
    signals: list[str]
    identity: Json
    cost: Json

    @classmethod
    def of(cls, name: str, rows: Sequence[Json], index: pd.Index, **about: Any) -> "Scored":
        """Make one gate's columns from `Score`s as dicts, each with its `row` in the index."""
        scores = pd.Series({row["row"]: row["score"] for row in rows}, dtype=float).reindex(index)
        given = {row["row"]: row["features"] for row in rows if row["features"]}
        features = pd.DataFrame.from_dict(given, "index").reindex(index)
        return cls(scores, features if given else _one_feature(name, scores), **about)


def measured_gates(table: pd.DataFrame) -> dict[str, Scored]:
    scores = {name: m.suspicion(table[m.column].astype(float)) for name, m in MEASURES.items()}
    return {
        name: Scored(column, _one_feature(name, column), [MEASURES[name].signal], {}, {})
        for name, column in scores.items()
    }


def read_scored(name: str, path: Path, index: pd.Index) -> Scored:
    stored = read_artifact(path, "scores")
    about = {key: stored[key] for key in ("signals", "identity", "cost")}
    return Scored.of(name, stored["rows"], index, **about)


def joined_features(gates: Mapping[str, Scored], names: Iterable[str]) -> pd.DataFrame:
    return pd.concat({name: gates[name].features for name in names}, axis="columns")


def _one_feature(name: str, scores: pd.Series) -> pd.DataFrame:
    if name in MEASURES:  # these crowd towards 0, where small differences matter most
        return np.log(scores.clip(lower=0) + 0.01).to_frame("log score")
    return scores.to_frame("score")


def write_scores(
    name: str, config: Config, kind: str, cases: Mapping[int, Case], path: Path
) -> None:
    """Score the cases, which are keyed by their row in their file, and store the scores."""
    gate = open_gate(name, config, kind)
    start = time.perf_counter()
    scores = gate.score(list(cases.values())) if cases else []
    cost = _cost(scores, time.perf_counter() - start)
    scores = [Score(None, score.reason) if score.seen else score for score in scores]
    rows = ({"row": row, **vars(score)} for row, score in zip(cases, scores, strict=True))
    write_artifact(path, "scores", rows, signals=gate.signals, identity=gate.identity, cost=cost)


def _cost(scores: list[Score], seconds: float) -> Json:
    """Give the mean cost of a case. An LLM's time is left out, as a cached reply takes none."""
    if calls := [score.calls for score in scores if score.calls]:
        tokens = [score.tokens for score in scores if score.tokens is not None]
        return {"calls": fmean(calls), "tokens": fmean(tokens) if tokens else None}
    return {"seconds": seconds / len(scores)} if scores else {}
