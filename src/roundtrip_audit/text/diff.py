"""A diff for people to read: by word, and by character in scripts that have no spaces."""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, takewhile
from typing import Literal

import regex

from roundtrip_audit.text.matching import shared_runs

Change = Literal["same", "removed", "added"]
INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
LETTER = rf"[^\W{UNSPACED}]"
# "don't", "U.N" and "1,000" are one word each. The rest goes by what readers see as a character.
TOKEN = regex.compile(rf"{LETTER}+(?:(?:['’.]|(?<=\d),(?=\d)){LETTER}+)*|(?=\S)\X")
RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
LINE_BREAK = re.compile("\r\n|[\r\n\u2028\u2029]")


def visible(text: str) -> str:
    """Spell out control characters, which would otherwise act on a terminal or a page."""
    return INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def in_lines(text: str) -> str:
    """Spell out control characters as `visible` does, but keep line breaks, for a page."""
    return "\n".join(map(visible, LINE_BREAK.split(text)))


def right_to_left(text: str) -> bool:
    """Whether at least half of a text's words are in a script that runs from right to left."""
    if text.isascii() or not RIGHT_TO_LEFT.search(text):  # far quicker than finding the words
        return False
    words = [word for word in TOKEN.findall(text) if word[0].isalpha()]
    return 0 < len(words) <= 2 * sum(bool(RIGHT_TO_LEFT.match(word)) for word in words)


def page_diff(original: str, reconstruction: str) -> list[tuple[Change, str]]:
    """The diff with its line breaks kept. One that was lost or is new follows a "↵"."""
    return [
        (change, text if change == "same" else text.replace("\n", "↵\n"))
        for change, text in word_diff(original, reconstruction, in_lines)
    ]


def word_diff(
    original: str, reconstruction: str, shown: Callable[[str], str] = visible
) -> list[tuple[Change, str]]:
    """Split two texts into what they share, what was removed and what was added, in order."""
    parts = (part for part in _parts(original, reconstruction) if part[1])
    return [
        (change, shown("".join(text for _, text in run)))
        for change, run in groupby(parts, lambda part: part[0])
    ]


def _parts(original: str, reconstruction: str) -> Iterator[tuple[Change, str]]:
    """Yield the diff. Spaces are not matched, or they would tie unrelated phrases together."""
    if original == reconstruction:
        yield "same", original
        return
    old, new = (list(TOKEN.finditer(text)) for text in (original, reconstruction))
    old_end = new_end = 0
    for run in shared_runs([token[0] for token in old], [token[0] for token in new]):
        lefts, rights = old[run.old : run.old + run.size], new[run.new : run.new + run.size]
        whole = original[lefts[0].start() : lefts[-1].end()]
        alike = reconstruction.startswith(whole, rights[0].start())  # in their spaces too
        for left, right in zip(lefts[:1] if alike else lefts, rights, strict=False):
            yield from _gap(
                original[old_end : left.start()], reconstruction[new_end : right.start()]
            )
            yield "same", (shared := whole if alike else left[0])
            old_end, new_end = left.start() + len(shared), right.start() + len(shared)
    yield from _gap(original[old_end:], reconstruction[new_end:])


def _gap(old: str, new: str) -> list[tuple[Change, str]]:
    """Diff what lies between two shared words, keeping the spaces that both have at an end."""
    if old == new:
        return [("same", old)]
    before = _shared_spaces(old, new)
    old, new = old.removeprefix(before), new.removeprefix(before)
    after = _shared_spaces(old[::-1], new[::-1])[::-1]
    old, new = old.removesuffix(after), new.removesuffix(after)
    return [("same", before), ("removed", old), ("added", new), ("same", after)]


def _shared_spaces(old: str, new: str) -> str:
    shared = takewhile(
        lambda both: both[0] == both[1] and both[0].isspace(), zip(old, new, strict=False)
    )
    return "".join(space for space, _ in shared)
