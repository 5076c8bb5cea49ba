"""Stage: one gate's score for each held-out answer."""

from roundtrip_audit.config import Config
from roundtrip_audit.gates import ANSWERS
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.scoring import write_scores
from roundtrip_audit.grounding.questions import stored_questions


def parts(config: Config) -> list[str]:
    return config.grounding.detectors


def run_part(config: Config, name: str) -> None:
    cases = dict(enumerate(map(Case.of_answer, stored_questions(config, held_out=True))))
    write_scores(name, config, ANSWERS, cases, config.layout.grounding.scores(name))
