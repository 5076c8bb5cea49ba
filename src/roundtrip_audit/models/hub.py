"""Which version of a model a name stands for, found without loading it."""

from pathlib import Path

from roundtrip_audit.errors import AuditError
from roundtrip_audit.store.hashing import folder_digest


def revision(name: str) -> str:
    """Give a model's commit on the hub, or a digest of its files when `name` is a folder."""
    if Path(name).is_dir():
        return folder_digest(Path(name))
    return model_file(name, "config.json").parent.name


def model_file(name: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    if Path(name).is_dir():
        return Path(name, file)
    try:
        return Path(hf_hub_download(name, file))
    except (OSError, ValueError) as error:
        cause = str(error).strip().split("\n")[0]
        raise AuditError(f"The model {name} is no folder, and can't be fetched: {cause}") from None
