"""A sentence's candidate decodes, and four ways to turn them into one output, or none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import exp

from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Score
from roundtrip_audit.judges.languages import language_of
from roundtrip_audit.records import Pair
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.words import claims

STUDY = "study"  # the run's own output under its first strategy


@dataclass(frozen=True)
class Choice:
    """What a scaffolding returns for one sentence, and what that cost."""

    pair: Pair | None  # None when withheld
    decoded: Sequence[Pair]  # the decodes that it cost
    further_calls: int = 0
    further_tokens: int = 0
    failed: bool = False  # the gate could score no candidate


def candidate_draws(config: Config, repeat: int) -> list[str]:
    """Name a sentence's candidate decodes, the bare one first. Repeat 1 uses a second seed."""
    first, count = config.decoding.strategies[0], config.mitigations.candidates
    bare = "nucleus-bare" if repeat and first == "nucleus" else STUDY
    searched = [strategy for strategy in ("beam", "greedy") if strategy != first]
    return [bare, *searched, *(f"nucleus-{repeat}-{n}" for n in range(count))][:count]


def bare(candidates: Sequence[Pair]) -> Choice:
    return Choice(candidates[0], candidates[:1])


def grounding(candidates: Sequence[Pair]) -> Choice:
    """Decode until an output has just the source's names and numbers, or take the nearest."""
    faults = []
    for pair in candidates:
        alignment = Alignment(*pair.texts, language_of(pair))
        faults.append(len(claims(alignment.lost + alignment.gained)))
        if not faults[-1]:
            break
    carried = len(claims(alignment.source))
    return Choice(candidates[faults.index(min(faults))], candidates[: len(faults)], 0, carried)


def abstention(candidates: Sequence[Pair], least_confidence: float) -> Choice:
    first = candidates[0]
    sure = exp(first.mean_log_probability or 0) >= least_confidence
    return Choice(first if sure else None, candidates[:1])


def verification(
    candidates: Sequence[Pair], scores: Mapping[Pair, Score], most_suspicion: float
) -> Choice:
    checked = {pair.key: scores[pair] for pair in candidates}.values()
    suspicion = {pair: value for pair in candidates if (value := scores[pair].score) is not None}
    passing = [pair for pair, value in suspicion.items() if value <= most_suspicion]
    return Choice(
        min(passing, key=suspicion.__getitem__, default=None),
        candidates,
        sum(score.calls or 1 for score in checked),
        sum(score.tokens or 0 for score in checked),
        failed=not suspicion,
    )
