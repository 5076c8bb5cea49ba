"""Sentences through a codec and back, as measured pairs."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from roundtrip_audit.codecs.causes import Trip, with_causes
from roundtrip_audit.codecs.protocol import Codec, Decoded, Scorer, Tokenizer
from roundtrip_audit.codecs.vectors import cosine, joined
from roundtrip_audit.config.transforms import NOISE, Transform
from roundtrip_audit.files.pairs import make_pair
from roundtrip_audit.files.vectors import Vectors
from roundtrip_audit.records import Condition, Pair, Sentence, Texts


def round_trip(
    codec: Codec,
    tokenizer: Tokenizer,
    sentences: Sequence[Sentence],
    inputs: Mapping[Transform | None, Vectors],
    true_vectors: Vectors | None = None,
    explain: bool = True,
) -> list[Pair]:
    """A pair for each strategy, each of `inputs` and each sentence.

    `true_vectors` are the encoder's for the sentences, which saves encoding an exact copy again.
    With `explain`, a codec that can score texts says why each inexact pair was lost.
    """
    texts, transforms = [sentence.text for sentence in sentences], list(inputs)
    sent = joined(list(inputs.values()))
    outputs = codec.decode(texts * len(inputs), sent)

    encoded = {} if true_vectors is None else dict(zip(texts, true_vectors, strict=True))
    new = sorted({row.text for rows in outputs.values() for row in rows} - encoded.keys())
    if new:
        encoded |= zip(new, codec.encode(new), strict=True)

    tokenized = tokenizer.inspect(texts)
    trips = []
    for strategy, rows in outputs.items():
        for index, output in enumerate(rows):
            level, position = divmod(index, len(texts))
            sentence, source = sentences[position], tokenized[position]
            transform = transforms[level]
            noise = transform.amount if transform and transform.kind == NOISE else None
            condition = Condition.decoded(
                strategy, transform.name if transform else None, noise or 0.0
            )
            pair = make_pair(
                Texts(sentence.text, output.text),
                **condition.pair_fields(sentence.id),
                cosine=cosine(sent[index], encoded[output.text]),
                tokens=sentence.tokens,
                output_tokens=output.tokens,
                unknown_tokens=source.unknown,
                input_cut=source.cut,
                output_cut=output.cut,
                reachable=source.reachable if source.reachable != sentence.text else None,
                messy=sentence.messy,
                **_confidence(output),
            )
            trips.append(Trip(pair, output, index))
    if explain and isinstance(codec, Scorer):
        return with_causes(codec, trips, sent)
    return [trip.pair for trip in trips]


def _confidence(output: Decoded) -> dict[str, float]:
    if not output.log_probabilities:
        return {}
    return {
        "mean_log_probability": round(fmean(output.log_probabilities), 6),
        "lowest_log_probability": round(min(output.log_probabilities), 6),
        "mean_entropy": round(fmean(output.entropies), 6),
    }
