"""A study's id, which keeps its hand labels apart from those of an earlier study at its path."""

import re
from pathlib import Path
from secrets import token_hex

from roundtrip_audit.config.paths import Layout
from roundtrip_audit.store.artifacts import write_text

ID = "[0-9a-f]{6}"
STUDY_MARK = re.compile(rf"\.study-{ID}")  # in the name of a file that the labelling page saves


def study_id(layout: Layout) -> str:
    """Read the folder's id, after drawing one if it has none. A moved or copied folder keeps it."""
    path = layout.study_id
    if not (path.is_file() and re.fullmatch(ID.encode(), path.read_bytes().strip())):
        write_text(path, token_hex(3) + "\n")
    return path.read_text().strip()


def saved_file(page: Path, study: str) -> Path:
    """The label file that a labelling page saves, as if it lay beside the page."""
    return page.with_suffix(f".study-{study}.jsonl")
