"""The pairs for the second rater."""

from collections.abc import Sequence

from roundtrip_audit.records import Pair, digest


def draw_subsample(
    pairs: Sequence[Pair], size: int, bins: Sequence[tuple[int, int]], seed: int
) -> list[Pair]:
    """Draw distinct non-exact pairs from each condition and length bin in proportion.

    The first judge's labels play no part, so the agreement is that of the whole run, and a
    change of rubric leaves the sample alone.
    """

    def place(pair: Pair) -> tuple[str, int, str]:
        length = sum(low <= (pair.tokens or 0) for low, _ in bins)
        return pair.condition, length, digest("subsample", seed, pair.key)

    ordered = sorted({pair.key: pair for pair in pairs if not pair.exact}.values(), key=place)
    size = min(size, len(ordered))
    return [ordered[(2 * step + 1) * len(ordered) // (2 * size)] for step in range(size)]
