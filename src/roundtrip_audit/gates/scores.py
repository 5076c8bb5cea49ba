"""Gates' scores: stored under all that decides them, and read back as columns."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from roundtrip_audit.codecs import codec_fingerprint, for_draw
from roundtrip_audit.config.gates import ANSWERS, usable_gate
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates import open_gate, stated_language
from roundtrip_audit.gates.measured import MEASURES
from roundtrip_audit.gates.protocol import Case, Score
from roundtrip_audit.gates.verifier import PURPOSE, adapter_folder
from roundtrip_audit.models.tuning.adapters import read_adapter
from roundtrip_audit.plugins.watch import declared_version
from roundtrip_audit.records import Json
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.store.hashing import file_sha256, model_fingerprint
from roundtrip_audit.store.kept import kept_or_made

ABOUT = ("signals", "identity", "cost")
STORED = "scores.json"


@dataclass(frozen=True)
class Scored:
    scores: pd.Series
    features: pd.DataFrame
    signals: list[str] = field(default_factory=list)
    identity: Json = field(default_factory=dict)
    cost: Json = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, rows: Sequence[Json], index: pd.Index, **about: Any) -> "Scored":
        """Build one gate's columns from `Score`s as dicts, each with its `row` in the index."""
        scores = pd.Series({row["row"]: row["score"] for row in rows}, dtype=float).reindex(index)
        given = {row["row"]: row["features"] for row in rows if row["features"]}
        features = pd.DataFrame.from_dict(given, "index").reindex(index)
        return cls(scores, features if given else _one_feature(name, scores), **about)


def measured_gates(table: pd.DataFrame) -> dict[str, Scored]:
    scores = {name: m.suspicion(table[m.column].astype(float)) for name, m in MEASURES.items()}
    return {
        name: Scored(column, _one_feature(name, column), [MEASURES[name].signal])
        for name, column in scores.items()
    }


def read_scored(name: str, path: Path, index: pd.Index) -> Scored:
    stored = read_artifact(path, "scores")
    return Scored.of(name, stored["rows"], index, **{key: stored[key] for key in ABOUT})


def joined_features(gates: Mapping[str, Scored], names: Iterable[str]) -> pd.DataFrame:
    return pd.concat({name: gates[name].features for name in names}, axis="columns")


def _one_feature(name: str, scores: pd.Series) -> pd.DataFrame:
    if name in MEASURES:  # these crowd towards 0, where small differences matter most
        return np.log(scores.clip(lower=0) + 0.01).to_frame("log score")
    return scores.to_frame("score")


def write_scores(path: Path, places: Iterable[int], stored: Json) -> None:
    """Write what `stored_scores` gave, with each case's place in its file."""
    rows = (
        {"row": row} | score | ({"score": None, "features": {}} if score["seen"] else {})
        for row, score in zip(places, stored["rows"], strict=True)
    )
    write_artifact(path, "scores", rows, **{key: stored[key] for key in ABOUT})


def stored_scores(
    name: str,
    config: Config,
    kind: str,
    cases: Sequence[Case],
    with_vectors: Callable[[], list[Case]] | None = None,
    vet: Callable[[Sequence[str]], None] = lambda signals: None,
) -> Json:
    """Score the cases, or load their stored scores: a row for each, and the ABOUT fields.

    `with_vectors` gives the same cases with the vectors that were decoded, which may be costly.
    `vet` may refuse the gate for its signals, before any score is paid for.
    """

    def work(folder: Path) -> None:
        gate, whole = open_gate(name, config, kind), with_vectors() if with_vectors else cases
        vet(gate.signals)
        start = time.perf_counter()
        scores = gate.score(whole) if whole else []
        about = {"signals": gate.signals, "identity": gate.identity}
        cost = _cost(scores, time.perf_counter() - start)
        write_artifact(folder / STORED, "scores", scores, **about, cost=cost)

    with kept_or_made(partial(scores_entry, name, config, kind, cases), work) as folder:
        stored = dict(read_artifact(folder / STORED, "scores"))
    vet(stored["signals"])
    return stored


def scores_entry(name: str, config: Config, kind: str, cases: Sequence[Case]) -> Path | None:
    if (gate := gate_fingerprint(name, config, kind)) is None:
        return None
    texts = [(c.source, c.output, c.question, stated_language(c, config)) for c in cases]
    if "codec" in gate:  # it decodes the study's vectors again
        if (transforms := codec_fingerprint(config)) is None:
            return None
        gate["vectors"] = file_sha256(config.layout.vectors), transforms
    return config.layout.entry("scores", gate, texts)


def gate_fingerprint(name: str, config: Config, kind: str) -> Json | None:
    """The settings and versions that decide a gate's scores, or None if they aren't stored.

    Scores aren't stored if the gate is free, must rerun, or asks an LLM, which has its own cache.
    """
    entry, own = usable_gate(name, kind), declared_version([name], config.watch)
    found: Json = {
        key: model_fingerprint(value) if key.endswith("_model") else value
        for key, value in config.detectors.model_dump(include=set(entry.settings)).items()
    }
    if name == "verifier":
        base = read_adapter(folder := adapter_folder(config, kind), PURPOSE)["base"]
        found["adapter"] = [file_sha256(file) for file in sorted(folder.glob("adapter_*"))]
        found["base"] = model_fingerprint(base)
    elif name == "consistency" and kind == ANSWERS:
        found["answerer"] = answerer_fingerprint(config)
    elif name == "consistency":
        found["codec"] = codec_fingerprint(for_draw(config, "nucleus", 1))
    if entry.module in ("measured", "reasoning") or None in (own, *found.values()):
        return None
    return found | {"gate": own or name, "kind": kind, "version": entry.version}


def answerer_fingerprint(config: Config) -> str | None:
    """The local answering model's fingerprint, or None for an LLM, which has its own cache."""
    study = config.grounding
    return model_fingerprint(study.model) if study.answerer == "local" else None


def _cost(scores: list[Score], seconds: float) -> Json:
    """Give the mean cost of a case. An LLM's time is left out, as a cached reply takes none."""
    if calls := [score.calls for score in scores if score.calls]:
        tokens = [score.tokens for score in scores if score.tokens is not None]
        return {"calls": fmean(calls), "tokens": fmean(tokens) if tokens else None}
    return {"seconds": seconds / len(scores)} if scores else {}
