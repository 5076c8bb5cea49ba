"""Beam search, step for step as fairseq2 does it."""

from collections.abc import Sequence

from torch import Tensor

from roundtrip_audit.codecs.sonar.native.generation import Row
from roundtrip_audit.codecs.sonar.native.model import Cache, Decoder
from roundtrip_audit.codecs.sonar.native.sampling import FIRST, summarise
from roundtrip_audit.codecs.sonar.tokenizer import EOS
from roundtrip_audit.config.decoding import DecodingSettings


def beam_search(
    decoder: Decoder,
    vectors: Tensor,
    rows: Sequence[Row],
    prompt: list[int],
    settings: DecodingSettings,
) -> list[Row]:
    """The best hypothesis for each of `rows`."""
    width = settings.beam_size
    cache = Cache(decoder, len(rows) * width, len(prompt) + settings.max_tokens)
    cache.sources[:, : len(rows)] = decoder.condition(vectors[[row.sentence for row in rows]])
    # fairseq2 counts the language tag in both the score and the length.
    opening = decoder.logits(decoder(cache, [0] * len(rows), [prompt[:1]] * len(rows)))
    live = list(zip(rows, opening.float().log_softmax(dim=1)[:, prompt[1]].tolist(), strict=True))
    ended: dict[int, list[tuple[float, Row]]] = {row.sentence: [] for row in rows}
    while live:
        length = len(live[0][0].tokens)
        feeds = [row.tokens[-1:] or prompt[1:] for row, _ in live]
        logits = decoder.logits(decoder(cache, [length + 1] * len(live), feeds))
        likeliest = FIRST + logits[:, FIRST:].topk(min(2 * width, logits.shape[1] - 1)).indices
        summaries = summarise(logits, likeliest)

        candidates: dict[int, list[tuple[float, int, int, float]]] = {}
        for slot, ((row, score), summary) in enumerate(zip(live, summaries, strict=True)):
            for token in [EOS] if length == settings.max_tokens else summary.further:
                step = summary.logits[token] - summary.log_normaliser
                candidates.setdefault(row.sentence, []).append((score + step, slot, token, step))

        parents, following = [], []
        for sentence, offers in candidates.items():
            going = []
            for rank, (score, slot, token, step) in enumerate(
                sorted(offers, reverse=True)[: 2 * width]
            ):
                row = live[slot][0].extended(token, step, summaries[slot].entropy)
                if token != EOS:
                    going.append((slot, row, score))
                elif rank < width and len(ended[sentence]) < width:
                    ended[sentence].append((score / (length + 2), row))
            if len(ended[sentence]) < width:
                parents += [slot for slot, _, _ in going[:width]]
                following += [(row, score) for _, row, score in going[:width]]
        cache.copy(parents, list(range(len(parents))))
        live = following
    return [max(ended[row.sentence], key=lambda scored: scored[0])[1] for row in rows]
