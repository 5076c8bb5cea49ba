"""From what a user typed (a file, folder, glob or hf:// path) to local files."""

import fnmatch
import glob
import logging
from pathlib import Path

from roundtrip_audit.errors import AuditError

PROSE_SUFFIXES = {".txt", ".text", ".md", ".markdown"}
TABLE_SUFFIXES = {".csv", ".tsv", ".tab", ".xlsx", ".json", ".jsonl", ".ndjson", ".parquet"}
HUB_PREFIX = "hf://datasets/"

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


def _within(folder: Path) -> list[Path]:
    visible = [
        file
        for file in sorted(folder.rglob("*"))
        # Spreadsheet programs leave "~$" lock files beside an open workbook.
        if file.is_file()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(folder).parts)
    ]
    known = [file for file in visible if suffix_of(file) in PROSE_SUFFIXES | TABLE_SUFFIXES]
    if len(known) < len(visible):
        log.warning("%s: passing over %d files of other kinds", folder, len(visible) - len(known))
    return known


def _download(source: str) -> list[Path]:
    from huggingface_hub import HfApi, hf_hub_download
    from huggingface_hub.errors import HFValidationError

    parts = source.removeprefix(HUB_PREFIX).split("/", 2)
    if not source.startswith(HUB_PREFIX) or len(parts) < 3 or not parts[2]:
        raise AuditError(f"{source}: write {HUB_PREFIX}OWNER/NAME[@REVISION]/PATH")
    owner, name, pattern = parts
    name, _, revision = name.partition("@")
    repository = f"{owner}/{name}"
    try:
        info = HfApi().dataset_info(repository, revision=revision or None, timeout=10)
        names = sorted(file.rfilename for file in info.siblings or [])
        wanted = fnmatch.filter(names, pattern) or fnmatch.filter(names, f"{pattern.rstrip('/')}/*")
        files = [
            Path(hf_hub_download(repository, file, repo_type="dataset", revision=info.sha))
            for file in wanted
        ]
    except (OSError, HFValidationError) as error:
        raise AuditError(f"{source} can't be downloaded: {error}") from None
    if not files:
        raise AuditError(f"{source}: no file in {repository} matches {pattern}")
    return files
