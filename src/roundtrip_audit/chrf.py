"""chrF (Popović, 2015). Each score equals sacreBLEU's, which takes longer over many pairs."""

from collections.abc import Sequence

from roundtrip_audit.records import Texts

SIGNATURE = "nrefs:1|case:mixed|eff:yes|nc:6|nw:0|space:no|version:2.6.0"  # sacreBLEU's
ORDERS, BETA = 6, 2
BATCH = 64  # pairs, whose n-grams then fit in the processor's cache


def chrf_scores(pairs: Sequence[Texts]) -> list[float]:
    """The chrF of each reconstruction against its original, from 0 to 100."""
    changed = list({pair for pair in pairs if not (pair.exact and pair.original.strip())})
    batches = (changed[at : at + BATCH] for at in range(0, len(changed), BATCH))
    scores = {pair: s for batch in batches for pair, s in zip(batch, _scores(batch), strict=True)}
    return [scores.get(pair, 100.0) for pair in pairs]


def _scores(pairs: Sequence[Texts]) -> list[float]:
    import numpy as np  # here, since stages that only read labels import this module too
    import pandas as pd

    texts = ["".join(text.split()) for pair in pairs for text in pair]
    lengths = np.array(list(map(len, texts)))
    # The two sides end in different spaces, so an n-gram that runs past the end matches nothing.
    joined = "".join(text + " \t"[at % 2] for at, text in enumerate(texts))
    characters = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), "<u4")
    gram, side = np.divmod(np.repeat(np.arange(len(texts)), lengths + 1), 2)
    starts = gram.searchsorted(range(len(pairs)))
    shares, orders = np.zeros((2, len(pairs))), np.zeros(len(pairs))  # (recall or precision, pair)
    for order in range(ORDERS):
        # Each n-gram's id extends the id of its (n-1)-gram. Ids rise from one pair to the next.
        gram, distinct = pd.factorize(gram << 21 | np.roll(characters, -order))
        counts = np.bincount(2 * gram + side, minlength=2 * len(distinct))
        shared = np.add.reduceat(np.minimum(counts[0::2], counts[1::2]), gram[starts])
        totals = lengths.reshape(-1, 2).T - order
        shares += shared / totals.clip(1)
        orders += (totals > 0).all(axis=0)
    recall, precision = shares / orders.clip(1)
    balance = (BETA**2 * precision + recall).clip(1e-300)
    return (100 * ((1 + BETA**2) * precision * recall / balance)).tolist()
