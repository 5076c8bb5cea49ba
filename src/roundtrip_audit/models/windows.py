"""Prompts, and cutting a text that is longer than a model reads into overlapping windows."""

import re
from dataclasses import dataclass
from typing import Any

from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import Texts
from roundtrip_audit.text.matching import shared_runs

PROMPT_TOKENS = 56  # for the prompt's own words, and for a window that tokenizes differently alone
OVERLAP = 0.25


@dataclass(frozen=True)
class Prompt:
    parts: tuple[str, ...]  # each is tokenized alone, so one that starts a word starts with a space
    hidden: frozenset[int] = frozenset()  # the parts that nothing may attend to


def windows(text: str, tokenizer: Any, size: int) -> list[str]:
    """Cut a text into stretches of at most `size` tokens, which together hold every character."""
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    starts = [0, *(start for start, _ in encoded.offset_mapping[1:]), len(text)]
    count, stride = len(starts) - 1, max(int(size * (1 - OVERLAP)), 1)
    firsts = [*range(0, count - size, stride), max(count - size, 0)]
    return [text[starts[first] : starts[min(first + size, count)]] for first in firsts]


def aligned_windows(pair: Texts, tokenizer: Any, room: int) -> list[Texts]:
    """Cut a pair's two texts at matching places, until each part fits in `room` tokens."""
    if sum(count_tokens(text, tokenizer) for text in pair) <= room:
        return [pair]
    source, output = (re.findall(r"\S{1,20}\s*|\s+", text) for text in pair)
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
    parts = [Texts("".join(one).strip(), "".join(two).strip()) for one, two in halves]
    return [piece for part in parts for piece in aligned_windows(part, tokenizer, room)]


def room_beside(question: str, tokenizer: Any, limit: int) -> int:
    room = limit - PROMPT_TOKENS - count_tokens(question, tokenizer)
    if room < limit // 4:
        raise AuditError(f"A question leaves no room for its context: {question[:60]!r}…")
    return room


def count_tokens(text: str, tokenizer: Any) -> int:
    return len(tokenizer(text, add_special_tokens=False, verbose=False).input_ids)
