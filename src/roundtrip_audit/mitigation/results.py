"""Running the four scaffoldings, and judging what they return."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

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
from roundtrip_audit.mitigation.draws import STUDY, candidate_draws
from roundtrip_audit.mitigation.scaffoldings import Outcome
from roundtrip_audit.plugins.parts import shown_name
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Json, Pair, Verdict
from roundtrip_audit.stats.outcomes import compare_scaffoldings
from roundtrip_audit.store.artifacts import read_artifact, read_pairs_artifact, write_artifact
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.words import claims


def write_results(config: Config) -> Json:
    layout, settings = config.layout, config.mitigations
    first, second = (_candidates(config, repeat) for repeat in (0, 1))
    judge = read_artifact(layout.labels, "labels")["judge"]

    def vet(signals: Sequence[str]) -> None:
        if set(signals) & {judge["model"], *judge["model"].split(" and ")}:
            raise AuditError(
                f"The {shown_name(settings.gate)} gate uses the judge's own model, so it would "
                "pass whatever the judge does. Choose another `mitigations.gate`."
            )

    candidates = [pair for draws in first + second for pair in draws]
    scores, relied_on = _scores(candidates, config, vet)
    ways: dict[str, Callable[[Sequence[Pair]], Outcome]] = {
        "bare": scaffoldings.bare,
        "grounding": scaffoldings.grounding,
        "abstention": partial(scaffoldings.abstention, least_confidence=settings.least_confidence),
        "verification": partial(
            scaffoldings.verification, scores=scores, most_suspicion=settings.most_suspicion
        ),
    }
    if first[0][0].mean_log_probability is None:
        del ways["abstention"]
    outcomes = [
        (name, way(one), way(two))
        for name, way in ways.items()
        for one, two in zip(first, second, strict=True)
    ]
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
        {"scaffolding": name} | _row(one, two, labels[one.pair] if one.pair else None, config)
        for name, one, two in outcomes
    ]
    signals = {"grounding": ["word overlap"], "verification": relied_on}
    table = compare_scaffoldings(pd.DataFrame(rows))
    for name, entry in table.items():
        entry["shares_signal_with_judge"] = bool({*signals.get(name, ())} & {*judge["signals"]})
    results = {
        "codec": read_artifact(layout.meta, "meta")["codec"],
        "judge": judge,
        "strategy": config.decoding.strategies[0],
        "settings": settings.model_dump() | {"gate": shown_name(settings.gate)},
        "scaffoldings": table,
    }
    write_artifact(layout.mitigations, "mitigations", rows, **results)
    return results


def _candidates(config: Config, repeat: int) -> list[tuple[Pair, ...]]:
    """Read each sentence's decodes, the bare one first."""
    layout, bare = config.layout, config.decoding.strategies[0]
    study = [pair for pair in read_pairs_artifact(layout.pairs) if pair.condition == bare]
    draws = [
        study if name == STUDY else read_pairs_artifact(layout.candidates(name))
        for name in candidate_draws(config, repeat)
    ]
    return [
        tuple(replace(pair, language=language_of(own, config.language)) for pair in decodes)
        for own, *decodes in zip(study, *draws, strict=True)
    ]


def _scores(
    pairs: list[Pair], config: Config, vet: Callable[[Sequence[str]], None]
) -> tuple[dict[Pair, Score], list[str]]:
    """Every pair's score, and the gate's signals. A model reads a repeated text only once."""
    name, by_text = config.mitigations.gate, {pair.key: pair for pair in pairs}
    stand_in = {pair: pair if name in MEASURES else by_text[pair.key] for pair in pairs}
    distinct = list(dict.fromkeys(stand_in.values()))
    stored = kept_scores(name, config, ROUND_TRIPS, list(map(Case.of, distinct)), vet=vet)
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
