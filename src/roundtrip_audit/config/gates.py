"""The gates that settings can name: what each needs, and which settings decide its scores."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from roundtrip_audit.config.codecs import CODECS
from roundtrip_audit.config.values import OneOrMore, Precision
from roundtrip_audit.errors import AuditError
from roundtrip_audit.plugins.parts import OWN_FORM, is_own, short_name
from roundtrip_audit.readers.schema import Strict

VECTOR, SOURCE = TRACKS = "vector", "source"  # what a gate needs besides the output
ROUND_TRIPS, ANSWERS = BOTH = "round trips", "answers"


class DetectorSettings(Strict):
    nli_model: str
    similarity_model: str
    hhem_model: str
    reader_model: str
    precision: Precision
    samples: Annotated[int, Field(ge=2)]


class VerifierSettings(Strict):
    base: str
    preset: Literal["auto", "cpu", "gpu"]
    examples: Annotated[int, Field(ge=16)]
    labelled: Annotated[list[str], OneOrMore]
    adapter: Path | None


@dataclass(frozen=True)
class GateEntry:
    module: str  # in the gates package
    track: str
    scores: tuple[str, ...] = (ROUND_TRIPS,)
    settings: tuple[str, ...] = ()  # the keys of `detectors` that can change its scores
    threshold: float | None = 0.5  # the usual one, for accuracy on answers
    version: int = 1  # raised when an edit changes its scores


NLI = ("nli_model", "precision")
GATES = {
    "cosine": GateEntry("measured", VECTOR),
    "logprob": GateEntry("measured", VECTOR),
    "min-logprob": GateEntry("measured", VECTOR),
    "entropy": GateEntry("measured", VECTOR),
    "consistency": GateEntry("consistency", VECTOR, BOTH, (*NLI, "samples"), 0.25, version=2),
    "chrf": GateEntry("measured", SOURCE),
    "length": GateEntry("measured", SOURCE, BOTH, threshold=None),
    "words": GateEntry("changed_words", SOURCE, BOTH, version=5),
    "similarity": GateEntry("similarity", SOURCE, BOTH, ("similarity_model",), version=2),
    "contradiction": GateEntry("nli", SOURCE, BOTH, NLI, version=2),
    "entailment": GateEntry("nli", SOURCE, BOTH, NLI, version=2),
    "hhem": GateEntry("hhem", SOURCE, BOTH, ("hhem_model", "precision"), version=2),
    "reader": GateEntry("reader", SOURCE, (ANSWERS,), ("reader_model", "precision"), version=2),
    "cot": GateEntry("reasoning", SOURCE, BOTH),
    "cot-vote": GateEntry("reasoning", SOURCE, BOTH, ("samples",)),
    "verifier": GateEntry("verifier.gate", SOURCE, BOTH, ("precision",), version=2),
}
OWN = GateEntry("own", SOURCE, BOTH, threshold=None)  # its scale is unknown
BLEND = "blend"
BLENDS = {SOURCE: BLEND, VECTOR: "vector-blend"}
BLEND_BRINGS = ("words", "similarity", "entailment")
CODEC_SETTINGS = {"language", "codec", "decoding", *CODECS}


def known_gate(name: str) -> str:
    names = [*GATES, BLEND]
    if name not in names and not is_own(name):
        near = difflib.get_close_matches(name, names, n=1)
        every = f"{', '.join(names)}, and your own as {OWN_FORM}"
        hint = f"did you mean '{near[0]}'?" if near else f"the gates are {every}"
        raise ValueError(f"there is no gate '{name}'; {hint}")
    return name


def distinct_gates(names: list[str]) -> list[str]:
    """Refuse two gates with the same short name, since it names their tables, jobs and files."""

    def in_a_rule(name: str) -> str:
        return short_name(name).replace("-", "_").casefold()  # as some file systems fold case

    taken = {in_a_rule(name): name for name in [*GATES, *BLENDS.values()]}
    for name in names:
        if (other := taken.setdefault(in_a_rule(name), name)) != name:
            raise ValueError(f"the gates {other} and {name} share a name; rename yours")
    return names


GateName = Annotated[str, AfterValidator(known_gate)]
GateNames = Annotated[list[GateName], OneOrMore, AfterValidator(distinct_gates)]


def entry_of(name: str) -> GateEntry:
    return GATES.get(name, OWN)


def full_name(short: str, listed: Iterable[str]) -> str:
    """The gate of `listed` that has this short name, or else the built-in gate of that name."""
    return next((name for name in listed if short_name(name) == short), short)


def scored_separately(names: Sequence[str]) -> list[str]:
    """The short names of the gates that need a scoring job, as the round trip's measures don't."""
    wanted = {part for name in names for part in (BLEND_BRINGS if name == BLEND else [name])}
    built_in = [name for name in GATES if name in wanted and GATES[name].module != "measured"]
    return [*built_in, *dict.fromkeys(map(short_name, filter(is_own, names)))]


def usable_gate(name: str, kind: str) -> GateEntry:
    """Look up a gate, and raise AuditError unless it can score this kind of output by itself."""
    try:
        known_gate(name)
    except ValueError as error:
        raise AuditError(str(error)) from None
    if name == BLEND:
        raise AuditError(f"{BLEND} is fitted to a study's labels, so only `gates` can list it")
    if kind not in entry_of(name).scores:
        raise AuditError(f"The {name} gate can't score {kind}")
    return entry_of(name)


def settings_used_by(gate: str) -> set[str]:
    """The top-level settings that a gate reads. A saved gate may read any gate's."""
    codec, llm = CODEC_SETTINGS, {"judge", "llm", "verdict_cache"}
    further = {"cosine": codec, "cot": llm, "cot-vote": llm, "verifier": {"verifier"}}
    further |= dict.fromkeys(("logprob", "min-logprob", "entropy"), codec)
    further["consistency"] = codec | llm | {"grounding", "seed"}
    saved = gate not in GATES and not is_own(gate)
    used = codec | llm | {"verifier", "gates"} if saved else further.get(gate, set())
    return {"out", "device", "detectors", "columns", "language", *used}
