"""Stage: read or generate the questions, and hold some out."""

from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import write_artifact
from roundtrip_audit.grounding.questions import split_questions


def run(config: Config) -> None:
    rows = (vars(row) | {"held_out": held_out} for row, held_out in split_questions(config))
    write_artifact(config.layout.grounding.questions, "questions", rows, file=config.grounding.file)
