"""The entries of `transforms`: what is done to a vector before it is decoded."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from roundtrip_audit.config.systems import laid_over
from roundtrip_audit.plugins.parts import OWN_FORM, is_own, short_name
from roundtrip_audit.records import Json

NOISE, QUANTISE = "noise", "quantise"
TRUE_VECTOR = "true-vector"  # the encoder's vector for the text, in place of a given one
MOST_BITS = 16


@dataclass(frozen=True)
class Transform:
    kind: str  # a built-in name, or a plugin's
    amount: float | None = None

    @classmethod
    def of(cls, entry: str | dict[str, float]) -> "Transform":
        return cls(entry) if isinstance(entry, str) else cls(*next(iter(entry.items())))

    @property
    def name(self) -> str:
        """What the transform adds to a condition's name, such as `noise0.3`."""
        return short_name(self.kind) if self.amount is None else f"{self.kind}{self.amount:g}"


def known_transform(entry: Any) -> str | dict[str, float]:
    if isinstance(entry, str) and is_own(entry):
        return entry
    if isinstance(entry, dict) and len(entry) == 1:
        ((kind, amount),) = entry.items()
        with suppress(ValueError):  # Snakemake's --config gives a nested number as text
            amount = float(amount) if isinstance(amount, str) else amount
        number = type(amount) in (int, float)
        if kind == NOISE and number and 0 < amount < float("inf"):
            return {NOISE: float(amount)}
        if kind in (QUANTISE, "quantize") and number and amount in range(1, MOST_BITS + 1):
            return {QUANTISE: int(amount)}
    raise ValueError(
        f"{entry!r} is not a transform; write `noise: SIZE` with a size above 0, "
        f"`quantise: BITS` with 1 to {MOST_BITS} bits, or {OWN_FORM}"
    )


def with_noise_as_transforms(record: Json) -> Json:
    """Migrate a run's saved settings: each size in the former `decoding.noise` is a transform."""

    def moved(block: Json, whole: Json) -> Json:
        noises = [{NOISE: size} for size in whole["decoding"].get(NOISE) or ()]
        others = whole.get("transforms") or []
        transforms = [*noises, *([others] if isinstance(others, str) else others)]
        return laid_over(block, {"decoding": {NOISE: None}, "transforms": transforms})

    systems = record.get("systems", {})
    if not any(block.get("decoding", {}).get(NOISE) for block in (record, *systems.values())):
        return record
    systems = {name: moved(block, laid_over(record, block)) for name, block in systems.items()}
    return moved(record, record) | {"systems": systems}
