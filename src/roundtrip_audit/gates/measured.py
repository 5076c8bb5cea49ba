"""The gates that need no further model, since the round trip has measured their scores."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from roundtrip_audit.codecs import open_codec
from roundtrip_audit.codecs.vectors import cosine
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.protocol import Case, Gate, Score


class Measure(NamedTuple):
    """A measurement of a pair, and the linear map from it to a gate's score."""

    column: str
    offset: float
    slope: float
    signal: str

    def suspicion(self, value: Any) -> Any:
        return self.offset + self.slope * value


MEASURES = {
    "cosine": Measure("cosine", 1, -1, "sentence embedding"),
    "logprob": Measure("mean_log_probability", 0, -1, "the decoder's probabilities"),
    "min-logprob": Measure("lowest_log_probability", 0, -1, "the decoder's probabilities"),
    "entropy": Measure("mean_entropy", 0, 1, "the decoder's probabilities"),
    "chrf": Measure("chrf", 1, -0.01, "word overlap"),
    "length": Measure("tokens", 0, 1, "length"),
}


def open_gate(name: str, config: Config, kind: str) -> Gate:
    measure = MEASURES[name]

    def score(cases: Sequence[Case]) -> list[Score]:
        values: Sequence[Any] = [case.pair and getattr(case.pair, measure.column) for case in cases]
        if cases and all(value is None for value in values):
            values = _measure_now(name, config, cases)
        unmeasured = Score(None, f"no {measure.column}")
        return [unmeasured if v is None else Score(measure.suspicion(v)) for v in values]

    return Gate(score, [measure.signal])


def _measure_now(name: str, config: Config, cases: Sequence[Case]) -> list[float]:
    lacking = f"The {name} gate needs a `{MEASURES[name].column}` column"
    if name == "length":
        return [len((case.output if case.question else case.source).split()) for case in cases]
    if name != "cosine":
        raise AuditError(f"{lacking}, as the native engine, seq2seq and translation write")
    found: dict[Case, float] = {}
    try:
        for language in dict.fromkeys(case.language for case in cases):
            group = [case for case in cases if case.language == language]
            codec = open_codec(config.model_copy(update={"language": language}))
            vectors = codec.encode([text for case in group for text in (case.source, case.output)])
            found.update(zip(group, map(cosine, vectors[0::2], vectors[1::2]), strict=True))
    except AuditError as error:
        raise AuditError(
            f"{lacking}, or the codec to encode with; `similarity` needs neither. {error}"
        ) from None
    return [found[case] for case in cases]
