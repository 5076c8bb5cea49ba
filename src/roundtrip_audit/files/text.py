"""A user's file as text, however it was saved."""

import gzip
import io
import logging
import re
import unicodedata
import zlib
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from roundtrip_audit.errors import AuditError

MAX_FILE_BYTES = 1 << 30
CHUNK_BYTES = 1 << 20  # a read reserves all that it asks for
MAX_LINE_CHARACTERS = 1_000_000
DETECTION: dict[str, Any] = {
    "cp_isolation": ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"],
    "threshold": 0.6,  # of messiness; the default refuses a file with a decoder's loop in it
    "preemptive_behaviour": False,  # or a sentence about an encoding would be taken to declare one
}

log = logging.getLogger(__name__)


def read_bytes(path: Path) -> bytes:
    """Read a file's content, unpacking it if it is gzip."""
    content = io.BytesIO()
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")
            too_large = path.stat().st_size > MAX_FILE_BYTES
            stream = gzip.GzipFile(fileobj=file) if packed else file
            while not too_large and content.write(stream.read(CHUNK_BYTES)):
                too_large = content.tell() > MAX_FILE_BYTES
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise AuditError(f"{path} can't be read: {cause}") from None
    if too_large:
        raise AuditError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes; split it")
    return content.getvalue()


def read_text(path: Path) -> str:
    """Read a file's text in any usual encoding, with every kind of line end as "\\n"."""
    found = from_bytes(read_bytes(path), **DETECTION).best()
    if found is None:
        raise AuditError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    if found.encoding == "cp1252":
        log.warning("%s is not UTF-8; reading it as Windows-1252", path)
    if "\0" in (text := str(found)):
        raise AuditError(f"{path} is not a text file")
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text


def read_plain_text(path: Path) -> str:
    """Read the text of a file in which no line may be over the limit."""
    text = read_text(path)
    check_line_lengths(text, path)
    return text


def tidy(text: str) -> str:
    """Strip outer space and compose accents, as either could hide an exact match."""
    return unicodedata.normalize("NFC", text.strip())


def check_line_lengths(text: str, path: Path) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise AuditError(
                f"{path}, line {number}: over the limit of {MAX_LINE_CHARACTERS:,} characters"
            )
