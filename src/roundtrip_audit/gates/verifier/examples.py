"""Balanced training pairs for the verifier, made from English sentences by rule.

Faithful and fabricated pairs are both reworded, so "any change is an error" can't be learnt.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import cycle
from pathlib import Path
from random import Random

from wordfreq import zipf_frequency

from roundtrip_audit.checking.planting import NAME, PLANTERS, splice
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Texts

SUBSTITUTION = "entity-substitution"
KINDS = [*FABRICATIONS, *[SUBSTITUTION] * 5]  # most of SONAR's errors are substitutions
LONGEST = 200  # characters
WORD = re.compile(r"\b(\w+) ([a-z]{4,})\b")
PHRASE = re.compile(r" (?:in|for|with|from|by|and|of|to) [^,;.]{12,45}(?=[,;.])")
COMMON = 5.3  # Zipf frequency, above which a word carries little of the meaning
PASSES = 4

GROUPS = read_yaml(Path(__file__).with_name("synonyms.yaml"))
OTHERS = {word: [other for other in group if other != word] for group in GROUPS for word in group}
KNOWN = re.compile(rf"(?<= )({'|'.join(map(re.escape, OTHERS))})(?=[ ,])")
# Words whose other sense a swap would change, as in "talk about" or "is just".
ONE_WAY = {"about", "just", "back", "following", "if", "yet", "lower", "stay", "2", "3", "4", "5"}


class Donors:
    """Plants errors with words from other sentences, so that no word gives its label away."""

    def __init__(self, sentences: Sequence[str]) -> None:
        self.names = sorted({name for text in sentences for name in NAME.findall(text)})
        self.phrases = [phrase for text in sentences for phrase in PHRASE.findall(text)]
        self.words: dict[tuple[str, str], list[str]] = defaultdict(list)
        for match in (match for text in sentences for match in _content_words(text)):
            self.words[_slot(match)].append(match[2])

    def plant(self, text: str, kind: str, rng: Random) -> str | None:
        phrases = list(PHRASE.finditer(text))
        if kind == SUBSTITUTION:
            return self._substitute(text, rng)
        if kind == "added" and self.phrases:
            return splice(text, (len(text) - 1, len(text) - 1), rng.choice(self.phrases))
        if kind == "dropped" and phrases:
            return splice(text, rng.choice(phrases).span(), "")
        return PLANTERS[kind](text, rng)

    def _substitute(self, text: str, rng: Random) -> str | None:
        names, words = list(NAME.finditer(text)), _content_words(text)
        if names and rng.random() < 0.6:
            name = rng.choice(names)
            new = rng.choice(self.names) if rng.random() < 0.4 else _respell(name[0], rng)
            return splice(text, name.span(), new)
        if not words:
            return None
        word = rng.choice(words)
        return splice(text, word.span(2), rng.choice(self.words[_slot(word)]))


def make_examples(sentences: Sequence[str], count: int, seed: int) -> list[tuple[Texts, str]]:
    rng = Random(seed)
    short = [text for text in sentences if len(text) <= LONGEST]
    donors, examples = Donors(short), dict[Texts, str]()
    supply = (text for _ in range(PASSES) for text in rng.sample(short, len(short)))
    kinds = cycle(KINDS)
    kind = next(kinds)
    for text in supply:
        wrong = donors.plant(text, kind, rng)
        if not wrong or wrong == text:
            continue
        right = reword(text, rng)
        wrong = reword(wrong, rng) if rng.random() < 0.7 else wrong
        pair = Texts(text, right), Texts(text, wrong)
        if not any(texts.exact or texts in examples for texts in pair):
            examples |= zip(pair, (FAITHFUL, kind), strict=True)
            kind = next(kinds)
        if len(examples) >= count - 1:
            return list(examples.items())
    raise AuditError(
        f"The {len(short)} short sentences outside the study gave only {len(examples)} of the "
        f"verifier's {count} examples. Lower `verifier.examples`, or add to `corpus.sources`."
    )


def _content_words(text: str) -> list[re.Match[str]]:
    found = (WORD.match(text, start.start()) for start in re.finditer(r"\b\w", text))
    return [match for match in found if match and zipf_frequency(match[2], "en") < COMMON]


def _slot(match: re.Match[str]) -> tuple[str, str]:
    """Guess a word's part of speech from the word before it and its last letter."""
    return match[1].lower(), match[2][-1]


def _respell(name: str, rng: Random) -> str:
    at = rng.randrange(1, len(name) - 1)
    letter = rng.choice("aeiou" if name[at] in "aeiou" else "bdgklmnrstv")
    return splice(name, (at, at + rng.choice([1, 1, 2])), letter)


def _opening_last(match: re.Match[str]) -> str:
    return f"{match[2].upper()}{match[3]} {match[1][0].lower()}{match[1][1:]}."


REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"^((?:In|By|Since|After|During) [^,]{3,30}), (\w)(.*)\.$", _opening_last),
    (r"^(?:And|But|So|Now),? (\w)", lambda match: match[1].upper()),
    (r", (and|but|or) ", r" \1 "),
    (r"(?<=\w) (and|but) ", r", \1 "),
    (r"\b(know|believe|think|said|say|hope) that (?=we|I|the|our|you|it|they)", r"\1 "),
    (r"(?<=\w)-(?=[a-z]{3})", " "),
    (r" ?(?:—|--| - ) ?", ", "),
    (r"; (\w)", lambda match: f". {match[1].upper()}"),
    (r"(?<=\w)s that (are|have|will|can) ", r"s which \1 "),
    (r"\b([Oo])ur (\w+)'s (\w+)(?=[,.])", r"\1ur \2’s \3"),
    (r"\.$", ""),
]


def reword(text: str, rng: Random) -> str:
    """Make up to three harmless edits, of the kinds that a decoder makes."""
    for _ in range(rng.choice([1, 1, 2, 3])):
        words = [match for match in KNOWN.finditer(text) if match[0] not in ONE_WAY]
        if words and rng.random() < 0.75:
            word = rng.choice(words)
            text = text[: word.start()] + rng.choice(OTHERS[word[0]]) + text[word.end() :]
        elif rules := [rule for rule in REWRITES if re.search(rule[0], text)]:
            pattern, replacement = rng.choice(rules)
            text = re.sub(pattern, replacement, text, count=1)
    return text
