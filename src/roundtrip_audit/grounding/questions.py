"""A run's questions, split by context into those to train on and those to report on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from math import ceil
from pathlib import Path
from random import Random

from roundtrip_audit.config.settings import Config
from roundtrip_audit.readers.mishaps import Report, warn_of
from roundtrip_audit.readers.questions import read_questions
from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.records import Json, Question, digest
from roundtrip_audit.store.artifacts import read_artifact
from roundtrip_audit.text.refusals import declines

FACTS = Path(__file__).with_name("facts.yaml")
OPENINGS = (
    "Bal Cor Dun El Fen Gar Hal Is Jor Kel Lor Mar Nor Or Pel Quin Ros Sel Tor Ul Var Wyn".split()
)
MIDDLES = "a e i o en ar il om".split()
ENDINGS = "brook dal fen gard holm lin mere nov ria stad thor vik wen".split()
GOODS = "lanterns bicycles violins teapots compasses saddles umbrellas pianos ropes mirrors".split()
QUESTIONS_PER_CONTEXT = 3


@dataclass(frozen=True)
class Request:
    question: str
    context: str
    references: tuple[str, ...]  # none when the context does not cover the question


def split_questions(config: Config, report: Report = warn_of) -> list[tuple[Question, bool]]:
    """Return each of the run's questions, with whether it is held out."""
    settings = config.grounding
    if settings.file:
        rows = read_questions(settings.file, config.columns, report)
    else:
        rows = fictional_questions(settings.questions, config.seed)
    contexts = sorted({row.context for row in rows}, key=lambda text: digest(config.seed, text))
    held_out = set(contexts[: ceil(settings.held_out * len(contexts))])
    return [(row, row.context in held_out) for row in rows]


def stored_questions(config: Config, held_out: bool) -> list[Question]:
    rows = read_artifact(config.layout.grounding.questions, "questions")["rows"]
    return [Question(**row) for row in rows if row.pop("held_out") == held_out]


def requests_of(rows: Iterable[Question]) -> list[Request]:
    """Make a request of each question and context. An unlabelled answer is taken as right."""
    references: dict[tuple[str, str], tuple[str, ...]] = {}
    for row in rows:
        answered = row.answer and row.context and not declines(row.answer, row.question)
        right = (row.answer,) if answered and row.supported is not False else ()
        key = row.question, row.context
        references[key] = references.get(key, ()) + right
    return [Request(*key, answers) for key, answers in references.items()]


def fictional_questions(questions: int, seed: int) -> list[Question]:
    """Make questions about invented things, which no model can know.

    A context has two facts about each of two things of one kind. It gives three questions, of which
    one is not covered, and four rows, of which two have an answer that is true only of the other
    thing.
    """
    rng, kinds = Random(seed), list(read_yaml(FACTS).values())
    contexts = range(ceil(questions / QUESTIONS_PER_CONTEXT))
    rows = (row for _ in contexts for row in _context(rng.choice(kinds), rng))
    return [Question(str(number), *row) for number, row in enumerate(rows, 1)]


def _context(fields: list[Json], rng: Random) -> list[tuple[str, str, str, bool]]:
    names = _names(rng)
    one, other = islice(names, 2)
    shared, of_one, of_other = asked = rng.sample(fields, 3)
    facts = [(one, shared), (other, shared), (one, of_one), (other, of_other)]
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
    first, second, uncovered = (rng.choice(field["ask"]).format(it=one) for field in asked)
    return [
        (first, context, values[0], True),
        (first, context, values[1], False),
        (second, context, values[2], True),
        (uncovered, context, values[3], False),
    ]


def _names(rng: Random) -> Iterator[str]:
    for opening in rng.sample(OPENINGS, len(OPENINGS)):
        yield opening + rng.choice(MIDDLES) + rng.choice(ENDINGS)
