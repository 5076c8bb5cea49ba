"""An adapter's folder: peft's own files, and our record of how they were made."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import Json, digest
from roundtrip_audit.store.artifacts import read_artifact, replacing, write_artifact
from roundtrip_audit.store.hashing import file_sha256

SETTINGS, WEIGHTS, RECORD = "adapter_config.json", "adapter_model.safetensors", "training.json"
ADAPTER_FILES: tuple[str, ...] = (SETTINGS, WEIGHTS, RECORD)


def write_adapter(
    model: Any, folder: Path, purpose: str, sources: Iterable[str], **record: Any
) -> None:
    """Write ADAPTER_FILES into `folder`, and leave whatever else is there as it is."""
    path = folder / RECORD
    path.unlink(missing_ok=True)  # it is written last, so a folder that has one is whole
    for settings in model.peft_config.values():  # or it would name a folder of this machine
        settings.base_model_name_or_path = record["base"]
    with TemporaryDirectory() as scratch:  # peft also writes a model card, over any README.md
        model.save_pretrained(scratch, save_embedding_layers=False)
        for name in (SETTINGS, WEIGHTS):
            with replacing(folder / name) as partial:
                shutil.copyfile(Path(scratch, name), partial)
    weights = file_sha256(folder / WEIGHTS)[:16]
    seen = sorted(set(map(digest, sources)))  # so that no figure is reported on them
    write_artifact(path, "adapter", purpose=purpose, digest=weights, **record, sources=seen)


def read_adapter(folder: Path, purpose: str) -> Json:
    if not (folder / RECORD).is_file():
        raise AuditError(f"{folder} has no {RECORD}, so it is not a finished adapter")
    record = read_artifact(folder / RECORD, "adapter")
    if record["purpose"] != purpose:
        raise AuditError(f"{folder} was trained for {record['purpose']}, not for {purpose}")
    return record
