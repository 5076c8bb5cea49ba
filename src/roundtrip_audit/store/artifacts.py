"""Versioned JSON artifacts and ledgers, written so that a kill never leaves half of one."""

import json
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock
from pydantic_core import from_json

from roundtrip_audit.errors import AuditError
from roundtrip_audit.records import Json, Pair
from roundtrip_audit.store.migrations import upgraded, version_of

_line = json.JSONEncoder(allow_nan=False, ensure_ascii=False, default=vars).encode


class Damaged(AuditError):
    """A file of ours that no longer parses."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, encoding: str = "utf-8") -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding=encoding, newline="")


def write_artifact(path: Path, kind: str, rows: Iterable[Any] | None = None, **fields: Any) -> None:
    """Write a JSON file in which each row, a dataclass or a dict, has a line to grep and diff."""
    content = {"format": kind, "version": version_of(kind), **fields}
    text = json.dumps(content, allow_nan=False, ensure_ascii=False, indent=1)
    if rows is not None:
        lines = ",\n".join(map(_line, rows))
        text = text.removesuffix("\n}") + f',\n "rows": [\n{lines}\n]}}'
    write_text(path, text + "\n")


def read_artifact(path: Path, kind: str) -> Any:
    """Read an artifact, migrated to today's format. The type of the result depends on `kind`."""
    if not path.is_file():
        raise AuditError(f"{path} does not exist; run the workflow first, or check `out`")
    return upgraded(_parse(path.read_bytes(), kind, path))


def is_artifact(path: Path) -> bool:
    """Whether the file starts as `write_artifact` starts one."""
    with suppress(OSError), path.open("rb") as file:
        return bool(re.match(rb'{\n "format": "[\w-]+",\n "version": ', file.read(64)))
    return False


def read_pairs_artifact(path: Path) -> list[Pair]:
    pairs = []
    for row in read_artifact(path, "pairs")["rows"]:
        pairs.append(pair := object.__new__(Pair))
        vars(pair).update(row)  # as pickle does, since `Pair(**row)` takes longer than the parsing
    return pairs


def append_to_ledger(path: Path, kind: str, **fields: Any) -> None:
    line = _line({"format": kind, "version": version_of(kind), **fields})
    with FileLock(path.with_name(f".{path.name}.lock")):  # shards may append at the same moment
        earlier = path.read_text(encoding="utf-8") if path.exists() else ""
        write_text(path, f"{earlier}{line}\n")


def read_ledger(path: Path, kind: str) -> list[Json]:
    lines = path.read_bytes().split(b"\n") if path.exists() else []
    return [_parse(line, kind, path) for line in lines if line.strip()]


def read_kept_ledger(path: Path, kind: str) -> list[Json]:
    """Read a ledger. If it is damaged, keep a copy, cut it back to before the damage, and stop."""
    try:
        return read_ledger(path, kind)
    except Damaged:
        whole = []
        with suppress(Damaged):
            for line in filter(bytes.strip, path.read_bytes().split(b"\n")):
                whole.append(_line(_parse(line, kind, path)) + "\n")
    kept = set_aside(path)
    write_text(path, "".join(whole))
    raise AuditError(
        f"{path} was damaged, and is kept as {kept.name}. Its first {len(whole)} entries are "
        "saved. Put back a backup if you have one, or run again to go on from those."
    )


def set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    return path.rename(next(name for name in names if not name.exists()))


def _parse(text: bytes, kind: str, path: Path) -> Json:
    try:
        content = from_json(text.removeprefix(BOM_UTF8))
    except ValueError as error:
        raise Damaged(f"{path} is damaged: {error}") from None
    if not isinstance(content, dict) or content.get("format") != kind:
        raise AuditError(f"{path} is not a roundtrip-audit '{kind}' file")
    if content.get("version") not in range(1, version_of(kind) + 1):
        raise AuditError(
            f"{path} has format version {content.get('version')}, and this release reads "
            f"up to {version_of(kind)}; upgrade roundtrip-audit"
        )
    return content
