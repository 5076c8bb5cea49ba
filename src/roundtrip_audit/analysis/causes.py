"""Each loss's cause, by the score that beam search uses and by what other strategies returned.

docs/statistics.md gives the reasoning.
"""

import pandas as pd

from roundtrip_audit.records import CLOSE, DECODER, FAITHFUL, SEARCH, TOKENIZER

TIE = 0.001  # in mean log-probability per token
STORED_TIE = 0.01  # the `margin` within which a round trip stores `close`
SAME_VECTOR = ["sentence", "system", "transform"]


def with_revised_causes(table: pd.DataFrame) -> pd.DataFrame:
    """The labelled table, with a better `cause` than the one that its round trip stored."""
    if not table.cause.count():
        return table
    by_mean = table.mean_margin.astype(float)
    cause = _without_the_mean(table).mask(by_mean.notna(), CLOSE)
    cause = cause.mask(by_mean >= TIE, SEARCH).mask(by_mean <= -TIE, DECODER)
    outcomes = table.assign(faithful=table.label == FAITHFUL)
    best = outcomes.groupby(SAME_VECTOR, dropna=False)[["exact", "faithful"]].transform("any")
    avoidable = best.exact | (best.faithful & table.fabricated)
    return table.assign(cause=cause.mask(avoidable & cause.notna() & (cause != TOKENIZER), SEARCH))


def _without_the_mean(table: pd.DataFrame) -> pd.Series:
    """What can be known of a round trip that recorded only the margin between the two sums."""
    margin, beam = table.margin.astype(float), table.strategy == "beam"
    # A beam's `close` with a wide margin was stored because the mean had the other sign.
    overturned = beam & (table.cause == CLOSE) & (margin.abs() > STORED_TIE)
    cause = table.cause.mask(overturned & (margin < 0), SEARCH)
    cause = cause.mask(overturned & (margin > 0), DECODER)
    # Sums are negative, so the greater one has the greater mean too if its text is no shorter.
    # With several systems, `tokens` may be another tokenizer's.
    no_shorter = (table.output_tokens >= table.tokens) & table.system.isna()
    proven = (cause == DECODER) & (beam | no_shorter)
    texts = table.assign(proven=proven).groupby([*SAME_VECTOR, "key"], dropna=False)
    return cause.mask((cause == DECODER) & ~texts.proven.transform("any"), CLOSE)
