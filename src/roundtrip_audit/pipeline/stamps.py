"""Stamps: each job's record of the files that it wrote, and of what it made them from."""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from roundtrip_audit.config.paths import Layout
from roundtrip_audit.errors import AuditError
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.store.hashing import file_sha256


class Content(NamedTuple):
    size: int
    sha256: str

    @classmethod
    def of(cls, file: Path) -> "Content":
        return cls(file.stat().st_size, file_sha256(file))


UNKNOWN = Content(0, "")  # of a file that is ours, but that the user may have edited


@dataclass(frozen=True)
class Stamp:
    """Without a recipe, it vouches for nothing and says only which files are the job's."""

    outputs: dict[str, Content] = field(default_factory=dict)  # by path in the output folder
    recipe: str | None = None  # a digest of the job's settings and of those of the jobs before it
    inputs: dict[str, str | None] = field(default_factory=dict)  # the results that it built on
    used: dict[str, str] = field(default_factory=dict)  # files that users' code read, and hashes
    code: str | None = None  # for a cheap job, a digest of this package and of the files it read
    result: str | None = None  # a digest that changes whenever later jobs have to run again


def read_stamps(layout: Layout) -> dict[str, Stamp]:
    """By job. A damaged stamp is as good as none."""
    stamps = {}
    for file in layout.stamps.glob("*.stamp"):
        with suppress(AuditError):
            fields = read_artifact(file, "stamp")["stamp"]
            outputs = {name: Content(*content) for name, content in fields["outputs"].items()}
            stamps[file.stem] = Stamp(**fields | {"outputs": outputs})
    return stamps


def write_stamp(layout: Layout, job: str, stamp: Stamp) -> None:
    write_artifact(layout.stamp(job), "stamp", stamp=vars(stamp))


def is_damaged(file: Path, written: Content) -> bool:
    """Whether an output has to be made again. Any other change is left to its editor."""
    if not file.is_file():
        return True
    if (now := Content.of(file)) == written:
        return False
    if now.size < written.size or file.suffix in (".md", ".html"):  # these must show this run
        return True
    if file.suffix != ".json":
        return False
    with suppress(ValueError):
        return not json.loads(file.read_bytes())
    return True
