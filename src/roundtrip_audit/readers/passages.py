"""Joining a cell's list of passages into one text, whether it is a real list or a printed one."""

import ast
import json
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

_STRING = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_LIST = re.compile(rf"\s*\[\s*(?:(?:{_STRING})\s*(?:,\s*)?)*\]\s*")  # NumPy prints no commas


def join_passages(passages: Iterable[str]) -> str:
    return "\n\n".join(filter(None, map(str.strip, passages)))


def as_one_text(cell: object) -> object:
    """Join a list of texts, or a printout of one. Any other cell comes back as it is."""
    if isinstance(cell, str) and _LIST.fullmatch(cell):
        with suppress(SyntaxError, ValueError):
            return join_passages(map(_unquoted, re.findall(_STRING, cell)))
    if isinstance(cell, list) and all(isinstance(passage, str | None) for passage in cell):
        return join_passages(filter(None, cell))
    return cell


def as_list(cell: object) -> list[Any]:
    """The items of a list, or of a printout of one. Any other cell that is filled is one item."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(SyntaxError, ValueError, TypeError, RecursionError):
            if _LIST.fullmatch(cell):
                return list(map(_unquoted, re.findall(_STRING, cell)))
            return list(ast.literal_eval(cell.strip()))
    return cell if isinstance(cell, list) else [] if cell in (None, "") else [cell]


def _unquoted(literal: str) -> str:
    with suppress(ValueError):
        return json.loads(literal, strict=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of a backslash that escapes nothing
        return ast.literal_eval(literal.replace("\n", "\\n"))
