"""Texts longer than a model reads, scored in overlapping windows so that nothing is cut."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import islice
from typing import Any

from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.protocol import Case, Score

MAX_TOKENS = 512
PROMPT_TOKENS = 56  # for a gate's own words, and for a window that tokenizes differently alone
OVERLAP = 0.25


def claim(case: Case) -> str:
    """What the source has to support, as one text."""
    return f"{case.question} {case.output}".strip()


def windows(text: str, tokenizer: Any, size: int) -> list[str]:
    """Stretches of at most `size` tokens, which together hold every character."""
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    starts = [0, *(start for start, _ in encoded.offset_mapping[1:]), len(text)]
    count, stride = len(starts) - 1, max(int(size * (1 - OVERLAP)), 1)
    firsts = [*range(0, count - size, stride), max(count - size, 0)]
    return [text[starts[first] : starts[min(first + size, count)]] for first in firsts]


def room_beside(question: str, tokenizer: Any, limit: int) -> int:
    room = limit - PROMPT_TOKENS - count_tokens(question, tokenizer)
    if room < limit // 4:
        raise AuditError(f"A question leaves no room for its context: {question[:60]!r}…")
    return room


def count_tokens(text: str, tokenizer: Any) -> int:
    return len(tokenizer(text, add_special_tokens=False, verbose=False).input_ids)


def worst_supported(
    cases: Sequence[Case],
    tokenizer: Any,
    score: Callable[[Sequence[Case]], list[Score]],
    limit: int = MAX_TOKENS,
) -> list[Score]:
    """Each part of an answer takes its best window of the context, and the worst part decides.

    A round trip must also lose nothing, so its two texts are cut at matching places instead.
    """
    grids = [_grid(case, tokenizer, limit) for case in cases]
    scores = iter(score([cell for grid in grids for row in grid for cell in row]) if cases else [])
    results = []
    for grid in grids:
        worst = max((min(islice(scores, len(row)), key=_value) for row in grid), key=_value)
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
    blocks = SequenceMatcher(None, source, output, autojunk=False).get_matching_blocks()
    cuts = [(a + n, b + n) for a, b, size in blocks for n in range(1, size + 1)]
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
