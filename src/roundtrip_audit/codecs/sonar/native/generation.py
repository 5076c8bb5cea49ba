"""Greedy and nucleus decoding, with the work that they have in common done once.

Strategies share a row until they choose different tokens. When there are too few rows to keep the
processor busy, each also guesses ahead from the source text. A guess counts only where it is the
token that the logits then choose, so the output is what the vector alone gives.

The source itself can be one more strategy, which always takes its own next token. That scores it
at the cost of only the tokens after an output has parted from it.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice

from torch import Tensor

from roundtrip_audit.codecs.sonar.native.model import Cache, Decoder
from roundtrip_audit.codecs.sonar.native.sampling import Summary, nuclei, nucleus, summarise
from roundtrip_audit.codecs.sonar.scoring import Rating
from roundtrip_audit.codecs.sonar.tokenizer import EOS
from roundtrip_audit.config.decoding import DecodingSettings

LOOP_EVIDENCE, LONGEST_GUESS = 4, 16  # tokens
SOURCE = "source"


@dataclass(frozen=True)
class Row:
    """One sentence's output so far, shared by the strategies that have agreed on it."""

    sentence: int
    strategies: tuple[str, ...]
    draft: Sequence[int]  # the source's tokens
    uniforms: Sequence[float]  # the sentence's own random number for each step
    tokens: list[int] = field(default_factory=list)
    log_probabilities: list[float] = field(default_factory=list)
    entropies: list[float] = field(default_factory=list)
    ratings: list[Rating] = field(default_factory=list)  # of the source, from the language tag on

    @property
    def finished(self) -> bool:
        return self.tokens[-1:] == [EOS]

    def extended(
        self, token: int, log_probability: float, entropy: float, strategies: tuple[str, ...] = ()
    ) -> "Row":
        return replace(
            self,
            strategies=strategies or self.strategies,
            tokens=[*self.tokens, token],
            log_probabilities=[*self.log_probabilities, log_probability],
            entropies=[*self.entropies, entropy],
        )

    def with_rating(self, summary: Summary) -> "Row":
        follows = SOURCE in self.strategies
        return (
            replace(self, ratings=[*self.ratings, summary.rating])
            if follows and summary.rating
            else self
        )

    def source_token(self, position: int) -> int:
        return self.draft[position] if position < len(self.draft) else EOS

    def guess(self, count: int) -> Sequence[int]:
        """The likely next tokens: more of a loop, or what follows the last two in the draft."""
        for period in range(1, len(self.tokens) // 2):
            span = max(period, LOOP_EVIDENCE)
            if self.tokens[-span:] == self.tokens[-span - period : -period]:
                return list(islice(cycle(self.tokens[-period:]), count))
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
    step_tokens: int,
    drafting: bool,
) -> Iterator[Row]:
    """Yield each row as it finishes.

    A step takes `step_tokens` whenever it can, since matrix kernels are slower at odd sizes.
    Forks beyond that wait their turn, new rows take up any room, and guesses take the rest.
    """
    slots = min(step_tokens, len(rows)) * max(len(row.strategies) for row in rows)
    cache = Cache(decoder, slots, len(prompt) + settings.max_tokens)
    blocks = (rows[start : start + step_tokens] for start in range(0, len(rows), step_tokens))
    waiting = (
        entry
        for block in blocks
        for entry in zip(
            block,
            decoder.condition(vectors[[row.sentence for row in block]]).unbind(1),
            strict=True,
        )
    )
    started: list[Row] = []
    while True:
        for row, source in islice(
            waiting, max((step_tokens - len(started)) // len(prompt), not started)
        ):
            cache.sources[:, len(started)] = source
            started.append(row)
        if not started:
            return

        active = started[:step_tokens]
        known = [row.tokens[-1:] or prompt for row in active]
        spare = max(step_tokens - sum(map(len, known)), 0) if drafting else 0
        guesses = _share_out(active, spare, settings.max_tokens)
        starts = [len(prompt) + len(r.tokens) - len(k) for r, k in zip(active, known, strict=True)]
        feeds = [[*sure, *guess] for sure, guess in zip(known, guesses, strict=True)]
        # The place in its row's output that each token fed predicts. The language tag's is -1.
        places = [
            (row, start + at + 1 - len(prompt))
            for row, start, feed in zip(active, starts, feeds, strict=True)
            for at in range(len(feed))
        ]
        rated = [row.source_token(at) if at >= 0 else prompt[at] for row, at in places]
        follows = any(SOURCE in row.strategies for row in active)
        logits = decoder.logits(decoder(cache, starts, feeds))
        steps = enumerate(summarise(logits, _samples(places, logits, settings), rated * follows))

        going = list(enumerate(started))[step_tokens:]
        for slot, (row, guess) in enumerate(zip(active, guesses, strict=True)):
            if not row.tokens:
                row = row.with_rating(next(steps)[1])
            for branch in _advance(
                row, guess, list(islice(steps, len(guess) + 1)), logits, settings
            ):
                if branch.finished:
                    yield branch
                else:
                    going.append((slot, branch))
        started = _repack(going, cache)


def _share_out(rows: Sequence[Row], tokens: int, max_tokens: int) -> list[Sequence[int]]:
    """Each row's guess, with up to `tokens` dealt evenly among the rows that have one."""
    if not tokens:
        return [()] * len(rows)
    offers = [row.guess(min(tokens, LONGEST_GUESS, max_tokens - len(row.tokens))) for row in rows]
    turns = sorted((depth, at) for at, offer in enumerate(offers) for depth in range(len(offer)))
    taken = Counter(at for _, at in turns[:tokens])
    return [offer[: taken[at]] for at, offer in enumerate(offers)]


def _samples(
    places: Sequence[tuple[Row, int]], logits: Tensor, settings: DecodingSettings
) -> Tensor | None:
    """A sampled token for every step on a GPU; None on a CPU, which samples only where needed."""
    if logits.is_cpu or not any("nucleus" in row.strategies for row, _ in places):
        return None
    uniforms = [row.uniforms[min(at, settings.max_tokens - 1)] for row, at in places]
    return nuclei(logits, settings.top_p, settings.temperature, uniforms)


def _advance(
    row: Row,
    guess: Sequence[int],
    steps: list[tuple[int, Summary]],
    logits: Tensor,
    settings: DecodingSettings,
) -> Iterator[Row]:
    """The row, or its forks, one token past the last guess that was right."""
    step, summary = steps[0]
    choices: dict[int, tuple[str, ...]] = {}
    for strategy in row.strategies:
        token = _choose(strategy, row, summary, settings)
        if token is None:
            uniform = row.uniforms[len(row.tokens)]
            token = nucleus(logits[step], settings.top_p, settings.temperature, uniform)
            summary.logits[token] = logits[step, token].item()
        choices[token] = (*choices.get(token, ()), strategy)
    for token, strategies in choices.items():
        log_probability = summary.logits[token] - summary.log_normaliser
        branch = row.extended(token, log_probability, summary.entropy, strategies)
        branch = branch.with_rating(summary)
        if guess and token == guess[0]:
            yield from _advance(branch, guess[1:], steps[1:], logits, settings)
        else:
            yield branch


def _choose(strategy: str, row: Row, summary: Summary, settings: DecodingSettings) -> int | None:
    """The strategy's next token, or None if a sample has yet to be drawn."""
    if strategy == SOURCE:
        return row.source_token(len(row.tokens))
    if len(row.tokens) == settings.max_tokens:
        return EOS
    chance = math.exp(summary.logits[summary.best] - summary.log_normaliser)
    # A temperature up to 1 only sharpens, so the best token's share of the nucleus is at least its
    # chance, and is all of it above top_p.
    least = min(settings.top_p, row.uniforms[len(row.tokens)])
    if strategy == "greedy" or (settings.temperature <= 1 and chance > least):
        return summary.best
    return summary.further[0] if summary.further else None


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
