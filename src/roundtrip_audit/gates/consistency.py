"""A gate that scores the share of several sampled outputs that disagree with the given one."""

from collections.abc import Sequence

import numpy as np

from roundtrip_audit.codecs import for_another_decode, open_codec, open_to_decode, sample_vectors
from roundtrip_audit.config.gates import ANSWERS, ROUND_TRIPS
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates import nli
from roundtrip_audit.gates.protocol import Case, Gate, Score
from roundtrip_audit.gates.windows import claim
from roundtrip_audit.models.answering import Answer, open_answerer


def open_gate(name: str, config: Config, kind: str) -> Gate:
    agreement, samples = nli.open_gate("entailment", config, ROUND_TRIPS), config.detectors.samples

    def score(cases: Sequence[Case]) -> list[Score]:
        if kind != ANSWERS:
            return list(map(Score, _disagreement(cases, _decode_again(cases, config), agreement)))
        answerer, asked = open_answerer(config), [(c.question, c.source) for c in cases]
        draws = [answerer.answer(asked, draw) for draw in range(1, samples)]
        shares = _disagreement(cases, [[a.text for a in draw] for draw in draws], agreement)
        return [_priced(s, answers, config) for s, *answers in zip(shares, *draws, strict=True)]

    return Gate(score, agreement.signals, agreement.identity | {"samples": samples})


def _disagreement(cases: Sequence[Case], draws: list[list[str]], agreement: Gate) -> list[float]:
    comparisons = [
        [Case(claim(case), claim(Case("", text, case.question))) for text in texts]
        for case, *texts in zip(cases, *draws, strict=True)
    ]
    distinct = dict.fromkeys(case for group in comparisons for case in group)
    differing = [case for case in distinct if case.source != case.output]
    doubts = zip(differing, agreement.score(differing), strict=True)
    disagree = {case for case, doubt in doubts if (doubt.score or 0) > 0.5}
    return [sum(case in disagree for case in group) / (len(draws) + 1) for group in comparisons]


def _priced(share: float, answers: Sequence[Answer], config: Config) -> Score:
    if any(answer.failed for answer in answers):
        return Score(None, "the LLM gave no usable answer")
    calls = len(answers) if config.grounding.answerer == "llm" else None
    return Score(share, calls=calls, tokens=sum(a.tokens or 0 for a in answers) or None)


def _decode_again(cases: Sequence[Case], config: Config) -> list[list[str]]:
    # Conditions that decode the same vector share their draws.
    keys = [(c.source, b"" if c.vector is None else c.vector.tobytes()) for c in cases]
    distinct = dict(zip(keys, cases, strict=True))
    texts = [case.source for case in distinct.values()]
    known = [case.vector for case in distinct.values() if case.vector is not None]
    if "" in texts:  # vectors without their originals
        sample_vectors(codec := open_to_decode(config, config.layout.weights.exists()))
    else:
        codec = open_codec(config)
    vectors = np.stack(known) if len(known) == len(texts) else codec.encode(texts)
    codecs = (
        for_another_decode(codec, config, "nucleus", n) for n in range(1, config.detectors.samples)
    )
    draws = (dict(zip(distinct, c.decode(texts, vectors)["nucleus"], strict=True)) for c in codecs)
    return [[outputs[key].text for key in keys] for outputs in draws]
