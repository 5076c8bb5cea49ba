"""Running the scaffoldings, and judging what they return."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from roundtrip_audit.config.gates import ROUND_TRIPS
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.measured import MEASURES
from roundtrip_audit.gates.protocol import Case, Score
from roundtrip_audit.gates.scores import kept_scores
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.languages import language_of
from roundtrip_audit.mitigation import scaffoldings
from roundtrip_audit.mitigation.scaffoldings import Outcome
from roundtrip_audit.plugins.parts import shown_name
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Json, Pair, Verdict
from roundtrip_audit.stats.outcomes import compare_scaffoldings
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.words import claims

SAFE = "safe decoder"
Vet = Callable[[Sequence[str]], None]


class Trial(NamedTuple):
    """One condition's decodes. Each list has two items: the study's seed, and a second seed."""

    condition: str
    vectors: Vectors
    candidates: list[list[tuple[Pair, ...]]]  # each sentence's, the bare one first
    safe: list[list[Outcome]] | None  # None for a codec that decodes no vectors


def write_results(config: Config, trials: Sequence[Trial]) -> Json:
    layout, settings = config.layout, config.mitigations
    judge = read_artifact(layout.labels, "labels")["judge"]

    def vet(signals: Sequence[str]) -> None:
        if set(signals) & {judge["model"], *judge["model"].split(" and ")}:
            raise AuditError(
                f"The {shown_name(settings.gate)} gate uses the judge's own model, so it would "
                "pass whatever the judge does. Choose another `mitigations.gate`."
            )

    outcomes: list[tuple[Json, Outcome, Outcome]] = []
    for trial in trials:
        ways, relied_on = _outcomes(trial, config, vet)
        for name, runs in ways.items():
            about = {"condition": trial.condition, "scaffolding": name}
            outcomes += [(about, one, two) for one, two in zip(*runs, strict=True)]
    returned = [outcome.pair for _, outcome, _ in outcomes if outcome.pair]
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
        for about, one, two in outcomes
    ]
    signals = {"grounding": ["word overlap"], "verification": relied_on}
    signals[SAFE] = [MEASURES["cosine"].signal]
    conditions = pd.DataFrame(rows).groupby("condition", sort=False)
    tables = {name: compare_scaffoldings(part) for name, part in conditions}
    for name, entry in (each for table in tables.values() for each in table.items()):
        entry["shares_signal_with_judge"] = bool({*signals.get(name, ())} & {*judge["signals"]})
    results = {
        "codec": read_artifact(layout.meta, "meta")["codec"],
        "judge": judge,
        "strategy": trials[0].candidates[0][0][0].strategy,
        "settings": settings.model_dump() | {"gate": shown_name(settings.gate)},
        "scaffoldings": tables[trials[0].condition],
        "conditions": tables,
    }
    write_artifact(layout.mitigations, "mitigations", rows, **results)
    return results


def _outcomes(
    trial: Trial, config: Config, vet: Vet
) -> tuple[dict[str, list[list[Outcome]]], list[str]]:
    """Each scaffolding's outcomes under both seeds, and the gate's signals."""
    settings, (scores, signals) = config.mitigations, _scores(trial, config, vet)
    ways: dict[str, Callable[[Sequence[Pair]], Outcome]] = {
        "bare": scaffoldings.bare,
        "grounding": scaffoldings.grounding,
        "abstention": partial(scaffoldings.abstention, least_confidence=settings.least_confidence),
        "verification": partial(
            scaffoldings.verification, scores=scores, most_suspicion=settings.most_suspicion
        ),
    }
    bare, *further = trial.candidates[0][0]
    if bare.mean_log_probability is None:
        del ways["abstention"]
    if not further:
        del ways["grounding"]
    found = {name: [list(map(way, run)) for run in trial.candidates] for name, way in ways.items()}
    return {"bare": found["bare"]} | ({SAFE: trial.safe} if trial.safe else {}) | found, signals


def _scores(trial: Trial, config: Config, vet: Vet) -> tuple[dict[Pair, Score], list[str]]:
    """Every pair's score, and the gate's signals. A model reads a repeated text only once."""
    pairs = {
        pair: vector
        for run in trial.candidates
        for draws, vector in zip(run, trial.vectors, strict=True)
        for pair in draws
    }
    name, by_text = config.mitigations.gate, {pair.key: pair for pair in pairs}
    stand_in = {pair: pair if name in MEASURES else by_text[pair.key] for pair in pairs}
    distinct = list(dict.fromkeys(stand_in.values()))
    cases = [Case.of(pair, pairs[pair]) for pair in distinct]
    stored = kept_scores(name, config, ROUND_TRIPS, cases, vet=vet)
    scores = {pair: Score(**row) for pair, row in zip(distinct, stored["rows"], strict=True)}
    return {pair: scores[other] for pair, other in stand_in.items()}, stored["signals"]


def _row(outcome: Outcome, again: Outcome, verdict: Verdict | None, config: Config) -> Json:
    source, label = outcome.decoded[0], verdict and verdict.label
    text, other = (run.pair and run.pair.reconstruction for run in (outcome, again))
    alignment = Alignment(source.original, text or "", language_of(source))
    widths = {"beam": config.decoding.beam_size}
    written = sum((p.output_tokens or 0) * widths.get(p.strategy, 1) for p in outcome.decoded)
    return {
        "request": source.sentence,
        "source": source.original,
        "document": source.document,
        "output": text,
        "label": label,
        "withheld": text is None,
        "judged": not outcome.failed if text is None else label is not None,
        "hit": label == FAITHFUL,
        "fabricated": label in FABRICATIONS,
        "claims": len(claims(alignment.target)),
        "unsupported": len(claims(alignment.gained)),
        "tokens": written + outcome.further_tokens,
        "calls": len(outcome.decoded) + outcome.further_calls,
        "changed": text != other,
    }
