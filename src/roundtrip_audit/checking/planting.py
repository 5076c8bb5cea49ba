"""Known errors and harmless edits, planted in English sentences by rule."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.records import FAITHFUL, Texts, digest

NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]{2,}(?: [A-Z][a-z]{2,})*(?![\w'’-])")
AUXILIARY = re.compile(r"\b(is|are|was|were|will|must|should|would|could)\b(?!n?['’])")
NEGATIVE = re.compile(r"\b(not|never|no|nor|neither)\b|n['’]t\b", re.IGNORECASE)
# A closing phrase that carries a name or a number, so that losing it loses a fact.
CLOSING_PHRASE = re.compile(
    r",? (?:in|since|from|until|by|with|after|at) (?:the )?[A-Z\d][^,;]*\.$"
)
_LISTS = read_yaml(Path(__file__).with_suffix(".yaml"))
ADDITIONS, INVENTED_NAMES = _LISTS["additions"], _LISTS["invented names"]
SAME_MEANING = _LISTS["same meaning"]

Planter = Callable[[str, Random], str | None]


def splice(text: str, span: tuple[int, int], new: str) -> str:
    return text[: span[0]] + new + text[span[1] :]


def _reword(text: str, rng: Random) -> str | None:
    found = [m for old in SAME_MEANING if (m := re.search(rf"(?<= ){old}(?= [a-z])", text))]
    match = rng.choice(found) if found else None
    return match and splice(text, match.span(), SAME_MEANING[match[0]])


def _substitute_name(text: str, rng: Random) -> str | None:
    match = NAME.search(text)
    return match and splice(text, match.span(), rng.choice(INVENTED_NAMES))


def _change_number(text: str, rng: Random) -> str | None:
    match = re.search(r"\d(?=\d?\b)", text)
    return match and splice(text, match.span(), rng.choice("123456789".replace(match[0], "")))


def _negate(text: str, rng: Random) -> str | None:
    match = None if NEGATIVE.search(text) or "?" in text else AUXILIARY.search(text)
    return match and splice(text, match.span(), f"{match[0]} not")


def _swap_names(text: str, rng: Random) -> str | None:
    names = list(NAME.finditer(text))
    if len(names) < 2:
        return None
    first, last = names[0], names[-1]
    between = text[first.end() : last.start()]
    # Two members of a list can change places without changing anything.
    if first[0] == last[0] or re.search(r"\b(and|or)\b|^,", between):
        return None
    return splice(text, (first.start(), last.end()), last[0] + between + first[0])


def _add(text: str, rng: Random) -> str | None:
    return f"{text[:-1]}, {rng.choice(ADDITIONS)}." if re.search(r"[a-z\d]\.$", text) else None


def _drop(text: str, rng: Random) -> str | None:
    match = CLOSING_PHRASE.search(text, len(text) // 2)
    return match and splice(text, match.span(), ".")


def _garble(text: str, rng: Random) -> str | None:
    words = text.split()
    if len(words) < 8:
        return None
    looped = words[:4] + words[4:6] * 6
    return " ".join(looped if rng.random() < 0.5 else rng.sample(words, len(words)))


PLANTERS: dict[str, Planter] = {
    FAITHFUL: _reword,
    "entity-substitution": _substitute_name,
    "number": _change_number,
    "negation": _negate,
    "role-swap": _swap_names,
    "added": _add,
    "dropped": _drop,
    "garbled": _garble,
}


def plant(sentences: Sequence[str], per_label: int, seed: int) -> list[tuple[Texts, str]]:
    """Make up to `per_label` pairs with each label, from the sentences that allow that edit."""
    planted = []
    for label, planter in PLANTERS.items():
        rng = Random(digest(seed, label))
        ordered = sorted(set(sentences))
        edited = ((text, planter(text, rng)) for text in rng.sample(ordered, len(ordered)))
        usable = [Texts(text, new) for text, new in edited if new and new != text]
        planted += [(texts, label) for texts in usable[:per_label]]
    return planted
