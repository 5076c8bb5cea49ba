"""Running the scaffoldings, and judging what they return."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import pandas as pd

from roundtrip_audit.config.gates import ROUND_TRIPS
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.measured import MEASURES
from roundtrip_audit.gates.protocol import Case, Score
from roundtrip_audit.gates.scores import stored_scores
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.languages import language_of
from roundtrip_audit.mitigation import scaffoldings
from roundtrip_audit.mitigation.scaffoldings import Choice
from roundtrip_audit.plugins.parts import shown_name
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Json, Pair, Verdict
from roundtrip_audit.stats.outcomes import compare_scaffoldings
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.words import claims

SAFE = "safe decoder"


class Decodes(NamedTuple):
    """One condition's decodes. Each list has two items: the study's seed, and a second seed."""

    condition: str
    vectors: Vectors
    candidates: list[list[tuple[Pair, ...]]]  # each sentence's, the bare one first
    safe: list[list[Choice]] | None  # None for a codec that decodes no vectors


def write_results(config: Config, conditions: Sequence[Decodes]) -> Json:
    layout, settings = config.layout, config.mitigations
    judge_model = read_artifact(layout.labels, "labels")["judge"]["model"]
    choices: list[tuple[Json, Choice, Choice]] = []
    for decodes in conditions:
        scores, gate_signals = _scores(decodes, config, judge_model)
        for name, runs in _choices(decodes, scores, config).items():
            about = {"condition": decodes.condition, "scaffolding": name}
            choices += [(about, one, two) for one, two in zip(*runs, strict=True)]
    returned = [choice.pair for _, choice, _ in choices if choice.pair]
    verdicts, judge = label_pairs(
        returned,
        config.judge,
        config.cache_path,
        config.device,
        watch=config.watch,
        language=config.assumed_language,
    )
    labels = dict(zip(returned, verdicts, strict=True))
    rows = [
        about | _row(one, two, labels[one.pair] if one.pair else None, config)
        for about, one, two in choices
    ]
    signals = {"grounding": ["word overlap"], "verification": gate_signals}
    signals[SAFE] = [MEASURES["cosine"].signal]
    tables = {}
    for condition, part in pd.DataFrame(rows).groupby("condition", sort=False):
        tables[condition] = compare_scaffoldings(part)
        for name, way in tables[condition].items():
            way["shares_signal_with_judge"] = bool({*signals.get(name, ())} & {*judge["signals"]})
    results = {
        "codec": read_artifact(layout.meta, "meta")["codec"],
        "judge": judge,
        "strategy": conditions[0].candidates[0][0][0].strategy,
        "settings": settings.model_dump() | {"gate": shown_name(settings.gate)},
        "scaffoldings": tables[conditions[0].condition],
        "conditions": tables,
    }
    write_artifact(layout.mitigations, "mitigations", rows, **results)
    return results


def _choices(
    decodes: Decodes, scores: dict[Pair, Score], config: Config
) -> dict[str, list[list[Choice]]]:
    """The choices under both seeds, of each scaffolding that this codec allows."""

    def by(way: Callable[..., Choice], *settings: object) -> list[list[Choice]]:
        return [[way(sentence, *settings) for sentence in run] for run in decodes.candidates]

    first, *further = decodes.candidates[0][0]
    found = {"bare": by(scaffoldings.bare)}
    if decodes.safe:
        found[SAFE] = decodes.safe
    if further:
        found["grounding"] = by(scaffoldings.grounding)
    if first.mean_log_probability is not None:
        found["abstention"] = by(scaffoldings.abstention, config.mitigations.least_confidence)
    found["verification"] = by(scaffoldings.verification, scores, config.mitigations.most_suspicion)
    return found


def _scores(decodes: Decodes, config: Config, judge: str) -> tuple[dict[Pair, Score], list[str]]:
    """Every pair's score, and the gate's signals. A model reads a repeated text only once."""
    name = config.mitigations.gate

    def vet(signals: Sequence[str]) -> None:
        if set(signals) & {judge, *judge.split(" and ")}:
            raise AuditError(
                f"The {shown_name(name)} gate uses the judge's own model, so it would "
                "pass whatever the judge does. Choose another `mitigations.gate`."
            )

    vectors = {
        pair: vector
        for run in decodes.candidates
        for draws, vector in zip(run, decodes.vectors, strict=True)
        for pair in draws
    }
    keys = {pair: pair if name in MEASURES else pair.key for pair in vectors}
    cases = {key: Case.of(pair, vectors[pair]) for pair, key in keys.items()}
    stored = stored_scores(name, config, ROUND_TRIPS, list(cases.values()), vet=vet)
    rows = dict(zip(cases, stored["rows"], strict=True))
    return {pair: Score(**rows[key]) for pair, key in keys.items()}, stored["signals"]


def _row(choice: Choice, again: Choice, verdict: Verdict | None, config: Config) -> Json:
    source, label = choice.decoded[0], verdict and verdict.label
    text, other = (run.pair and run.pair.reconstruction for run in (choice, again))
    alignment = Alignment(source.original, text or "", language_of(source))
    widths = {"beam": config.decoding.beam_size}
    written = sum((p.output_tokens or 0) * widths.get(p.strategy, 1) for p in choice.decoded)
    return {
        "request": source.sentence,
        "source": source.original,
        "document": source.document,
        "output": text,
        "label": label,
        "withheld": text is None,
        "judged": not choice.failed if text is None else label is not None,
        "hit": label == FAITHFUL,
        "fabricated": label in FABRICATIONS,
        "claims": len(claims(alignment.target)),
        "unsupported": len(claims(alignment.gained)),
        "tokens": written + choice.further_tokens,
        "calls": len(choice.decoded) + choice.further_calls,
        "changed": text != other,
    }
