"""The types and checks that several blocks of settings share."""

from collections.abc import Collection
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from roundtrip_audit.plugins.parts import OWN_FORM, is_own

Precision = Literal["fp32", "bf16", "fp16"]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Share = Annotated[float, Field(gt=0, lt=1)]
Url = Annotated[str, Field(pattern=r"^https?://")]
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
