"""Greedy and nucleus decoding, sharing the work on common prefixes, with speculative decoding.

Strategies share a row until they choose different tokens. When there are too few rows to keep the
processor busy, each also guesses ahead from the source text. A guess counts only where it is the
token that the logits then choose, so the output is what the vector alone gives.

The source itself can be one more strategy, which always takes its own next token. That scores it
at the cost of only the tokens after an output has parted from it.

A row is a line of an array, with the number of each strategy's output, or NONE.
"""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from roundtrip_audit.codecs.sonar.native.layers import Array, upload
from roundtrip_audit.codecs.sonar.native.model import Cache, Decoder
from roundtrip_audit.codecs.sonar.native.sampling import SHORTLIST, Summary
from roundtrip_audit.codecs.sonar.tokenizer import EOS, Rating
from roundtrip_audit.config.codecs import DecodingSettings

PROMPT, LOOP_EVIDENCE, LONGEST_GUESS = 2, 4, 16  # tokens
STRATEGIES = "greedy", "nucleus", "source", "beam"
GREEDY, NUCLEUS, SOURCE, BEAM = range(WAYS := len(STRATEGIES))
NONE = -1


class Outputs:
    """Each output's tokens and scores, prompt included, in row sentence * WAYS + strategy."""

    def __init__(self, prompt: list[int], drafts: list[list[int]], uniforms: Array) -> None:
        self.uniforms = uniforms  # a sentence's own random number for each token
        size = len(drafts) * WAYS, PROMPT + uniforms.shape[1] + 1
        self.tokens, self.lengths = np.zeros(size, np.int32), np.zeros(size[0], int)
        self.log_probabilities, self.entropies = np.zeros(size), np.zeros(size, np.float32)
        self.drafts = np.full((len(drafts), size[1]), EOS)
        self.ranks = np.zeros_like(self.drafts)  # of the drafts' tokens
        self.tokens[:, :PROMPT] = self.drafts[:, :PROMPT] = prompt
        for line, draft in zip(self.drafts[:, PROMPT:-1], drafts, strict=True):
            line[: len(draft)] = draft[: len(line)]

    def ratings(self, sentence: int, count: int) -> Iterator[Rating]:
        """The ratings of `count` tokens of a source, from its language tag on."""
        logs, ranks = self.log_probabilities[sentence * WAYS + SOURCE], self.ranks[sentence]
        return zip(logs[1:][:count].tolist(), ranks[1:][:count].tolist(), strict=True)


def generate(
    decoder: Decoder,
    vectors: Tensor,
    waiting: Array,
    outputs: Outputs,
    settings: DecodingSettings,
    step_tokens: int,
    drafting: bool,
) -> Iterator[Array]:
    """Decode the `waiting` rows into `outputs`, and yield the outputs that each step finishes.

    A step takes `step_tokens` whenever it can, since matrix kernels are slower at odd sizes.
    Forks beyond that wait their turn, new rows take up any room, and guesses take the rest.
    """
    # Only on a CPU does an empty slot take no memory. A fork that finds no slot starts again.
    slots = int((waiting[:step_tokens] != NONE).sum())
    slots = slots if decoder.embed.positions.is_cpu else min(slots, step_tokens)
    cache = Cache(decoder, slots, PROMPT + settings.max_tokens)
    started, ready = waiting[:0], cache.sources[:, :0]
    while len(started) or len(waiting):
        room = max((step_tokens - len(started)) // PROMPT, not len(started))
        while count := min(room, len(waiting), slots - len(started)):
            if not ready.shape[1]:
                ready = decoder.condition(vectors[waiting[:step_tokens].max(1) // WAYS])
            count = min(count, ready.shape[1])
            cache.sources[:, len(started) : len(started) + count] = ready[:, :count]
            new, waiting, ready = waiting[:count], waiting[count:], ready[:, count:]
            outputs.lengths[new[new != NONE]] = PROMPT
            started, room = np.concatenate([started, new]), room - count
        _step(decoder, cache, started[:step_tokens], outputs, settings, step_tokens * drafting)

        slot, way = np.nonzero(started != NONE)
        own = started[slot, way]
        last = outputs.tokens[own, outputs.lengths[own] - 1]
        yield own[last == EOS]
        slot, way, own, last = (part[last != EOS] for part in (slot, way, own, last))
        # A row's outputs stay together if they have the same length and the same last token.
        size = slots, outputs.tokens.shape[1], decoder.shape.vocabulary
        keys = np.ravel_multi_index((slot, outputs.lengths[own], last), size)
        _, first, fork = np.unique(keys, return_index=True, return_inverse=True)
        forks = np.full((len(first), WAYS), NONE)
        forks[fork, way] = own
        order = _repack(slot[first], cache, slots)
        started = forks[order[:slots]]
        if len(order) > slots:
            waiting = np.concatenate([waiting, forks[order[slots:]]])


def _step(
    decoder: Decoder,
    cache: Cache,
    rows: Array,
    outputs: Outputs,
    settings: DecodingSettings,
    fill_to: int,
) -> None:
    """Run one decoding step. Each output accepts the guesses it agrees with, plus one token."""
    lead = rows.max(1)
    sentence, known, text = lead // WAYS, outputs.lengths[lead], outputs.tokens[lead]
    starts = np.where(known == PROMPT, 0, known - 1)
    spare = fill_to - int((known - starts).sum())
    ends = known + (_guess(text, known, outputs.drafts[sentence], spare) if spare > 0 else 0)
    columns = np.arange(ends.max())
    slot, position = np.nonzero((starts[:, None] <= columns) & (columns < ends[:, None]))

    # From here on, a place is one of the tokens fed, and its choice is the token after it.
    source = outputs.drafts[sentence[slot], position + 1]
    rated = upload(decoder.device, source)[0] if (rows[:, SOURCE] != NONE).any() else None
    logits = decoder.logits(decoder(cache, slot, position, text[slot, position]))
    listing = not logits.is_cpu and (rows[:, NUCLEUS] != NONE).any()
    summary = Summary(logits, rated, SHORTLIST * listing, settings.temperature if listing else None)
    cut = position == PROMPT + settings.max_tokens - 1
    uniforms = outputs.uniforms[sentence[slot], (position - 1).clip(0, settings.max_tokens - 1)]
    best, best_logit = np.where(cut, EOS, summary.best), np.where(cut, summary.end, summary.top)
    choices = np.stack([best, np.where(cut | summary.sure(uniforms, settings), best, NONE), source])
    chosen_logits = np.stack([best_logit, best_logit, summary.rated])
    guessed = np.where(position + 1 < ends[slot], text[slot, position + 1], NONE)

    row, way = np.nonzero(rows != NONE)
    depths, last = np.arange((ends - known).max() + 1), (ends - starts).cumsum() - 1
    places = np.minimum((last - ends + known)[row, None] + depths, last[row, None])
    while True:  # a sample is drawn only once its output is known to reach that place
        tokens = choices[way[:, None], places]
        agreed = ((tokens == guessed[places]) & (tokens != NONE)).argmin(1)
        stops = places[np.arange(len(row)), agreed]
        if not len(due := stops[choices[way, stops] == NONE]):
            break
        choices[NUCLEUS, due], chosen_logits[NUCLEUS, due] = summary.draw(due, uniforms, settings)

    own, (at, depth) = rows[row, way], np.nonzero(depths <= agreed[:, None])
    place, log_probabilities = places[at, depth], chosen_logits - summary.log_normaliser
    cells = own[at], position[place] + 1
    outputs.tokens[cells], outputs.entropies[cells] = tokens[at, depth], summary.entropy[place]
    outputs.log_probabilities[cells] = log_probabilities[way[at], place]
    outputs.lengths[own] += agreed + 1
    # The source is rated from the language tag on. What follows a wrong guess is rated again.
    place = np.flatnonzero(rows[slot, SOURCE] != NONE)
    outputs.ranks[sentence[slot[place]], position[place] + 1] = summary.rank[place]
    tags = place[position[place] == 0]
    outputs.log_probabilities[rows[slot[tags], SOURCE], 1] = log_probabilities[SOURCE, tags]


def _guess(text: Array, known: Array, drafts: Array, spare: int) -> Array:
    """Append guesses after each row's `known` tokens, `spare` at most in all, and count them.

    Guesses continue a loop, or else copy what follows the row's last two tokens in its draft.
    """
    rows, depths, width = np.arange(len(text))[:, None], np.arange(LONGEST_GUESS), text.shape[1]
    here = known[:, None]
    tail = text[rows, here - 2], text[rows, here - 1]
    found = (drafts[:, :-2] == tail[0]) & (drafts[:, 1:-1] == tail[1])
    nearest = 2 + np.where(found, abs(np.arange(2, width) - here), width).argmin(1)[:, None]
    guesses = drafts[rows, np.minimum(nearest + depths, width - 1)]
    guesses[~found.any(1)] = EOS

    back = text[rows, (here - 1 - np.arange(known.max() + LOOP_EVIDENCE)).clip(0)]
    shifted = sliding_window_view(back[:, 1:], known.max(), axis=1)  # (rows, evidence, periods)
    repeats = (shifted == back[:, :LOOP_EVIDENCE, None]).all(1)
    period = 1 + repeats.argmax(1)[:, None]
    looping = repeats.any(1)
    guesses[looping] = text[rows, here - period + depths % period][looping]

    offered = (guesses != EOS) & (here + depths < width - 1)
    taken = offered & (spare >= offered.T.cumsum().reshape(LONGEST_GUESS, -1).T)
    row, depth = np.nonzero(taken)
    text[row, known[row] + depth] = guesses[taken]
    return taken.sum(1)


def _repack(parents: Array, cache: Cache, slots: int) -> Array:
    """Give rows cache slots, moving as few as possible from their sorted `parents` slots."""
    stays = (parents < len(parents)) & (np.diff(parents, prepend=NONE) > 0)
    order = np.full(len(parents), NONE)
    order[parents[stays]] = np.flatnonzero(stays)
    free = np.flatnonzero(order == NONE)
    order[free] = np.flatnonzero(~stays)
    free = free[free < slots]
    cache.copy(parents[order[free]], free)
    return order
