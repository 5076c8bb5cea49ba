"""Applying a gate, or a run's saved recommendation, to a user's file."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from roundtrip_audit.config.gates import (
    ANSWERS,
    BLEND,
    BLENDS,
    CODEC_SETTINGS,
    GATES,
    ROUND_TRIPS,
    SOURCE,
    VECTOR,
    entry_of,
    full_name,
)
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.systems import laid_over, slug
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates import open_gate
from roundtrip_audit.gates.from_vectors import measured_cases, read_outputs
from roundtrip_audit.gates.measures import MEASURES
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.scores import Scored, joined_features
from roundtrip_audit.judges.languages import language_of, with_languages
from roundtrip_audit.plugins.parts import is_own, short_name, shown_name
from roundtrip_audit.readers.pairs import read_unlabelled_pairs
from roundtrip_audit.readers.questions import read_questions
from roundtrip_audit.readers.rows import MissingColumns
from roundtrip_audit.readers.schema import validate
from roundtrip_audit.readers.vector_batches import SUFFIXES
from roundtrip_audit.records import Json
from roundtrip_audit.stats.blending import apply_blend
from roundtrip_audit.stats.recommendation import deciding
from roundtrip_audit.store.artifacts import read_artifact

# A saved threshold holds only for gates that score as they did, so these travel with it. `llm` does
# not, since a file from someone else must not decide where a key is sent.
GATE_SETTINGS = {*CODEC_SETTINGS, "systems", "detectors", "verifier"}
LOCAL_SETTINGS = [
    ("sonar", "weights"),
    ("sonar", "decoder"),
    ("sonar", "batch_size"),
    ("verifier", "adapter"),
]

Cases = tuple[str, list[str], list[Case]]  # with their kind and their ids

log = logging.getLogger(__name__)


def check_file(
    source: str, gate: str, config: Config, condition: str | None, vectors: Any = None
) -> list[Json]:
    """Score each row of a user's file, giving its `id` and `score`, and `reason` or `flagged`.

    On the vector track, `vectors` are those of the file's outputs, or the file itself has vectors.
    """
    tracks = {name: track for track, name in BLENDS.items()}
    if gate in tracks or gate.endswith(".json"):
        saved = config.layout.recommended(tracks[gate]) if gate in tracks else Path(gate)
        return _apply_saved(source, vectors, saved.expanduser(), config, condition, gate in tracks)
    strategy = config.decoding.strategies[0]
    kind, ids, cases = _cases_for([gate], source, vectors, config, strategy)
    scores = open_gate(gate, config, kind).score(cases)
    return [
        {"id": name, "score": score.score, "reason": score.reason} | _decoded(source, case)
        for name, case, score in zip(ids, cases, scores, strict=True)
    ]


def _cases_for(gates: list[str], source: str, vectors: Any, config: Config, strategy: str) -> Cases:
    """Read a file's cases for these gates. Gates of the vector track need no originals."""
    sighted = [name for name in gates if entry_of(name).track != VECTOR]
    if (is_vectors := source.endswith(SUFFIXES)) or vectors is not None:
        if sighted:
            raise AuditError(f"The {shown_name(sighted[0])} gate needs originals, and no vectors")
        if is_vectors and vectors is not None:
            raise AuditError("Give the vectors once: as the file, or beside a table of outputs")
        given, outputs = (source, None) if is_vectors else (vectors, read_outputs(source, config))
        cases = list(measured_cases(given, outputs, config, strategy))
        return ROUND_TRIPS, [case.pair.id for case in cases if case.pair], cases
    try:
        return _read_cases(source, config)
    except MissingColumns as error:
        if sighted:
            raise
        try:
            outputs = read_outputs(source, config)
        except MissingColumns:
            raise error from None
    for name in gates:
        if name not in MEASURES or all(vars(p)[MEASURES[name].column] is None for p in outputs):
            raise AuditError(f"{source} has no originals, so give the {name} gate its `--vectors`")
    return ROUND_TRIPS, [pair.id for pair in outputs], list(map(Case.of, outputs))


def _decoded(source: str, case: Case) -> Json:
    return {"text": case.output} if source.endswith(SUFFIXES) else {}


def _read_cases(source: str, config: Config) -> Cases:
    """Read a file of answers or of pairs, trying answers first unless `columns` points to pairs."""
    lacks = {}
    pairs_first = config.question_columns.keys() < config.pair_columns.keys()
    for kind in (ROUND_TRIPS, ANSWERS) if pairs_first else (ANSWERS, ROUND_TRIPS):
        try:
            if kind == ANSWERS:
                questions = read_questions(source, config.columns)
                return kind, [row.id for row in questions], list(map(Case.of_answer, questions))
            pairs = with_languages(read_unlabelled_pairs(source, config.columns), config.language)
            cases = [replace(Case.of(p), language=language_of(p, config.language)) for p in pairs]
            return kind, [pair.id for pair in pairs], cases
        except MissingColumns as error:
            lacks[kind] = error
    raise min(lacks[ROUND_TRIPS], lacks[ANSWERS], key=lambda error: error.lacking)


def _apply_saved(
    source: str, vectors: Any, path: Path, config: Config, condition: str | None, whole_blend: bool
) -> list[Json]:
    saved = read_artifact(path, "recommendation")
    chosen = _for_condition(saved["rows"], condition, path)
    study = saved["settings"]
    system = study["systems"][chosen["system"]] if chosen["system"] else {}
    if whole_blend:
        if not chosen["whole_blend"]:
            raise AuditError(f"{path} holds no blend; run a labelled study with `gates: [blend]`")
        chosen = chosen | {"gate": BLEND, "blend": chosen["whole_blend"], "threshold": None}
    if not chosen["gate"]:
        raise AuditError(f"{path} recommends no gate: {chosen['reason']}")
    names = list(chosen["blend"]["weights"]) if chosen["blend"] else [chosen["gate"]]
    identities = saved["identities"]
    named = {
        name: _as_the_user_names(name, identities.get(name, {}), config, path) for name in names
    }
    codec, user = system.get("codec", study["codec"]), config
    config = with_saved_settings(user, study, system, path)
    if chosen["system"] and "verifier" not in names:  # a system's folder has SONAR's checks
        config = config.model_copy(update={"out": config.layout.system(slug(chosen["system"]))})

    def need_codec() -> None:
        if is_own(codec) and shown_name(codec) != shown_name(user.codec):
            raise AuditError(
                f"{path} needs the study's own codec {shown_name(codec)}, and a saved file can't "
                "run code. If you trust that codec, name it as `codec` in your settings."
            )

    if vectors is not None or source.endswith(SUFFIXES):
        need_codec()
    strategies, way = config.decoding.strategies, chosen["condition"].rpartition("/")[2]
    strategy = next((name for name in strategies if way.startswith(name)), strategies[0])
    kind, ids, cases = _cases_for(names, source, vectors, config, strategy)
    if kind != ROUND_TRIPS:
        raise AuditError(f"{path} is for round trips, and {source} holds {kind}")
    measured = any(case.pair and case.pair.cosine is not None for case in cases)
    if "consistency" in names or ("cosine" in names and not measured):
        need_codec()
    gates = {name: _score(named[name], config, cases, identities[name]) for name in names}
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
    rows = zip(table.to_dict("records"), cases, strict=True)
    return [row | _decoded(source, case) for row, case in rows]


def _as_the_user_names(gate: str, identity: Json, config: Config, path: Path) -> str:
    """Find a saved gate in the user's settings, as a saved file may not choose what code runs."""
    if gate in GATES:
        return gate
    listed = list(filter(is_own, config.gates))
    if (name := full_name(short_name(gate), listed)) not in listed:
        raise AuditError(
            f"{path} uses the study's own gate {identity.get('own', gate)}, and a saved file can't "
            "run code. If you trust that gate, list it under `gates` in your settings."
        )
    return name


def with_saved_settings(config: Config, study: Json, system: Json, path: Path) -> Config:
    """Merge the study's gate settings into the config, keeping the user's paths to moved files."""
    local, saved = config.model_dump(mode="json"), laid_over(study, system)
    taken: Json = {key: saved.get(key, local[key]) for key in GATE_SETTINGS}
    taken |= {"out": path.parent, "systems": {}}
    if is_own(taken["codec"]):
        taken["codec"] = config.codec
    taken["decoding"]["noise"] = []
    for block, key in LOCAL_SETTINGS:
        moved = local[block][key] not in (None, study[block].get(key))
        taken[block][key] = local[block][key] if moved else taken[block].get(key)
    return validate(Config, local | taken, str(path))


def _for_condition(rows: Sequence[Json], condition: str | None, path: Path) -> Json:
    by_name = {row["condition"]: row for row in rows}
    if condition is None and len(rows) > 1:
        log.info("Using the gate for %s; `condition` picks another", rows[0]["condition"])
    if condition is not None and condition not in by_name:
        raise AuditError(f"{path} has no condition {condition!r}, only {', '.join(by_name)}")
    return rows[0] if condition is None else by_name[condition]


def _score(name: str, config: Config, cases: Sequence[Case], identity: Json) -> Scored:
    gate = open_gate(name, config, ROUND_TRIPS)
    rows = [{"row": row, **vars(score)} for row, score in enumerate(gate.score(cases))]
    if identity != gate.identity:
        raise AuditError(
            f"The threshold doesn't hold for this {shown_name(name)} gate, which has "
            f"{gate.identity} where the study's had {identity}. Use the study's columns and "
            "settings, or run the study again."
        )
    return Scored.of(name, rows, pd.RangeIndex(len(cases)), signals=[], identity=identity, cost={})
