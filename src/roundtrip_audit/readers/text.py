"""Reading a user's file as text, in any usual encoding and gzipped or not."""

import gzip
import io
import logging
import math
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
    "threshold": math.inf,  # of messiness, or a decoder's loop would rule out valid UTF-8
    "preemptive_behaviour": False,  # or a sentence about an encoding would be taken to declare one
}
UTF_8 = ("ascii", "utf_8")
MOST_MESS = 0.6  # the most messiness allowed in an encoding other than UTF-8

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
    return _decoded(path).replace("\r", "\n")


def read_plain_text(path: Path) -> str:
    """Read a text file whose lines end in "\\n", or all in "\\r". Refuse an overlong line."""
    text = _decoded(path)
    if text.count("\n") < min(2, text.count("\r")):  # an editor may have added one at the end
        text = text.replace("\r", "\n")
    elif inside := re.search(r"[^\r\n]\r+\S", text):
        line = text.count("\n", 0, inside.start()) + 1
        log.warning("%s, line %d: a carriage return inside a line does not end it", path, line)
    check_line_lengths(text, path)
    return text


def _decoded(path: Path) -> str:
    readings = from_bytes(content := read_bytes(path), **DETECTION)
    # Unmarked UTF-16 can be valid UTF-8 too, but only with zero bytes, which no text holds.
    valid = [one for one in readings if one.encoding in UTF_8 and b"\0" not in content]
    if not (possible := valid or [one for one in readings if one.chaos < MOST_MESS]):
        raise AuditError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    if possible[0].encoding == "cp1252":
        log.warning("%s is not UTF-8; reading it as Windows-1252", path)
    if "\0" in (text := str(possible[0])):
        raise AuditError(f"{path} is not a text file")
    return re.sub(r"(?<!\r)\r+\n", "\n", text) if "\r" in text else text


def tidy(text: str) -> str:
    """Strip outer space and compose accents, as either could hide an exact match."""
    return unicodedata.normalize("NFC", text.strip())


def check_characters(text: str, name: str) -> None:
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise AuditError(f"{name} holds half of a Unicode surrogate pair")


def check_line_lengths(text: str, path: Path) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise AuditError(
                f"{path}, line {number}: over the limit of {MAX_LINE_CHARACTERS:,} characters"
            )
