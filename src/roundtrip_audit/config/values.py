"""The types and checks of single values in the settings."""

import difflib
import re
from collections.abc import Collection
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from roundtrip_audit.config.languages import ENGLISH, LANGUAGES
from roundtrip_audit.plugins.parts import OWN_FORM, is_own

Precision = Literal["fp32", "bf16", "fp16"]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(gt=0, lt=1)]
Url = Annotated[str, Field(pattern=r"^https?://")]
Version = Annotated[Literal[1, 2], AfterValidator(lambda _: 2)]  # a run records today's
OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str) else value or [])


def ascending(values: list[float]) -> list[float]:
    if any(low >= high for low, high in pairwise(values)):
        raise ValueError(f"must be in rising order with no repeats, not {values}")
    return values


def built_in_or_own(built_in: Collection[str]) -> AfterValidator:
    """A validator that accepts one of the built-in names, or a plugin's name."""

    def check(name: str) -> str:
        if name not in built_in and not is_own(name):
            raise ValueError(f"{name!r} is not {', '.join(built_in)}, {OWN_FORM}")
        return name

    return AfterValidator(check)


def _known_language(language: str) -> str:
    if language not in LANGUAGES:
        near = ", ".join(difflib.get_close_matches(language, LANGUAGES, cutoff=0.3))
        raise ValueError(f"{language!r} is not one of SONAR's codes, such as {near or ENGLISH}")
    return language


def _usable_in_rules(path: Path) -> Path:
    if re.search("[{}]|<.*>", str(path)):
        raise ValueError(f"Snakemake reads {{}} and <> as placeholders, so rename {path}")
    # With "..", Snakemake's backups would land outside their folder.
    return path.expanduser().resolve() if ".." in path.parts else path.expanduser()


Language = Annotated[str, AfterValidator(_known_language)]
OutputPath = Annotated[Path, AfterValidator(_usable_in_rules)]
