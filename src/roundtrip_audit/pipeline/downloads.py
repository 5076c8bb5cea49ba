"""Filling the caches that a cluster's nodes share, without loading a model."""

from functools import cache
from pathlib import Path

from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.jinja"]
# In Transformers' order of preference. A repository often holds both, and other formats too.
WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]


@cache
def download_model(name: str, weights: bool = True) -> Path:
    """Give the folder of a model's settings, tokenizer and weights, fetching any that it lacks."""
    from huggingface_hub import snapshot_download

    if Path(name).is_dir():
        return Path(name)
    cause = "the hub can't be reached, or has no PyTorch weights for it"
    try:
        for wanted in WEIGHT_FILES if weights else ["config.json"]:
            patterns = [*SMALL_FILES, wanted]
            folder = Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns="*/*"))
            if any(folder.glob(wanted)):
                return folder
    except (OSError, ValueError) as error:
        cause = str(error).strip().split("\n")[0]
    raise AuditError(f"The model {name} can't be downloaded for the cluster's jobs: {cause}")


def download_sonar(config: Config) -> None:
    from roundtrip_audit.codecs.sonar.weights import download_missing

    if config.sonar.weights is None:
        download_missing(config.sonar)


def download_codec(config: Config) -> None:
    if config.codec == "sonar":
        download_sonar(config)
    for setting, name in config.codec_settings:
        if setting.endswith(("model", "encoder")):
            download_model(name)
