"""Receipts, which tell Snakemake of the changes that files' times can't show.

These changes are an input replaced by an older file, an output that is damaged or that `audit()`
wrote, an edit to this package, and a plugin that has to run afresh. A job's receipt is one of its
inputs. The job fills it in and dates it 1970. A stale one gets today's date, so the job reruns.
"""

import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from roundtrip_audit.config.paths import Layout, package_digest
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline.ownership import is_damaged, named_files, record_of
from roundtrip_audit.plugins.parts import LOADED
from roundtrip_audit.records import Json
from roundtrip_audit.stages import Job
from roundtrip_audit.store.artifacts import write_text
from roundtrip_audit.store.hashing import file_sha256

SHARD_MARKER = ".done"  # an empty file, which Snakemake deletes after the job
AFRESH = "own code that runs afresh"


@contextmanager
def issuing(receipt: Path, inputs: Sequence[Path], config: Config, job: Job) -> Iterator[None]:
    """Surround a job, and write its receipt if it succeeds and no input changed meanwhile."""
    write_text(receipt, "")
    hashes = {str(file): file_sha256(file) for file in inputs if file.suffix != SHARD_MARKER}
    yield
    if changed := _changed(hashes):
        raise AuditError(
            f"{changed[0]} changed while the {job.name} job was under way, so its result may mix "
            "two versions. Run again."
        )
    content = {"inputs": hashes, "rest": _rest(config.layout, job)}
    watches = (config.each_system[job.part] if job.stage == "system" else config).watch
    write_text(receipt, AFRESH if LOADED and not watches else json.dumps(content))
    os.utime(receipt, (0, 0))


def check(receipt: Path, config: Config, job: Job) -> bool:
    """Touch a stale receipt so that its job reruns. Return whether a plugin is the reason."""
    layout, text = config.layout, receipt.read_text(errors="replace") if receipt.exists() else ""
    with suppress(ValueError, OSError):
        stored, made = json.loads(text), max(file.stat().st_mtime for file in job.outputs)
        # Snakemake itself sees the inputs that are newer than the outputs, and names them.
        changed = _changed(stored["inputs"])
        unseen = [file for file in changed if file.stat().st_mtime <= made or file.is_symlink()]
        damaged = {file.resolve() for file in job.files if is_damaged(layout, file)}
        damaged = damaged and damaged - named_files(config)
        if stored["rest"] == _rest(layout, job) and not unseen and not damaged:
            os.utime(receipt, (0, 0))  # a copy of the folder may have lost that date
            return False
    is_afresh = text.startswith(AFRESH)
    # Snakemake overlooks a new date if the content is what it saw last time.
    write_text(receipt, f"{AFRESH if is_afresh else 'due'} at {time.time()}")
    return is_afresh


def _rest(layout: Layout, job: Job) -> Json:
    return {"package": package_digest(), "outputs": [record_of(layout, file) for file in job.files]}


def _changed(hashes: dict[str, str]) -> list[Path]:
    return [Path(name) for name, sha256 in hashes.items() if file_sha256(Path(name)) != sha256]
