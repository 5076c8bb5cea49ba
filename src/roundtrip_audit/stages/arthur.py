"""Stage: tune the answering model, ordinarily or against Merlin and Morgana."""

from roundtrip_audit.config import Config
from roundtrip_audit.grounding.merlin_arthur import train_arthur
from roundtrip_audit.grounding.questions import requests_of, stored_questions


def parts(config: Config) -> list[str]:
    return [name for name, settings in config.grounding.arthurs.items() if settings]


def run_part(config: Config, name: str) -> None:
    settings = config.grounding.arthurs[name]
    assert settings
    requests = requests_of(stored_questions(config, held_out=False))
    train_arthur(requests, config, settings, config.layout.grounding.arthur(name))
