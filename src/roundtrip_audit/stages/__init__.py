"""The stages. Each is a function that gives its jobs under a run's settings.

Every start of Snakemake calls them all, so slow imports wait until a job runs. A new stage takes
its function, a line here, and a rule.
"""

from collections.abc import Callable, Iterable

from roundtrip_audit.config.settings import Config
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.stages import (
    agreement,
    gates,
    grounding,
    judge,
    mitigations,
    pairs,
    report,
    sources,
)

# A stage stands below those that it comes after.
STAGES: dict[str, Callable[[Config], Iterable[Job]]] = {
    "weights": sources.weights,
    "corpus": sources.corpus,
    "system": pairs.systems,
    "roundtrip": pairs.roundtrip,
    "judge": judge.judge,
    "subsample": agreement.subsample,
    "second_judge": judge.second_judge,
    "calibration": agreement.calibration,
    "hand_labels": agreement.hand_labels,
    "verifier": gates.verifier,
    "gate": gates.gates,
    "analysis": report.analysis,
    "report": report.report,
    "planted": judge.planted,
    "candidates": mitigations.candidates,
    "mitigations": mitigations.mitigations,
    "questions": grounding.questions,
    "answer_verifier": grounding.answer_verifier,
    "answers": grounding.answers,
    "answer_gate": grounding.answer_gates,
    "arthur": grounding.arthurs,
    "certificate": grounding.certificates,
    "grounding": grounding.grounding,
}


def all_jobs(config: Config) -> list[Job]:
    return [job for stage in STAGES.values() for job in stage(config)]
