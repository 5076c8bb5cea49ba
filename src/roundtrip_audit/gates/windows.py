"""Texts longer than a model reads, scored in overlapping windows so that nothing is cut."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import Any

from roundtrip_audit.gates.protocol import Case, Gate, Score, Scorer
from roundtrip_audit.models.batching import in_groups
from roundtrip_audit.models.hub import revision
from roundtrip_audit.models.windows import aligned_windows, count_tokens, room_beside, windows
from roundtrip_audit.records import Texts

MAX_TOKENS = 512
SUSPICION = attrgetter("score")


def claim(case: Case) -> str:
    """Join a case's question and output into the claim that its source has to support."""
    return f"{case.question} {case.output}".strip()


def windowed_gate(model: str, tokenizer: Any, score: Scorer, signals: list[str]) -> Gate:
    """Build a gate from one model's `score`, splitting cases that are too long into windows."""
    identity = {model: revision(model)}
    return Gate(lambda cases: worst_supported(cases, tokenizer, score), signals, identity)


def worst_supported(
    cases: Sequence[Case], tokenizer: Any, score: Scorer, limit: int = MAX_TOKENS
) -> list[Score]:
    """Score each case by its output's worst part, each part taking its best context window.

    A round trip must also lose nothing, so its two texts are cut at matching places instead.
    """
    grids = [_grid(case, tokenizer, limit) for case in cases]
    rows = iter(in_groups(score, [row for grid in grids for row in grid]))
    results = []
    for grid in grids:
        worst = max((min(next(rows), key=SUSPICION) for _ in grid), key=SUSPICION)
        if (cells := sum(map(len, grid))) > 1:
            worst = replace(worst, reason=f"read in {cells} windows")
        results.append(worst)
    return results


def _grid(case: Case, tokenizer: Any, limit: int) -> list[list[Case]]:
    room = room_beside(case.question, tokenizer, limit)
    if not case.question:
        parts = aligned_windows(Texts(case.source, case.output), tokenizer, room)
        return [[Case(*part)] for part in parts] if parts[1:] else [[case]]
    for_output = max(room // 3, room - count_tokens(case.source, tokenizer))
    return [
        [
            replace(case, source=source, output=output)
            for source in windows(case.source, tokenizer, room - count_tokens(output, tokenizer))
        ]
        for output in windows(case.output, tokenizer, for_output)
    ]
