"""An adapter's folder: peft's own files, and our record of how they were made."""

import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import Json, digest
from roundtrip_audit.store.artifacts import read_artifact, replacing, write_artifact
from roundtrip_audit.store.hashing import file_sha256

SETTINGS, WEIGHTS, RECORD = "adapter_config.json", "adapter_model.safetensors", "training.json"
ADAPTER_FILES: tuple[str, ...] = (SETTINGS, WEIGHTS, RECORD)


@dataclass(frozen=True)
class Adapter:
    """An adapter that is to be trained: where it goes, and what its record will say."""

    folder: Path
    purpose: str
    recipe: Json  # the settings of its training
    examples: list[Any]  # as JSON; with the recipe, they name the checkpoint
    sources: Iterable[str]  # the examples' source texts, so that no figure is reported on them
    notes: Json

    def write(self, model: Any, record: Json) -> None:
        """Write ADAPTER_FILES into the folder, and leave whatever else is there as it is."""
        path = self.folder / RECORD
        path.unlink(missing_ok=True)  # it is written last, so a folder that has one is whole
        for settings in model.peft_config.values():  # or it would name a folder of this machine
            settings.base_model_name_or_path = record["base"]
        with TemporaryDirectory() as scratch:  # peft also writes a model card, over any README.md
            model.save_pretrained(scratch, save_embedding_layers=False)
            for name in (SETTINGS, WEIGHTS):
                with replacing(self.folder / name) as partial:
                    shutil.copyfile(Path(scratch, name), partial)
        about: Json = {"purpose": self.purpose, "digest": file_sha256(self.folder / WEIGHTS)[:16]}
        about |= self.notes | {"examples": len(self.examples)} | record
        write_artifact(path, "adapter", **about, sources=sorted(set(map(digest, self.sources))))


def read_adapter(folder: Path, purpose: str) -> Json:
    if not (folder / RECORD).is_file():
        raise AuditError(f"{folder} has no {RECORD}, so it is not a finished adapter")
    record = read_artifact(folder / RECORD, "adapter")
    if record["purpose"] != purpose:
        raise AuditError(f"{folder} was trained for {record['purpose']}, not for {purpose}")
    return record
