"""A file of probes, and the sentences that its templates give."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from random import Random
from typing import Annotated, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.schema import Strict, read_yaml, validate
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import seed_from

SHIPPED = Path(__file__).with_name("english.yaml")
GAP, DRAW, DIGITS = "{}", re.compile(r"\{([^{}]+)\}"), re.compile("#{1,15}")
MOST_REPEATS = 1000


def _filled_in(text: str) -> str:
    if not text.strip():
        raise ValueError("the text is empty")
    return tidy(text)


Text = Annotated[str, Field(coerce_numbers_to_str=True), AfterValidator(_filled_in)]
Choices = Annotated[
    list[Text], Field(min_length=1), AfterValidator(lambda texts: list(dict.fromkeys(texts)))
]


class Probe(Strict):
    templates: Choices
    levels: Annotated[dict[Text, Text], Field(min_length=2)]
    finding: Text | None = None
    repeats: Annotated[int, Field(ge=1, le=MOST_REPEATS)] = 6
    negations: bool = False

    @property
    def is_scale(self) -> bool:
        return all(re.fullmatch(r"-?\d+(\.\d+)?", level) for level in self.levels)

    @property
    def ordered_levels(self) -> list[str]:
        return sorted(self.levels, key=float) if self.is_scale else list(self.levels)

    def forms(self) -> Iterator[tuple[str, str, str]]:
        """Yield each template and level, and the text made by filling one's gap with the other."""
        for template, (level, text) in product(self.templates, self.levels.items()):
            outer, inner = (template, text) if GAP in template else (text, template)
            if GAP not in outer or GAP in inner:
                raise ValueError(f"exactly one of {template!r} and the level {level!r} needs {GAP}")
            yield template, level, outer.replace(GAP, inner)


class ProbeSentence(NamedTuple):
    probe: str
    template: str
    level: str
    text: str
    slots: list[tuple[int, int]]  # where each value starts and ends


class ProbeFile(Strict):
    language: str = ENGLISH
    values: dict[Text, Choices] = Field(default_factory=dict)
    fillers: dict[Text, Choices] = Field(default_factory=dict)
    probes: Annotated[dict[Text, Probe], Field(min_length=1)]

    @model_validator(mode="after")
    def _can_be_filled(self) -> Self:
        if both := sorted(self.values.keys() & self.fillers.keys()):
            raise ValueError(f"{both[0]!r} is under both `values` and `fillers`")
        for name, probe in self.probes.items():
            try:
                for *_, form in probe.forms():
                    self._check(form)
            except ValueError as error:
                raise ValueError(f"probes.{name}: {error}") from None
        return self

    def _check(self, form: str) -> None:
        lists, drawn = self.values | self.fillers, Counter(DRAW.findall(form))
        if {"{", "}"} & set(DRAW.sub("", form)):
            raise ValueError(f"{form!r} has a brace without its partner")
        for name, times in drawn.items():
            if name not in lists and not DIGITS.fullmatch(name):
                known = ", ".join([*lists, "1 to 15 # signs for a number"])
                raise ValueError(f"{form!r} draws {{{name}}}; the choices are {known}")
            if times > len(self._deck(name, 0)):
                raise ValueError(f"{form!r} draws {{{name}}} more times than it has entries")
        if not drawn.keys() - self.fillers.keys():
            raise ValueError(f"{form!r} has nothing to check; draw from `values`, or write {{###}}")

    def sentences(self, seed: int) -> list[ProbeSentence]:
        """The probes' distinct sentences. All of a template's levels get the same draws."""
        found = {}
        for name, probe in self.probes.items():
            for template, level, form in probe.forms():
                decks = {n: self._deck(n, seed_from(seed, template, n)) for n in DRAW.findall(form)}
                for repeat in range(probe.repeats):
                    text, slots = self._filled(form, decks, repeat)
                    found[name, level, text] = ProbeSentence(name, template, level, text, slots)
        return list(found.values())

    def _deck(self, name: str, seed: int) -> list[str]:
        numbers = range(max(10 ** (len(name) - 1), 2), 10 ** len(name))  # 1 may come back as "a"
        entries = (self.values | self.fillers).get(name, numbers)
        return list(map(str, Random(seed).sample(entries, min(len(entries), MOST_REPEATS))))

    def _filled(
        self, form: str, decks: dict[str, list[str]], repeat: int
    ) -> tuple[str, list[tuple[int, int]]]:
        (text, *rest), slots = DRAW.split(form[0].upper() + form[1:]), []
        places = dict.fromkeys(decks, repeat)
        for name, after in zip(rest[::2], rest[1::2], strict=True):
            entry = decks[name][places[name] % len(decks[name])]
            entry = entry if text else entry[0].upper() + entry[1:]
            places[name] += 1
            if name not in self.fillers:
                slots.append((len(text), len(text) + len(entry)))
            text += entry + after
        return text, slots


def load_probes(config: Config) -> ProbeFile:
    path = Path(config.probes).expanduser() if config.probes else SHIPPED
    found = validate(ProbeFile, read_yaml(path), str(path))
    if found.language != config.assumed_language:
        raise AuditError(
            f"The probes in {path.name} are in {found.language}, and the study is in "
            f"{config.assumed_language}. Name a file in `probes` that has the study's `language`."
        )
    return found
