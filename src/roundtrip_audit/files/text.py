"""A user's file as text, however it was saved."""

import codecs
import gzip
import logging
import re
import unicodedata
import zlib
from pathlib import Path

from roundtrip_audit.errors import AuditError

MAX_FILE_BYTES = 1 << 30
MAX_LINE_CHARACTERS = 1_000_000

log = logging.getLogger(__name__)

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzip."""
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")
            too_large = path.stat().st_size > MAX_FILE_BYTES
            stream = gzip.GzipFile(fileobj=file) if packed else file
            data = b"" if too_large else stream.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise AuditError(f"{path} can't be read: {cause}") from None
    if too_large or len(data) > MAX_FILE_BYTES:
        raise AuditError(f"{path} is over the limit of {MAX_FILE_BYTES:,} bytes; split it")
    return data


def read_text(path: Path) -> str:
    """The file's text, with every kind of line end as "\\n"."""
    text = _decode(read_bytes(path), path)
    if "\0" in text:
        raise AuditError(f"{path} is not a text file")
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text


def tidy(text: str) -> str:
    """Outer space and decomposed accents are accidents of saving, and would hide an exact match."""
    return unicodedata.normalize("NFC", text.strip())


def check_line_lengths(text: str, path: Path) -> None:
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise AuditError(
                f"{path}, line {number}: over the limit of {MAX_LINE_CHARACTERS:,} characters"
            )


def _decode(data: bytes, path: Path) -> str:
    encoding = next((name for mark, name in BYTE_ORDER_MARKS.items() if data.startswith(mark)), "")
    if not encoding and data[:400].count(0) > len(data[:400]) / 4:
        encoding = "utf-16-le" if data[1:400:2].count(0) > data[:400:2].count(0) else "utf-16-be"
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = AuditError(f"{path}, line {line}: not valid {error.encoding}; save it as UTF-8")
    # One stray byte in a UTF-8 file must not turn every other accent into two wrong letters.
    if encoding or not data.decode("utf-8", "ignore").isascii():
        raise problem
    try:
        text = data.decode("cp1252")
    except UnicodeDecodeError:
        raise problem from None
    if re.search("[\xc0-\xff]{4}", text):  # Cyrillic, Greek or CJK in a code page of its own
        raise problem
    log.warning("%s is not UTF-8; reading it as Windows-1252", path)
    return text
