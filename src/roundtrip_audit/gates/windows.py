"""Texts longer than a model reads, scored in overlapping windows so that nothing is cut."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from roundtrip_audit.gates.protocol import Case, Gate, Score, Scorer
from roundtrip_audit.models.batching import in_groups
from roundtrip_audit.models.hub import revision
from roundtrip_audit.models.windows import count_tokens, room_beside, windows
from roundtrip_audit.text.matching import shared_runs

MAX_TOKENS = 512


def claim(case: Case) -> str:
    """Join what the source has to support into one text."""
    return f"{case.question} {case.output}".strip()


def windowed_gate(model: str, tokenizer: Any, score: Scorer, signals: list[str]) -> Gate:
    """Make the gate of one model, whose `score` is given only cases that fit the model."""
    identity = {model: revision(model)}
    return Gate(lambda cases: worst_supported(cases, tokenizer, score), signals, identity)


def worst_supported(
    cases: Sequence[Case], tokenizer: Any, score: Scorer, limit: int = MAX_TOKENS
) -> list[Score]:
    """Score each case by its worst part, where a part takes its best window of the context.

    A round trip must also lose nothing, so its two texts are cut at matching places instead.
    """
    grids = [_grid(case, tokenizer, limit) for case in cases]
    rows = iter(in_groups(score, [row for grid in grids for row in grid]))
    results = []
    for grid in grids:
        worst = max((min(next(rows), key=_value) for _ in grid), key=_value)
        if (cells := sum(map(len, grid))) > 1:
            worst = replace(worst, reason=f"read in {cells} windows")
        results.append(worst)
    return results


def _grid(case: Case, tokenizer: Any, limit: int) -> list[list[Case]]:
    room = room_beside(case.question, tokenizer, limit)
    if not case.question:
        return [[part] for part in _aligned(case, tokenizer, room)]
    for_output = max(room // 3, room - count_tokens(case.source, tokenizer))
    return [
        [
            replace(case, source=source, output=output)
            for source in windows(case.source, tokenizer, room - count_tokens(output, tokenizer))
        ]
        for output in windows(case.output, tokenizer, for_output)
    ]


def _aligned(case: Case, tokenizer: Any, room: int) -> list[Case]:
    if count_tokens(case.source, tokenizer) + count_tokens(case.output, tokenizer) <= room:
        return [case]
    source, output = (re.findall(r"\S{1,20}\s*|\s+", text) for text in (case.source, case.output))
    cuts = [
        (a + n, b + n) for a, b, size in shared_runs(source, output) for n in range(1, size + 1)
    ]
    total = len(source) + len(output)
    central = [cut for cut in cuts if total / 4 < sum(cut) < 3 * total / 4]
    # After a full stop if there is one, and then nearest the middle.
    a, b = min(
        central,
        key=lambda cut: (not source[cut[0] - 1].rstrip().endswith("."), abs(sum(cut) - total / 2)),
        default=(len(source) // 2, -(-len(output) // 2)),
    )
    halves = [(source[:a], output[:b]), (source[a:], output[b:])]
    parts = [Case("".join(one).strip(), "".join(two).strip()) for one, two in halves]
    return [piece for part in parts for piece in _aligned(part, tokenizer, room)]


def _value(score: Score) -> float:
    assert score.score is not None
    return score.score
