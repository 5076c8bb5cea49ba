"""Questions about invented things, which no model can know.

A context has two facts about each of two things of one kind. It gives three questions, of which one
is not covered, and four rows, of which two have an answer that is true only of the other thing.
"""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from random import Random

from roundtrip_audit.files.schema import read_yaml
from roundtrip_audit.records import Json, Question

FACTS = Path(__file__).with_name("facts.yaml")
OPENINGS = (
    "Bal Cor Dun El Fen Gar Hal Is Jor Kel Lor Mar Nor Or Pel Quin Ros Sel Tor Ul Var Wyn".split()
)
MIDDLES = "a e i o en ar il om".split()
ENDINGS = "brook dal fen gard holm lin mere nov ria stad thor vik wen".split()
GOODS = "lanterns bicycles violins teapots compasses saddles umbrellas pianos ropes mirrors".split()
QUESTIONS_PER_CONTEXT = 3


def fictional_questions(questions: int, seed: int) -> list[Question]:
    rng, kinds = Random(seed), list(read_yaml(FACTS).values())
    contexts = range(-(-questions // QUESTIONS_PER_CONTEXT))
    rows = (row for _ in contexts for row in _context(rng.choice(kinds), rng))
    return [Question(str(number), *row) for number, row in enumerate(rows, 1)]


def _context(fields: list[Json], rng: Random) -> list[tuple[str, str, str, bool]]:
    names = _names(rng)
    one, other = islice(names, 2)
    shared, own, others = rng.sample(fields, 3)
    facts = [(one, shared), (other, shared), (one, own), (other, others)]
    draws = {
        "year": map(str, rng.sample(range(1610, 2020), len(facts))),
        "count": map(str, rng.sample(range(120, 990), len(facts))),
        "goods": iter(rng.sample(GOODS, len(facts))),
        "place": names,
        "person": (f"{next(names)} {next(names)}" for _ in count()),
    }
    values = [next(draws[field["value"]]) for _, field in facts]
    sentences = [
        rng.choice(field["say"]).format(it=thing, value=value)
        for (thing, field), value in zip(facts, values, strict=True)
    ]
    context = " ".join(rng.sample(sentences, len(sentences)))
    first, second, uncovered = (rng.choice(f["ask"]).format(it=one) for f in (shared, own, others))
    return [
        (first, context, values[0], True),
        (first, context, values[1], False),
        (second, context, values[2], True),
        (uncovered, context, values[3], False),
    ]


def _names(rng: Random) -> Iterator[str]:
    for opening in rng.sample(OPENINGS, len(OPENINGS)):
        yield opening + rng.choice(MIDDLES) + rng.choice(ENDINGS)
