"""What a person is asked and can answer, the same in the terminal, the page and the sheet."""

from collections.abc import Sequence
from typing import NamedTuple

from roundtrip_audit.checking.answers import Answers
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.records import LABELS, UNSURE, Texts
from roundtrip_audit.text.diff import visible

LABEL_KEYS = dict(zip(LABELS, "femnradg", strict=True))  # initials, with m for nuMber
SUBCATEGORY_KEYS = "1234567890bchijklopt"
UNSURE_KEY = "s"
WHEN_UNSURE = "You can't decide. The pair gets no label, so keep this for the few that need it."


class Assignment(NamedTuple):
    person: str
    sample: Sequence[Texts]
    rubric: Rubric
    answers: Answers  # those that the person has given so far


class Choice(NamedTuple):
    key: str  # empty once the keys have run out
    label: str
    subcategory: str | None
    definition: str
    examples: list[Texts]

    @property
    def name(self) -> str:
        return self.subcategory or self.label


def choices_of(rubric: Rubric) -> list[Choice]:
    choices, spare = [], iter(SUBCATEGORY_KEYS)
    for label, label_key in LABEL_KEYS.items():
        category = rubric.categories[label]
        for subcategory, meaning in [(None, category), *category.subcategories.items()]:
            key = next(spare, "") if subcategory else label_key
            examples = [Texts(one.original, one.reconstruction) for one in meaning.examples]
            choices.append(Choice(key, label, subcategory, one_line(meaning.definition), examples))
    return [*choices, Choice(UNSURE_KEY, UNSURE, None, WHEN_UNSURE, [])]


def precedence(rubric: Rubric) -> str:
    return f"If several apply, take the first of: {', '.join(rubric.priority)}."


def one_line(text: str) -> str:
    return visible(" ".join(text.split()))
