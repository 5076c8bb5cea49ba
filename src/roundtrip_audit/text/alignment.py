"""What changed between a sentence and its reconstruction, word by word."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import groupby, pairwise, permutations

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.text.matching import differences
from roundtrip_audit.text.quantities import SIZES, is_currency, unit_name
from roundtrip_audit.text.unknown import UNKNOWN
from roundtrip_audit.text.words import Kind, Word, words

LONGEST_LOOP = LONGEST_COMPOUND = 6  # words
CHANCE_REPEATS = 4  # a few can come from a substituted word; more are a decoder's loop
SHORTEST_LOOP = 3  # words said again where none was lost; fewer may be emphasis
EXACT: tuple[Kind, ...] = ("number", "unit", "sign", "pronoun")
YEAR = re.compile(r"\d{4}s?")
ADDRESS = re.compile(
    r"(?:\bhttps?://|\bwww\.|(?<![\w.+-])[\w.+-]+@)[\w./?=&%#~+-]*\.[\w./?=&%#~+-]*[^\W_]"
)


@dataclass(frozen=True)
class Change:
    """A stretch of the original and what stands in its place."""

    old: list[Word]
    new: list[Word]
    new_span: slice  # the characters between the words on either side of `new`

    @property
    def exchanged(self) -> Kind | None:
        """The kind of word, if one that has no synonyms gave way to another like it."""
        if len(self.old) != 1 or len(self.new) != 1:
            return None
        (old,), (new,) = self.old, self.new
        short, full = sorted((old.text, new.text), key=len)
        same_year = bool(YEAR.fullmatch(full)) and full[2:] == short
        same_time = ":" in old.text + new.text and _figures(old.text) == _figures(new.text)
        alike = old.kind == new.kind and old.kind in EXACT
        return old.kind if alike and not same_year and not same_time else None


class Alignment:
    def __init__(self, original: str, reconstruction: str, language: str = ENGLISH) -> None:
        self.original, self.reconstruction = original, reconstruction
        self.language = language
        self.source, self.target = words(original, language), words(reconstruction, language)
        self.changes = [
            Change(
                self.source[old.start : old.stop],
                self.target[new.start : new.stop],
                _span(reconstruction, self.target, new),
            )
            for old, new in differences(_keys(self.source), _keys(self.target))
        ]
        self.removed = [word for change in self.changes for word in change.old]
        self.inserted = [word for change in self.changes for word in change.new]
        # Pronouns come and go in any paraphrase, so they count only when one replaces another.
        persons = {w for c in self.changes if c.exchanged == "pronoun" for w in c.old + c.new}
        self.lost = _unaccounted(self.removed, self.inserted, self.source, self.target, persons)
        self.gained = _unaccounted(self.inserted, self.removed, self.target, self.source, persons)

    def lost_of(self, kind: Kind) -> list[Word]:
        return [word for word in self.lost if word.kind == kind]

    def gained_of(self, kind: Kind) -> list[Word]:
        return [word for word in self.gained if word.kind == kind]

    def exchanged(self, *kinds: Kind) -> list[Word]:
        """The words of these kinds that took each other's place, and did not merely move."""
        lost, gained = set(self.lost), set(self.gained)
        found = []
        for change in self.changes:
            if change.exchanged in kinds and (change.old[0] in lost or change.new[0] in gained):
                found += change.old + change.new
            elif "number" in kinds:
                found += self._regrouped(change, lost, gained)
        if "unit" in kinds:  # "80 kroner" and "$80" have their units in different places
            old, new = _units(self.source, lost), _units(self.target, gained)
            found += [
                unit for amount in old if amount in new for unit in (old[amount], new[amount])
            ]
        return list(dict.fromkeys(found))

    def _regrouped(self, change: Change, lost: set[Word], gained: set[Word]) -> list[Word]:
        """Find numbers whose digits ran together or fell apart, as when 10⁶ becomes 106."""
        old = [word for word in change.old if word.kind == "number" and word in lost]
        new = [word for word in change.new if word.kind == "number" and word in gained]
        before, after = _stretch(self.original, old), _stretch(self.reconstruction, new)
        spelt = any(map(str.isalpha, UNKNOWN.sub("", before + after)))
        if not old or not new or spelt or _figures(before) == _figures(after):
            return []
        alone = (old, new) == (change.old, change.new) and len(old) != len(new)
        return old + new if alone or _digits(before) == _digits(after) else []

    @cached_property
    def certain(self) -> dict[str, list[Word]]:
        """The errors that the words alone prove, by label, with the words that show each."""
        empty = [] if self.target else self.source
        found = {"garbled": empty or self._looping(), "dropped": list(self._missing_from_lists())}
        found["entity-substitution"] = self._altered_addresses()
        return {label: shown for label, shown in found.items() if shown}

    def _altered_addresses(self) -> list[Word]:
        """Find the words of a web or e-mail address that gave way to another, however alike."""
        old, new = (
            [found for found in ADDRESS.finditer(one) if _bare(found[0]) not in _bare(other)]
            for one, other in permutations((self.original, self.reconstruction))
        )
        spans = [range(*found.span()) for found in old if new]
        return [word for word in self.source if any(word.start in span for span in spans)]

    def _looping(self) -> list[Word]:
        """Find the words that the reconstruction says over again, and the original does not."""
        echoes = _echoes(self.target)
        surplus = Counter(_keys(self.target)) - Counter(_keys(self.source))
        unexplained = (Counter(_keys(echoes)) & surplus).total()
        new = min(unexplained, len(echoes) - len(_echoes(self.source)))
        enough = min(CHANCE_REPEATS + 1 if self.lost else SHORTEST_LOOP, max(len(self.source), 2))
        return [word for word in echoes if word.key in surplus] if new >= enough else []

    def _missing_from_lists(self) -> Iterator[Word]:
        """Yield the numbers that left a list of numbers, with nothing in their place."""
        if self.gained_of("number"):
            return
        lost, gained = set(self.lost), set(self.gained)
        listed = {
            word
            for pair in _neighbouring_numbers(self.source)
            if not lost.issuperset(pair)
            for word in pair
        }
        for change in self.changes:
            span = self.reconstruction[change.new_span]
            ranged = re.search(r"[-\u2013~…]|\.\.|\b(to|through|one)\b", span)  # "1, 2, 3" as "1-3"
            if not ranged and gained.isdisjoint(change.new):
                yield from (word for word in change.old if word in lost and word in listed)

    @cached_property
    def moved(self) -> list[Word]:
        """Words of substance that are in both sentences, at different places."""
        inserted = set(_keys(self.inserted))
        return [w for w in self.removed if w.substantial and w.kind != "unit" and w.key in inserted]

    @property
    def reordered(self) -> bool:
        """Whether the texts have the same words of substance, in another order."""
        return bool(self.moved) and len(self.lost + self.gained) <= 1

    @cached_property
    def new_repeats(self) -> int:
        return _immediate_repeats(self.target) - _immediate_repeats(self.source)

    @property
    def garbled(self) -> bool:
        """Whether the reconstruction is empty, loops or is shuffled."""
        # Swapping two things changes up to four stretches, however long the sentence is.
        jumbled = len(self.changes) > 4 or (len(self.changes) > 2 and len(self.moved) > 4)
        loops = self.new_repeats > (CHANCE_REPEATS if self.lost else 0)
        shuffled = self.reordered and jumbled
        return not self.target or "garbled" in self.certain or loops or shuffled

    def edits(self, involving: Iterable[Word]) -> list[str]:
        """Write each changed stretch that holds one of these words as "old → new"."""
        wanted = set(involving)
        return [
            f"{_stretch(self.original, change.old)} → {_stretch(self.reconstruction, change.new)}"
            for change in self.changes
            if not wanted.isdisjoint(change.old + change.new)
        ]


def _span(text: str, sentence: list[Word], places: range) -> slice:
    """Find all the characters between the words on either side of `places`."""
    after = sentence[places.stop].start if places.stop < len(sentence) else len(text)
    return slice(sentence[places.start - 1].end if places.start else 0, after)


def _immediate_repeats(sentence: list[Word]) -> int:
    """How many words or short phrases are said twice running."""
    keys = _keys(sentence)
    return sum(
        keys[start : start + size] == keys[start + size : start + 2 * size]
        for size in range(1, LONGEST_LOOP + 1)
        for start in range(len(keys) - 2 * size + 1)
    )


def _echoes(sentence: list[Word]) -> list[Word]:
    """Find the words in stretches, of any length, that repeat all of the stretch before them."""
    keys, places = _keys(sentence), set[int]()
    # A phrase of a loop was last seen one turn ago, if it is too long to recur within a turn.
    for size in (1, 2, 4, 16):
        seen: dict[tuple[str, ...], int] = {}
        distances = []
        for start in range(len(keys) - size + 1):
            phrase = tuple(keys[start : start + size])
            distances.append(start - seen.get(phrase, start))
            seen[phrase] = start
        for turn, run in groupby(range(len(distances)), distances.__getitem__):
            starts = list(run)
            if 0 < turn < len(starts) + size:
                places.update(range(starts[0], starts[-1] + size))
    return [sentence[place] for place in sorted(places)]


def _neighbouring_numbers(sentence: list[Word]) -> Iterator[tuple[Word, Word]]:
    """Pair the numbers that only units, punctuation or one conjunction keep apart."""
    bare = [word for word in sentence if word.kind != "unit"]
    for left, right in pairwise(place for place, word in enumerate(bare) if word.kind == "number"):
        link = bare[left + 1 : right]
        if len(link) < 2 and all(w.language != ENGLISH or w.key in ("and", "or") for w in link):
            yield bare[left], bare[right]


def _units(sentence: list[Word], among: set[Word]) -> dict[str, Word]:
    """Map each amount to its unit, where that is among these words."""
    found = {}
    for place, word in enumerate(sentence):
        if word.kind == "unit" and word in among:
            ahead = sentence[place + 1 : place + 2] if is_currency(word.text) else []
            near = ahead + sentence[max(place - 2, 0) : place][::-1]
            if amount := next((other for other in near if other.kind == "number"), None):
                found[amount.key] = word
    return found


def _figures(written: str) -> list[str]:
    """Split numbers at their separators, less the minutes of a full hour."""
    return re.findall(r"[^\s,.:/\u2013\u2212-]+", re.sub(r"[:.]00\b", "", written))


def _bare(text: str) -> str:
    return "".join(text.lower().split())


def _digits(written: str) -> str:
    return re.sub(r"\D", "", unicodedata.normalize("NFKC", written))


def _keys(sentence: list[Word]) -> list[str]:
    return [word.key for word in sentence]


def _stretch(text: str, span: list[Word]) -> str:
    return text[min(w.start for w in span) : max(w.end for w in span)] if span else "∅"


def _unaccounted(
    changed: list[Word],
    other_changed: list[Word],
    sentence: list[Word],
    other: list[Word],
    also: set[Word],
) -> list[Word]:
    """The words of substance in `changed` that were not just moved, joined or abbreviated."""
    moved = Counter(_keys(other_changed))
    respelt = _respelt(sentence, other)
    result = []
    for word in changed:
        if moved[word.key]:
            moved[word.key] -= 1
        elif (word.substantial or word in also) and word not in respelt:
            result.append(word)
    return result


def _respelt(sentence: list[Word], other: list[Word]) -> set[Word]:
    """Find the words that the other sentence writes as one or as several: "by-laws", "UK"."""
    other_singles = {_letters(word) for word in other}
    other_compounds = {form for form, _ in _compounds(other)}
    result = {word for word in sentence if _letters(word) in other_compounds}
    for form, parts in _compounds(sentence):
        if form in other_singles:
            result.update(parts)
    other_amounts = {amount for amount, _ in _amounts(other)}
    result.update(w for amount, pair in _amounts(sentence) if amount in other_amounts for w in pair)
    # A time may leave out its "p.m.", but "21:30" is not "9:30".
    other_keys, other_hours = set(_keys(other)), set(map(_hour, other))
    result.update(w for w in sentence if w.key in other_hours or _hour(w) in other_keys)
    return result


def _amounts(sentence: list[Word]) -> Iterator[tuple[tuple[str, Decimal], tuple[Word, Word]]]:
    """Yield each number and its unit, after their amount in base units: 2 km is 2,000 metres."""
    for number, unit in pairwise(sentence):
        if unit.kind == "unit" and re.fullmatch(r"-?\d+(\.\d+)?", number.key):
            base, size = SIZES.get(unit_name(unit.text) or "", ("", 0))
            if size:
                yield (base, Decimal(number.key) * size), (number, unit)


def _hour(word: Word) -> str | None:
    """Give a time as a twelve-hour clock shows it, if that is how it was written."""
    hour, _, half = word.key.partition(" ")
    return hour if half == "am" or (half == "pm" and not word.text[-1].isdigit()) else None


def _compounds(sentence: list[Word]) -> Iterator[tuple[str, list[Word]]]:
    """Yield each way of writing several words as one: joined, as initials, or as grouped digits."""
    for one, two in pairwise(sentence):
        if {one.kind, two.kind}.isdisjoint(("number", "negation")):
            yield _letters(one) + _letters(two), [one, two]
    for start, first in enumerate(sentence):
        ahead, initials = sentence[start : start + LONGEST_COMPOUND], ""
        for size, word in enumerate(ahead, 1):
            if word.text[0].isupper():
                initials += word.text[0]
            elif word.substantial:
                break
            if len(initials) > 1:
                yield initials, ahead[:size]
        for size, word in enumerate(ahead[1:], 2):
            if first.kind != "number" or not re.fullmatch(r"\d{3}", word.text):  # "101 205 310"
                break
            yield ",".join(part.text for part in ahead[:size]), ahead[:size]


def _letters(word: Word) -> str:
    if word.kind == "number":
        return re.sub(r"\s", ",", word.text)
    letters = word.text.replace(".", "").replace(" ", "")
    return letters if letters.isupper() else letters.lower()
