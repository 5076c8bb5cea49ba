"""The CPU seconds that a pair of looping texts takes outside the models, at two sizes.

python benchmarks/loops.py
"""

import random
import time
from itertools import count, cycle, islice
from types import SimpleNamespace

from measuring import report

from roundtrip_audit.gates.protocol import Case, Score
from roundtrip_audit.gates.windows import worst_supported
from roundtrip_audit.judges.embedded.blend import choose_blend, head_file
from roundtrip_audit.judges.embedded.head import Head
from roundtrip_audit.judges.embedded.signals import Evidence
from roundtrip_audit.records import FABRICATIONS, Reading
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.diff import word_diff

SIZES = (4_000, 40_000)
CONTRADICTED = Reading(5.0, 5.0, True, 5.0)  # so that the pair is flagged, and its words named
HEAD, BLEND = Head.load(head_file("any")), choose_blend(["any"], None)


def loop(phrase):
    return lambda: cycle(phrase.split())


def babble(seed):
    return lambda: map(random.Random(seed).choice, cycle([["boats", "sank", "Anna", "7", "the"]]))


def lengthening():
    return (word for turn in count(1) for word in ["boat"] * turn + ["sank"])


SHAPES = {
    "one word changed each turn": (loop("the red boat sank."), loop("the red ship sank.")),
    "two names swapped each turn": (loop("Anna met old Boris."), loop("Boris met old Anna.")),
    "one word against two": (loop("boat"), loop("boat sank")),
    "five words at random": (babble(0), babble(1)),
    "a loop that lengthens": (loop("boat"), lengthening),
}


def judge(original, reconstruction):
    alignment = Alignment(original, reconstruction)
    evidence = Evidence(alignment, CONTRADICTED, CONTRADICTED)
    return HEAD.find(evidence).verdict(BLEND, FABRICATIONS)


def windows(original, reconstruction):
    def tokenizer(text, **_):
        return SimpleNamespace(input_ids=text.split())

    cases = [Case(original, reconstruction)]
    return worst_supported(cases, tokenizer, lambda parts: [Score(0.0)] * len(parts))


def seconds(work, texts):
    start = time.process_time()
    work(*texts)
    return round(time.process_time() - start, 3)


def main():
    judge("Load the word lists.", "Load the word tables.")
    steps = {"alignment": Alignment, "judge": judge, "windows": windows, "diff": word_diff}
    cells = []
    for shape, sides in SHAPES.items():
        for size in SIZES:
            texts = [" ".join(islice(side(), size)) for side in sides]
            timed = {name: seconds(work, texts) for name, work in steps.items()}
            cells.append({"shape": shape, "words": size, **timed})
    report("loops", {"cells": cells})


if __name__ == "__main__":
    main()
