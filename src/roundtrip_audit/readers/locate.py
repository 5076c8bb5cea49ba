"""Finding the local files that a file name, folder, glob or hf:// path stands for."""

import glob
import json
import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.text import read_text
from roundtrip_audit.store.hashing import file_sha256

PROSE_SUFFIXES = {".txt", ".text", ".md", ".markdown"}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".xlsx", ".json", ".jsonl", ".ndjson", ".parquet"}
ARROW_SUFFIXES = {".arrow", ".feather"}
HUB_PATH = re.compile(r"hf://datasets/([^/]+/[^/@]+)(?:@(refs/\w+/\w+|[^/]+))?/(.+?)/?")

log = logging.getLogger(__name__)


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def locate(source: str) -> list[Path]:
    if source.startswith("hf://"):
        return _download(source)
    path = Path(source).expanduser()
    pattern = glob.escape(str(path)) if path.exists() else str(path)
    matches = sorted(map(Path, glob.glob(pattern, recursive=True)))  # noqa: PTH207
    files = [file for match in matches for file in (_within(match) if match.is_dir() else [match])]
    if not files:
        cause = "holds no file of a known kind" if matches else "does not exist"
        raise AuditError(f"{source} {cause} (looking from {Path.cwd()})")
    return list(dict.fromkeys(files))


def files_fingerprint(sources: Iterable[str]) -> list[str]:
    """The hash of each file that these paths, folders or globs name."""
    return [file_sha256(file) for source in sources for file in locate(source)]


def _within(folder: Path) -> list[Path]:
    visible = [
        file
        for file in sorted(folder.rglob("*"))
        # Spreadsheet programs leave "~$" lock files beside an open workbook.
        if file.is_file()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    ]
    saved = {parent: _data_files(parent) for parent in dict.fromkeys(f.parent for f in visible)}
    listed = [file for files in saved.values() for file in files or ()]
    visible = [file for file in visible if saved[file.parent] is None]
    known = [file for file in visible if suffix_of(file) in PROSE_SUFFIXES | TABLE_SUFFIXES]
    # Beside other tables, an Arrow file may well be a copy of one, or a library's cache.
    known = known or [file for file in visible if suffix_of(file) in ARROW_SUFFIXES]
    if len(known) < len(visible):
        log.warning("%s: passing over %d files of other kinds", folder, len(visible) - len(known))
    return [*known, *listed]


def _data_files(folder: Path) -> list[Path] | None:
    """The data files of a folder that datasets' `save_to_disk` wrote, or None for any other."""
    # A user's own file may also be called state.json or dataset_dict.json.
    with suppress(AuditError, ValueError, LookupError, TypeError):
        listed = json.loads(read_text(folder / "state.json"))["_data_files"]
        return [folder / Path(file["filename"]).name for file in listed]
    with suppress(AuditError, ValueError, LookupError, TypeError):
        json.loads(read_text(folder / "dataset_dict.json"))["splits"]
        return []  # each split has a folder of its own
    return None


def _download(source: str) -> list[Path]:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import filter_repo_objects

    if not (parts := HUB_PATH.fullmatch(source)):
        raise AuditError(f"{source}: write hf://datasets/OWNER/NAME[@REVISION]/PATH")
    name, revision, path = parts[1], unquote(parts[2] or "main"), parts[3]
    patterns = [path, f"{path}/*", path.replace("**/", "")]  # `**` may stand for no folder
    try:
        folder = Path(
            snapshot_download(name, repo_type="dataset", revision=revision, allow_patterns=patterns)
        )
    except (OSError, ValueError) as error:
        raise AuditError(f"{source} can't be downloaded: {error}") from None
    present = sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
    if files := [folder / file for file in filter_repo_objects(present, allow_patterns=patterns)]:
        return files
    raise AuditError(f"{source}: no file in {name} matches {path}")
