"""A small language model, tuned to say whether an output is supported."""

from pathlib import Path

from roundtrip_audit.config import Config
from roundtrip_audit.gates import ANSWERS

PURPOSE = "verifying"


def adapter_folder(config: Config, kind: str) -> Path:
    if config.verifier.adapter:
        return config.verifier.adapter.expanduser()
    return (config.layout.grounding if kind == ANSWERS else config.layout).verifier
