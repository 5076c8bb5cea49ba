"""The round trip's measurements of a pair, and the linear map from each to a gate's score."""

from typing import Any, NamedTuple


class Measure(NamedTuple):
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
