"""Stage: one model's certificate on the held-out questions."""

from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import write_artifact
from roundtrip_audit.grounding.certificate import certify
from roundtrip_audit.grounding.questions import requests_of, stored_questions


def parts(config: Config) -> list[str]:
    return list(config.grounding.arthurs)


def run_part(config: Config, name: str) -> None:
    layout = config.layout.grounding
    adapter = layout.arthur(name) if config.grounding.arthurs[name] else None
    figures, rows = certify(requests_of(stored_questions(config, held_out=True)), config, adapter)
    write_artifact(layout.certificate(name), "certificate", rows, figures=figures)
