"""The token that a decoder writes for a character outside its vocabulary."""

from typing import TypeAlias

import regex

from roundtrip_audit.text.diff import LETTER
from roundtrip_audit.text.matching import differences

UNKNOWN = regex.compile(r"<<unk>>|<unk>|\[unk\]|⁇", regex.IGNORECASE)
PUNCTUATION = r"[^\P{P}%‰\u2032\u2033#&@§/⁇]"  # less the marks that are read aloud
TYPOGRAPHIC = rf"(?![\x00-\x7f]){PUNCTUATION}"
# Neighbouring characters may share one unknown token, so a run of either is one piece.
PIECE = regex.compile(
    rf"""(?P<unknown>(?:{UNKNOWN.pattern})(?:\s*(?:{UNKNOWN.pattern}))*)
      | (?:(?<![\p{{L}}\p{{Pe}}\p{{Pf}}])(?!\u2014)\p{{Pd}}(?=\p{{Sc}}?\.?\d)  # a minus or a range
          | (?<=\d\s?)\p{{Pd}}(?=\s?\d))
      | (?P<mark>{TYPOGRAPHIC}(?:\s*(?!\p{{Pd}}\d){TYPOGRAPHIC})* | {PUNCTUATION})
      | {LETTER}+ | (?=\S)\X""",
    regex.VERBOSE | regex.IGNORECASE,
)
Piece: TypeAlias = regex.Match[str]


def with_punctuation_restored(original: str, reconstruction: str) -> str:
    """Put the original's punctuation back wherever an unknown token stands for nothing else."""
    if not UNKNOWN.search(reconstruction):
        return reconstruction
    old, new = (list(PIECE.finditer(text)) for text in (original, reconstruction))
    kept = {piece[0].lower() for piece in new} | set(reconstruction.lower())
    restored, position = "", 0
    for left, right in differences(*([piece[0].lower() for piece in side] for side in (old, new))):
        stretches = old[left.start : left.stop], new[right.start : right.stop]
        for mark, token in _stood_for(*stretches, kept):
            if mark["mark"]:
                # SentencePiece pads its token with spaces, so the original's spacing counts.
                before = restored + reconstruction[position : token.start()].strip()
                restored = before + _spaced(mark) if before else _spaced(mark).lstrip()
                position = token.end()
    rest = reconstruction[position:]
    return (restored + rest.lstrip()).rstrip() if position else reconstruction


def _stood_for(old: list[Piece], new: list[Piece], kept: set[str]) -> list[tuple[Piece, Piece]]:
    """Pair the unknown tokens of a changed stretch with what they replace, if that is clear."""
    tokens = [piece for piece in new if piece["unknown"]]
    if tokens == new and any(not piece["mark"] and piece[0].lower() not in kept for piece in old):
        return []  # they swallowed a word too
    exotic = [p for p in old if any(not c.isascii() and c not in kept for c in p[0].lower())]
    suspects = exotic or [piece for piece in old if piece["mark"] and piece[0] not in kept] or old
    return list(zip(suspects, tokens, strict=True)) if len(suspects) == len(tokens) else []


def _spaced(mark: Piece) -> str:
    before, after = mark.string[mark.start() - 1 : mark.start()], mark.string[mark.end() :][:1]
    return " " * (not before.strip()) + mark[0] + " " * (not after.strip())
