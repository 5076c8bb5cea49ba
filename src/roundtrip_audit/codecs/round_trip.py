"""Sending sentences through a codec and back, and measuring each resulting pair.

Each pair that is not exact gets a first cause, which analysis/causes.py revises.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product, zip_longest
from statistics import fmean
from typing import Any, NamedTuple

from roundtrip_audit.codecs.protocol import (
    Codec,
    Decoded,
    KnownScores,
    Scorer,
    Scores,
    ScoringDecoder,
    Tokenizer,
)
from roundtrip_audit.codecs.vectors import cosine, joined
from roundtrip_audit.config.transforms import NOISE, Transform
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import (
    CLOSE,
    CUT,
    DECODER,
    SEARCH,
    TOKENIZER,
    Condition,
    Json,
    Pair,
    Sentence,
    Texts,
)

TIE = 0.01  # in log-probability, so two texts whose chances are within 1%


class Trip(NamedTuple):
    pair: Pair
    output: Decoded
    row: int  # of the vector that was decoded


def round_trip(
    codec: Codec,
    tokenizer: Tokenizer,
    sentences: Sequence[Sentence],
    inputs: Mapping[Transform | None, Vectors],
    true_vectors: Vectors | None = None,
    explain: bool = True,
) -> list[Pair]:
    """Decode the vectors in `inputs`, giving a pair for each strategy, transform and sentence.

    `true_vectors` are the encoder's for the sentences, which saves encoding an exact copy again.
    With `explain`, a codec that can score texts says why each inexact pair was lost.
    """
    texts = [sentence.text for sentence in sentences]
    sent = joined(list(inputs.values()))
    if explain and isinstance(codec, ScoringDecoder):
        outputs, known = codec.decode_and_score(texts * len(inputs), sent)
    else:
        outputs, known = codec.decode(texts * len(inputs), sent), {}

    encoded = {} if true_vectors is None else dict(zip(texts, true_vectors, strict=True))
    new = sorted({row.text for rows in outputs.values() for row in rows} - encoded.keys())
    if new:
        encoded |= zip(new, codec.encode(new), strict=True)

    rows = list(product(inputs, zip(sentences, tokenizer.inspect(texts), strict=True)))
    trips = []
    for strategy, decoded in outputs.items():
        for row, (transform, (sentence, source)) in enumerate(rows):
            output, name = decoded[row], transform.name if transform else None
            noise = transform.amount if transform and transform.kind == NOISE else None
            pair = make_pair(
                Texts(sentence.text, output.text),
                **Condition.decoded(strategy, name, noise or 0.0).pair_fields(sentence.id),
                cosine=cosine(sent[row], encoded[output.text]),
                tokens=sentence.tokens,
                output_tokens=output.tokens,
                unknown_tokens=source.unknown,
                input_cut=source.cut,
                output_cut=output.cut,
                reachable=source.reachable if source.reachable != sentence.text else None,
                messy=sentence.messy,
                document=sentence.document,
                **confidence_of(output),
            )
            trips.append(Trip(pair, output, row))
    if explain and isinstance(codec, Scorer):
        return with_causes(codec, trips, sent, known)
    return [trip.pair for trip in trips]


def confidence_of(output: Decoded) -> dict[str, float]:
    if not output.log_probabilities:
        return {}
    return {
        "mean_log_probability": round(fmean(output.log_probabilities), 6),
        "lowest_log_probability": round(min(output.log_probabilities), 6),
        "mean_entropy": round(fmean(output.entropies), 6),
    }


def with_causes(
    codec: Scorer, trips: Sequence[Trip], sent: Vectors, known: KnownScores | None = None
) -> list[Pair]:
    """Return the trips' pairs, giving each inexact one a cause from the decoder's scores."""
    # Strategies often share an original or an output, which is then scored once.
    scores = dict(known or {})
    wanted = dict.fromkeys(key for trip in trips for key in _to_score(trip) if key not in scores)
    if wanted:
        texts, rows = map(list, zip(*wanted, strict=True))
        scores |= dict(zip(wanted, codec.score(texts, sent[rows]), strict=True))

    def explained(trip: Trip) -> Pair:
        original, output = [scores[key] for key in _to_score(trip)] or [(), ()]
        cause = _cause(trip, original, output)
        return replace(trip.pair, **cause, **_parting(trip.pair, original, output))

    return [trip.pair if trip.pair.exact else explained(trip) for trip in trips]


def _to_score(trip: Trip) -> list[tuple[Any, int]]:
    """The keys of an original's and an output's scores; none if the cause needs no scores."""
    pair, output, row = trip
    if pair.exact or pair.reachable is not None or pair.input_cut:
        return []
    return [(pair.original, row), (output.text if output.ids is None else output.ids, row)]


def _cause(trip: Trip, original_scores: Scores, output_scores: Scores) -> Json:
    pair, decoded, _ = trip
    if pair.reachable is not None:
        return {"cause": TOKENIZER}
    if pair.input_cut or pair.output_cut or not original_scores or not output_scores:
        return {"cause": CUT}
    original = [score.log_probability for score in original_scores]
    output = [score.log_probability for score in output_scores]
    if decoded.log_probabilities and decoded.ids is None:
        # Tokenizing the text anew may give other, less likely tokens than were generated.
        output = max(output, list(decoded.log_probabilities), key=sum)
    margin = math.fsum(original) - math.fsum(output)
    by_mean = fmean(original) - fmean(output)
    # A beam ranks finished texts by the mean, which can put them in the other order.
    disputed = pair.strategy == "beam" and (margin > 0) != (by_mean > 0)
    cause = CLOSE if abs(margin) < TIE or disputed else SEARCH if margin > 0 else DECODER
    return {"cause": cause, "margin": round(margin, 4), "mean_margin": round(by_mean, 6)}


def _parting(pair: Pair, original: Scores, output: Scores) -> Json:
    """The first word and token at which the output departs from the original; "" for its end."""
    words = zip_longest(pair.original.split(), pair.reconstruction.split(), fillvalue="")
    found: Json = {"parting_word": next((old for old, new in words if old != new), None)}
    for right, taken in zip(original, output, strict=False):
        if right.token != taken.token:
            return found | {
                "parting_token": right.token,
                "parting_probability": float(f"{math.exp(right.log_probability):.4g}"),
                "parting_rank": right.rank,
            }
    return found
