"""Finding a model's folder and its revision, without loading it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from roundtrip_audit.errors import AuditError
from roundtrip_audit.store.hashing import PINS, file_sha256, folder_digest, pinned

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.jinja"]
# In Transformers' order of preference. A repository often holds both, and other formats too.
WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]
# The models that the embedded judge has a head or coefficients for, by their weights' SHA-256.
KNOWN_WEIGHTS = {
    "c03cd208bf920b4fbbb182a0535859a566e8acc3477d2b536bf87b769978524b": (
        "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
    ),
    "7c8e29f1115986d032e92b0fbaa0bdef1062a46f658b08705f237c05014a8541": (
        "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"
    ),
    "ec9c5b6a08b60d7a01b465c7ed44b496244dfd1bed3274c95875a74cea89ab35": (
        "cross-encoder/nli-MiniLM2-L6-H768"
    ),
}
_COPIES: dict[str, Path] = {}  # the user's folder of a known model, by that model's name


def known_as(name: str) -> str:
    """Map a pinned model's commit or local copy to its plain name. A copy is then what loads."""
    if (weights := Path(name, "model.safetensors")).is_file():
        if known := KNOWN_WEIGHTS.get(file_sha256(weights)):
            _COPIES[known] = weights.parent.absolute()
        return known or name
    repository, commit = pinned(name)
    return repository if commit == PINS.get(repository) else name


def revision(name: str) -> str:
    """Give a model's commit on the hub, or a digest of its files when `name` is a folder."""
    if Path(name).is_dir():
        return folder_digest(Path(name))
    return PINS[name] if _copy_of(name) else model_file(name, "config.json").parent.name


def model_file(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    if folder := _copy_of(name):
        return folder / file
    repository, wanted = pinned(name)
    with _fetching(name):
        return Path(hf_hub_download(repository, file, revision=wanted))


def model_folder(name: str, weights: bool = True) -> Path:
    """Give the folder of a model's settings, tokenizer and weights, fetching any that it lacks."""
    return _copy_of(name) or _snapshot(name, weights)


def _copy_of(name: str) -> Path | None:
    folder = _COPIES.get(name, Path(name))
    return folder if folder.is_dir() else None


@cache
def _snapshot(name: str, weights: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import tqdm

    class NoCountOfFiles(tqdm):  # which would show on every load; a real download has its own bar
        def __init__(self, *arguments: object, **options: object) -> None:
            super().__init__(*arguments, **options | {"disable": True})

    folder = model_file(name, "config.json").parent
    for wanted in WEIGHT_FILES if weights else ["config.json"]:
        with _fetching(name):  # without a network, it gives what the cache holds
            snapshot_download(
                pinned(name)[0],
                revision=folder.name,
                allow_patterns=[*SMALL_FILES, wanted],
                ignore_patterns="*/*",
                tqdm_class=NoCountOfFiles,
            )
        if any(folder.glob(wanted)):
            return folder
    raise AuditError(f"The model {name} has no PyTorch weights, or the hub can't be reached")


@contextmanager
def _fetching(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = str(error).strip().split("\n")[0]
        raise AuditError(f"The model {name} is no folder, and can't be fetched: {cause}") from None
