"""Why a text did not come back as it was. docs/statistics.md gives the reasoning."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from statistics import fmean
from typing import Any, NamedTuple

from roundtrip_audit.codecs.protocol import Decoded, Scorer, TokenScore
from roundtrip_audit.files.vectors import Vectors
from roundtrip_audit.records import CLOSE, CUT, DECODER, SEARCH, TOKENIZER, Json, Pair

TIE = 0.01  # in log-probability, so two texts whose chances are within 1%

Scores = Sequence[TokenScore]


class Trip(NamedTuple):
    pair: Pair
    output: Decoded
    row: int  # of the vector that was decoded


def with_causes(codec: Scorer, trips: Sequence[Trip], sent: Vectors) -> list[Pair]:
    """Every pair, with a cause on each that is not exact."""
    # Strategies often share an original or an output, which is then scored once.
    scores: dict[tuple[Any, int], Scores] = {}
    wanted = dict.fromkeys(
        (text, row)
        for pair, output, row in trips
        if not pair.exact and pair.reachable is None and not pair.input_cut
        for text in (pair.original, _written(output))
    )
    if wanted:
        texts, rows = map(list, zip(*wanted, strict=True))
        scores = dict(zip(wanted, codec.score(texts, sent[rows]), strict=True))

    def explained(pair: Pair, output: Decoded, row: int) -> Pair:
        original = scores.get((pair.original, row), ())
        written = scores.get((_written(output), row), ())
        steps = [score.log_probability for score in written]
        if steps and output.log_probabilities and output.ids is None:
            # Its text may be tokenized otherwise than it was written, and so seem unlikely.
            steps = max(steps, list(output.log_probabilities), key=sum)
        verdict = _verdict(pair, [score.log_probability for score in original], steps)
        return replace(pair, **verdict, **_parting(pair, original, written))

    return [trip.pair if trip.pair.exact else explained(*trip) for trip in trips]


def _written(output: Decoded) -> Any:
    return output.text if output.ids is None else output.ids


def _verdict(pair: Pair, original: Sequence[float], output: Sequence[float]) -> Json:
    if pair.reachable is not None:
        return {"cause": TOKENIZER}
    if pair.input_cut or pair.output_cut or not original or not output:
        return {"cause": CUT}
    margin = math.fsum(original) - math.fsum(output)
    # A beam ranks finished texts by the mean, which can put them in the other order.
    disputed = pair.strategy == "beam" and (margin > 0) != (fmean(original) > fmean(output))
    cause = CLOSE if abs(margin) < TIE or disputed else SEARCH if margin > 0 else DECODER
    return {"cause": cause, "margin": round(margin, 4)}


def _parting(pair: Pair, original: Scores, output: Scores) -> Json:
    """The original's first word and first token that the output lacks; empty for its end."""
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
