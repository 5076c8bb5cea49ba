"""Comparing short answers, in the manner of SQuAD's evaluation (Rajpurkar et al., 2016)."""

import re
from collections import Counter

ARTICLES = {"a", "an", "the"}
HEDGES = {"or", "not"}
MOST_EXTRA_WORDS = 10  # beyond this, an answer could hit by copying its context
ABSTENTION = "unanswerable"
_DECLINING = re.compile(
    r"unanswerable|unknown|not enough information|i (do not|dont) know|(it is )?not (stated|known)"
)


def plain_words(text: str) -> list[str]:
    """Split a text into words without case, articles or punctuation. "4.5" stays a number."""
    joined = re.sub(r"(?<=\d),(?=\d{3})|['’]", "", text.casefold())
    words = re.findall(r"(?:(?<!\S)-)?\d+(?:\.\d+)?|[^\W\d_]+", joined)
    return [word for word in words if word not in ARTICLES] or words


def overlap(first: str, second: str) -> float:
    """Give the F1 of two texts' words."""
    one, two = Counter(plain_words(first)), Counter(plain_words(second))
    return 2 * (one & two).total() / max(one.total() + two.total(), 1)


def abstains(answer: str) -> bool:
    words = " ".join(plain_words(answer))
    return not words or bool(_DECLINING.fullmatch(words)) or words.startswith(ABSTENTION)


def holds(text: str, part: str) -> bool:
    whole, wanted = (" ".join(plain_words(side)) for side in (text, part))
    return bool(wanted) and f" {wanted} " in f" {whole} "


def correct(answer: str, reference: str) -> bool:
    """Whether a short answer holds the reference, or the two share over 2/3 of their words."""
    extra = Counter(plain_words(answer)) - Counter(plain_words(reference))
    if abstains(answer) or HEDGES & extra.keys():
        return False
    brief = extra.total() <= MOST_EXTRA_WORDS
    return (brief and holds(answer, reference)) or overlap(answer, reference) > 2 / 3
