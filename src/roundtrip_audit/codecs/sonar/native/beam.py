"""Beam search, step for step as fairseq2 does it."""

import numpy as np
from torch import Tensor

from roundtrip_audit.codecs.sonar.native.generation import PROMPT, WAYS, Outputs
from roundtrip_audit.codecs.sonar.native.layers import Array
from roundtrip_audit.codecs.sonar.native.model import Cache, Decoder
from roundtrip_audit.codecs.sonar.native.sampling import Summary
from roundtrip_audit.codecs.sonar.tokenizer import EOS
from roundtrip_audit.config.codecs import DecodingSettings


def beam_search(
    decoder: Decoder, vectors: Tensor, wanted: Array, outputs: Outputs, settings: DecodingSettings
) -> None:
    """Run beam search for each of the `wanted` outputs, and write its best hypothesis there."""
    width, end = settings.beam_size, PROMPT + settings.max_tokens
    cache = Cache(decoder, len(wanted) * width, end)
    cache.sources[:, : len(wanted)] = decoder.condition(vectors[wanted // WAYS])
    tables = outputs.tokens, outputs.log_probabilities, outputs.entropies
    live, owner = [table[wanted] for table in tables], np.arange(len(wanted))
    ended, best = np.zeros_like(owner), np.full(len(wanted), -np.inf)

    def logits(position: int) -> Tensor:
        slots, positions = np.arange(len(owner)), np.full(len(owner), position)
        return decoder.logits(decoder(cache, slots, positions, live[0][:, position]))

    # fairseq2 counts the language tag in both the score and the length.
    scores = logits(0).float().log_softmax(dim=1)[:, int(live[0][0, 1])].cpu().numpy()
    for length in range(PROMPT, end + 1):
        summary = Summary(logits(length - 1), listed=2 * width)
        tokens, steps = summary.listed, summary.listed_logits
        if length == end:
            tokens, steps = np.full((len(owner), 1), EOS), summary.end[:, None]
        slot = np.arange(len(owner)).repeat(tokens.shape[1])
        tokens, steps = tokens.ravel(), steps.ravel() - summary.log_normaliser[slot]
        offers = slot, tokens, steps, scores[slot] + steps, owner[slot]
        order = np.lexsort((-tokens, -slot, -offers[3], offers[4]))
        slot, tokens, steps, scores, owner = (part[order] for part in offers)

        rank = _turns(owner, np.ones(len(owner), bool))
        ending, going = (tokens == EOS) & (rank < width), (tokens != EOS) & (rank < 2 * width)
        ending &= ended[owner] + _turns(owner, ending) < width
        np.add.at(ended, owner[ending], 1)
        going &= (_turns(owner, going) < width) & (ended[owner] < width)
        better = ending & (_turns(owner, ending) == 0) & (scores / length > best[owner])
        best[owner[better]] = scores[better] / length
        outputs.lengths[wanted[owner[better]]] = length + 1
        for at, added in enumerate([tokens, steps, summary.entropy[slot]]):
            tables[at][wanted[owner[better]]] = live[at][slot[better]]
            tables[at][wanted[owner[better]], length] = added[better]
            live[at] = live[at][slot[going]]
            live[at][:, length] = added[going]
        if not going.any():
            return
        scores, owner = scores[going], owner[going]
        cache.copy(slot[going], np.arange(len(owner)))


def _turns(owners: Array, counted: Array) -> Array:
    """For each entry of the sorted `owners`, how many counted entries of its owner come before."""
    before = counted.cumsum() - counted
    return before - before[np.searchsorted(owners, owners)]
