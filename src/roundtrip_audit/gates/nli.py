"""`contradiction` and `entailment`, from an NLI cross-encoder."""

from collections.abc import Sequence

from scipy.special import expit

from roundtrip_audit.config.gates import ANSWERS
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Gate, Score
from roundtrip_audit.gates.windows import claim, windowed_gate
from roundtrip_audit.judges.embedded.signals import nli_signals
from roundtrip_audit.models.nli import NliModel


def open_gate(name: str, config: Config, kind: str) -> Gate:
    model = config.detectors.nli_model
    nli = NliModel(model, config.detectors.precision, config.device, "Reading")

    def one_way(cases: Sequence[Case]) -> list[Score]:
        readings = nli.read([(case.source, claim(case)) for case in cases])
        odds = [r.doubt if name == "entailment" else r.contradiction_alone for r in readings]
        return [Score(float(expit(value)), features={"log-odds": value}) for value in odds]

    def both_ways(cases: Sequence[Case]) -> list[Score]:
        forward = nli.read([(case.source, case.output) for case in cases])
        backward = nli.read([(case.output, case.source) for case in cases])
        return [
            Score(float(expit(signals["greater doubt"])), features=signals)
            for signals in map(nli_signals, forward, backward)
        ]

    # An answer need not entail its context, so it is read one way only.
    score = both_ways if name == "entailment" and kind != ANSWERS else one_way
    return windowed_gate(model, nli.tokenizer, score, ["NLI", model])
