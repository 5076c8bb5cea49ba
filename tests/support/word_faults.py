"""Seeded sentences, and codecs that each have one planted fault in what words they keep."""

import random
from collections.abc import Callable

import pandas as pd

COMMON = """house water school money family music table river garden window market doctor letter
morning summer island street paper horse church kitchen bridge village coffee""".split()
RARE = "quagmire sextant marzipan gazebo trowel lichen parapet bassoon".split()
COMMON_NAMES = "London Paris John Mary".split()
RARE_NAMES = "Okonkwo Brisco Tromso Zbigniew Quimby Ljubljana Anselm Thaddeus".split()
NUMBERS = "17 42 365 1984 250 73".split()
NEGATIONS = ["not", "never"]

Risk = Callable[[str, int, int], float]  # of losing a word, given it, its place and the length


def sentence(rng: random.Random) -> list[str]:
    """Between 9 and 32 different words, after "The"."""
    chosen = rng.sample(COMMON, rng.randint(5, 22)) + rng.sample(RARE, rng.randint(1, 2))
    chosen += rng.sample(RARE_NAMES, rng.randint(1, 3)) + rng.sample(COMMON_NAMES, 1)
    chosen += rng.sample(NUMBERS, rng.randint(0, 1)) + rng.sample(NEGATIONS, rng.randint(0, 1))
    return ["The", *rng.sample(chosen, len(chosen))]


def dropping(risk: Risk, sentences: int, seed: int = 0) -> list[tuple[str, str]]:
    rng, pairs = random.Random(seed), []
    for _ in range(sentences):
        said = sentence(rng)
        kept = [w for at, w in enumerate(said, 1) if rng.random() >= risk(w, at, len(said))]
        pairs.append((" ".join(said), " ".join(kept)))
    return pairs


def labelled(pairs: list[tuple[str, str]], **columns: object) -> pd.DataFrame:
    """The columns of the labelled table that the analysis of words reads."""
    table = pd.DataFrame(pairs, columns=["original", "reconstruction"])
    usual = {"condition": "all", "language": None, "label": "faithful", "words": None}
    usual |= {"document": None, "exact": table.original == table.reconstruction}
    table = table.assign(**usual | {"sentence": table.index.astype(str)} | columns)
    return table.assign(judged=True, fabricated=table.label != "faithful")
