"""A rubric: what each label means, and which one wins when several apply."""

import re
from functools import cache
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from roundtrip_audit.config.paths import RUBRICS
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.schema import Strict, read_yaml, validate
from roundtrip_audit.records import FABRICATIONS, LABELS, UNSURE, Parents, digest


class Example(Strict):
    original: str
    reconstruction: str


class Meaning(Strict):
    definition: str
    examples: tuple[Example, ...] = ()


class Category(Meaning):
    subcategories: dict[str, Meaning] = Field(default_factory=dict)


class Rubric(Strict):
    version: Literal[1] = 1
    task: str
    priority: list[str]
    categories: dict[str, Category]

    @property
    def digest(self) -> str:
        """A hash of the rubric's content, in which comments and layout don't count."""
        # Cached verdicts are keyed by digests that have no empty `subcategories` in them.
        unused = {
            label: {"subcategories"}
            for label, category in self.categories.items()
            if not category.subcategories
        }
        return digest(self.model_dump(exclude={"categories": unused}))

    @property
    def definitions(self) -> dict[str, str]:
        """The wording that decides what a labeller should answer."""
        meanings: dict[str, Meaning] = dict(self.categories)
        for category in self.categories.values():
            meanings |= category.subcategories
        general = {"the task": self.task, "the priority": ", ".join(self.priority)}
        return {name: meaning.definition for name, meaning in meanings.items()} | general

    @property
    def definitions_digest(self) -> str:
        """A hash of `definitions`, which a saved hand label carries."""
        return digest(self.definitions)

    @property
    def parents(self) -> Parents:
        return {name: label for label in LABELS for name in self.categories[label].subcategories}

    @model_validator(mode="after")
    def _covers_the_taxonomy(self) -> Self:
        if set(self.categories) != set(LABELS):
            raise ValueError(f"`categories` must define exactly {', '.join(LABELS)}")
        if sorted(self.priority) != sorted(FABRICATIONS):
            raise ValueError(f"`priority` must list each of {', '.join(FABRICATIONS)} once")
        return self

    @model_validator(mode="after")
    def _names_each_subcategory_once(self) -> Self:
        taken = {*LABELS, UNSURE}
        for category in self.categories.values():
            for name in category.subcategories:
                if name != name.casefold() or not re.fullmatch(r"[^\W_]+(-[^\W_]+)*", name):
                    raise ValueError(f"name the sub-category {name!r} in lower case, with hyphens")
                if name in taken:
                    raise ValueError(f"the sub-category {name!r} needs a name of its own")
                taken.add(name)
        return self


def rubric_path(name: str) -> Path:
    shipped = {path.stem: path for path in sorted(RUBRICS.glob("*.yaml"))}
    path = shipped.get(name, Path(name).expanduser())
    if not path.is_file():
        raise AuditError(f"The rubric {name} is not a file, nor one of {', '.join(shipped)}")
    return path


def load_rubric(name: str) -> Rubric:
    return validate(Rubric, read_yaml(path := rubric_path(name)), str(path))


@cache
def shipped_rubrics() -> dict[str, Rubric]:
    return {path.stem: load_rubric(path.stem) for path in sorted(RUBRICS.glob("*.yaml"))}


def has_shipped_wording(rubric: Rubric) -> bool:
    """Whether the rubric equals a shipped one in all but its order of priority."""
    wording = rubric.task, rubric.categories
    return any(wording == (ours.task, ours.categories) for ours in shipped_rubrics().values())


def edited_from(rubric: Rubric) -> str | None:
    """Name the shipped rubric of which this is an edited copy, keeping a third of its texts."""
    shipped = shipped_rubrics()
    shared = {name: len(_texts(ours) & _texts(rubric)) for name, ours in shipped.items()}
    nearest = max(shared, key=shared.__getitem__)
    is_copy = 3 * shared[nearest] >= len(_texts(shipped[nearest]))
    is_edited = all(rubric.digest != ours.digest for ours in shipped.values())
    return nearest if is_copy and is_edited else None


def title_of(name: str, rubric: Rubric) -> str:
    """How a report names a rubric, so that an edited copy is never taken for a shipped one."""
    if origin := edited_from(rubric):
        return f"{Path(name).name} (edited from {origin})"
    return Path(name).name + ("" if has_shipped_wording(rubric) else " (not a shipped one)")


def _texts(rubric: Rubric) -> set[object]:
    categories = rubric.categories.values()
    return {text for each in categories for text in (each.definition, *each.examples)}
