"""The gates, imported only when one is opened."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING

from roundtrip_audit.errors import AuditError

if TYPE_CHECKING:
    from roundtrip_audit.config import Config
    from roundtrip_audit.gates.protocol import Gate

VECTOR, SOURCE = TRACKS = "vector", "source"  # what a gate needs besides the output
ROUND_TRIPS, ANSWERS = BOTH = "round trips", "answers"


@dataclass(frozen=True)
class Entry:
    module: str  # it has open_gate(name, config, kind)
    track: str
    scores: tuple[str, ...] = (ROUND_TRIPS,)
    settings: tuple[str, ...] = ()  # the keys of `detectors` that can change its scores
    threshold: float | None = 0.5  # the usual one, for accuracy on answers


GATES = {
    "cosine": Entry("measured", VECTOR),
    "logprob": Entry("measured", VECTOR),
    "min-logprob": Entry("measured", VECTOR),
    "entropy": Entry("measured", VECTOR),
    "consistency": Entry("consistency", VECTOR, BOTH, ("nli_model", "precision", "samples"), 0.25),
    "chrf": Entry("measured", SOURCE),
    "length": Entry("measured", SOURCE, BOTH, threshold=None),
    "words": Entry("words", SOURCE, BOTH),
    "similarity": Entry("similarity", SOURCE, BOTH, ("similarity_model",)),
    "contradiction": Entry("nli", SOURCE, BOTH, ("nli_model", "precision")),
    "entailment": Entry("nli", SOURCE, BOTH, ("nli_model", "precision")),
    "hhem": Entry("hhem", SOURCE, BOTH, ("hhem_model", "precision")),
    "reader": Entry("reader", SOURCE, (ANSWERS,), ("reader_model", "precision")),
    "cot": Entry("reasoning", SOURCE, BOTH),
    "cot-vote": Entry("reasoning", SOURCE, BOTH, ("samples",)),
    "verifier": Entry("verifier", SOURCE, BOTH, ("precision",)),
}
BLEND = "blend"
BLENDS = {SOURCE: BLEND, VECTOR: "vector-blend"}
BLEND_BRINGS = ("words", "similarity", "entailment")


def known_gate(name: str) -> str:
    names = [*GATES, BLEND]
    if name not in names:
        near = difflib.get_close_matches(name, names, n=1)
        hint = f"did you mean '{near[0]}'?" if near else f"the gates are {', '.join(names)}"
        raise ValueError(f"there is no gate '{name}'; {hint}")
    return name


def with_own_job(names: Iterable[str]) -> list[str]:
    """The gates that `names` call for, less those that the round trip has already measured."""
    wanted = {part for name in names for part in (BLEND_BRINGS if name == BLEND else [name])}
    return [name for name, entry in GATES.items() if name in wanted and entry.module != "measured"]


def open_gate(name: str, config: "Config", kind: str) -> "Gate":
    try:
        known_gate(name)
    except ValueError as error:
        raise AuditError(str(error)) from None
    if name not in GATES or kind not in GATES[name].scores:
        raise AuditError(f"The {name} gate can't score {kind}")
    return import_module(f"{__name__}.{GATES[name].module}").open_gate(name, config, kind)
