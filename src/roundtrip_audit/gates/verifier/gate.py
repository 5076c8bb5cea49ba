"""A gate that scores the verifier's probability of answering "no"."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from scipy.special import expit

from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Gate, Score
from roundtrip_audit.gates.verifier import PURPOSE, adapter_folder
from roundtrip_audit.gates.windows import worst_supported
from roundtrip_audit.models.hub import revision
from roundtrip_audit.models.tuning.adapters import read_adapter
from roundtrip_audit.models.tuning.language_model import LanguageModel, Prompt
from roundtrip_audit.records import digest

YES, NO = "yes", "no"

log = logging.getLogger(__name__)


def open_gate(name: str, config: Config, kind: str) -> Gate:
    base, folder = config.verifier.base, adapter_folder(config, kind)
    trained, seen = config.verifier.adapter is not None or folder.exists(), set[str]()
    if trained:
        record = read_adapter(folder, PURPOSE)
        base, seen = record["base"], set(record["sources"])
        if record["trained_on"] != kind:
            log.warning("%s was trained on %s, not on %s", folder, record["trained_on"], kind)
    else:
        log.warning("There is no adapter in %s, so the verifier is the untrained %s", folder, base)
    precision = config.detectors.precision
    model = LanguageModel(base, config.device, precision, folder if trained else None)

    def read(cases: Sequence[Case]) -> list[Score]:
        prompts = list(map(prompt_for, cases))
        return [
            Score(float(expit(odds)), features={"log-odds": odds}, tokens=model.length(prompt))
            for prompt, odds in zip(prompts, model.log_odds(prompts, NO, YES), strict=True)
        ]

    def score(cases: Sequence[Case]) -> list[Score]:
        scores = worst_supported(cases, model.tokenizer, read, model.limit)
        return [
            replace(score, seen=True, reason="the verifier was trained on this source")
            if digest(case.source) in seen
            else score
            for case, score in zip(cases, scores, strict=True)
        ]

    identity = {base: revision(base), "adapter": record["digest"] if trained else "none"}
    return Gate(score, [f"{base} as a verifier"], identity)


def prompt_for(case: Case) -> Prompt:
    """Build a case's prompt, in the wording that stored adapters were trained on."""
    if case.question:
        text = (
            f"{case.source}\n\nQuestion: {case.question}\nAnswer: {case.output}\n\n"
            "Does the text above support this answer to this question? Say yes or no."
        )
    else:
        text = (
            f"Sentence 1: {case.source}\nSentence 2: {case.output}\n"
            "Do these two sentences mean exactly the same? Say yes or no."
        )
    return Prompt((text,))
