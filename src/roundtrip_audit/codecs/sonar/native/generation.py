"""Greedy and nucleus decoding, with the work that they have in common done once.

Strategies share a row until they choose different tokens. When there are too few rows to keep the
processor busy, each also guesses ahead from the source text. A guess counts only where it is the
token that the logits then choose, so the output is what the vector alone gives.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from torch import Tensor

from roundtrip_audit.codecs.sonar.native.model import Cache, Decoder
from roundtrip_audit.codecs.sonar.native.sampling import Summary, nucleus, summarise
from roundtrip_audit.codecs.sonar.tokenizer import EOS
from roundtrip_audit.config import DecodingSettings


@dataclass(frozen=True)
class Row:
    sentence: int
    strategies: tuple[str, ...]
    draft: Sequence[int]  # the source's tokens
    uniforms: Sequence[float]  # the sentence's own random number for each step
    tokens: list[int] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)
    entropies: list[float] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        return self.tokens[-1:] == [EOS]

    def extended(self, token: int, log_probability: float, entropy: float) -> "Row":
        return replace(
            self,
            tokens=[*self.tokens, token],
            log_probabilities=[*self.log_probabilities, log_probability],
            entropies=[*self.entropies, entropy],
        )

    def guess(self, count: int) -> Sequence[int]:
        """What follows the last two tokens in the draft, at their place nearest to ours."""
        here, tail = len(self.tokens), self.tokens[-2:]
        places = range(len(tail), len(self.draft) + 1)
        found = [at for at in places if list(self.draft[at - len(tail) : at]) == tail]
        return self.draft[min(found, key=lambda at: abs(at - here)) :][:count] if found else []


def generate(
    decoder: Decoder,
    vectors: Tensor,
    rows: Sequence[Row],
    prompt: list[int],
    settings: DecodingSettings,
    batch_size: int,
    busy_tokens: int,
) -> Iterator[Row]:
    """Yield each row as it finishes. `busy_tokens` is how many a step needs to be efficient."""
    cache = Cache(decoder, slots=batch_size * max(len(row.strategies) for row in rows))
    waiting, active = deque(rows), list[Row]()
    while waiting or active:
        if new := [waiting.popleft() for _ in range(min(batch_size - len(active), len(waiting)))]:
            sources = decoder.condition(vectors[[row.sentence for row in new]])
            cache.sources[:, len(active) : len(active) + len(new)] = sources
            active += new

        ahead = max(busy_tokens // len(active) - 1, 0)
        guesses = [row.guess(min(ahead, settings.max_tokens - len(row.tokens))) for row in active]
        known = [row.tokens[-1:] or prompt for row in active]
        starts = [len(prompt) + len(r.tokens) - len(k) for r, k in zip(active, known, strict=True)]
        feeds = [[*own, *guess] for own, guess in zip(known, guesses, strict=True)]
        states = decoder(cache, starts, feeds)
        predicts = [
            at >= len(k) - 1
            for k, feed in zip(known, feeds, strict=True)
            for at in range(len(feed))
        ]
        logits = decoder.logits(states[predicts])
        steps = iter(zip(logits, summarise(logits), strict=True))

        going = []
        for slot, (row, guess) in enumerate(zip(active, guesses, strict=True)):
            for branch in _advance(
                row, guess, [next(steps) for _ in range(len(guess) + 1)], settings
            ):
                if branch.finished:
                    yield branch
                else:
                    going.append((slot, branch))
        del logits, steps
        active = _repack(going, cache)


def _advance(
    row: Row, guess: Sequence[int], steps: list[tuple[Tensor, Summary]], settings: DecodingSettings
) -> Iterator[Row]:
    """The row, or its forks, one token past the last guess that was right."""
    logits, summary = steps[0]
    choices: dict[int, tuple[str, ...]] = {}
    for strategy in row.strategies:
        token = _choose(strategy, row, logits, summary, settings)
        choices[token] = (*choices.get(token, ()), strategy)
    for token, strategies in choices.items():
        log_probability = summary.best_log_probability
        if token != summary.best:
            log_probability = logits[token].item() - summary.log_normaliser
        branch = replace(row, strategies=strategies).extended(
            token, log_probability, summary.entropy
        )
        if guess and token == guess[0]:
            yield from _advance(branch, guess[1:], steps[1:], settings)
        else:
            yield branch


def _choose(
    strategy: str, row: Row, logits: Tensor, summary: Summary, settings: DecodingSettings
) -> int:
    if len(row.tokens) == settings.max_tokens:
        return EOS
    # A temperature up to 1 only sharpens, so a token above top_p is still the whole nucleus.
    alone = settings.temperature <= 1 and math.exp(summary.best_log_probability) > settings.top_p
    if strategy == "greedy" or alone:
        return summary.best
    return nucleus(logits, settings.top_p, settings.temperature, row.uniforms[len(row.tokens)])


def _repack(going: list[tuple[int, Row]], cache: Cache) -> list[Row]:
    """Put the rows in the first slots, moving as few as possible."""
    placed: dict[int, Row] = {}
    homeless = []
    for slot, row in going:
        if slot < len(going) and slot not in placed:
            placed[slot] = row
        else:
            homeless.append((slot, row))
    free = [slot for slot in range(len(going)) if slot not in placed]
    cache.copy([slot for slot, _ in homeless], free)
    placed |= zip(free, (row for _, row in homeless), strict=True)
    return [placed[slot] for slot in range(len(going))]
