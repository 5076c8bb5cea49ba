"""What gets lost, word by word. It compares the two texts, and so needs no judge."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from roundtrip_audit.analysis.definitions import CONTENT, FACT, MAYBE_FACT
from roundtrip_audit.records import ENTITY, Json
from roundtrip_audit.stats import word_loss
from roundtrip_audit.stats.design import Judged
from roundtrip_audit.stats.shapes import WordLoss
from roundtrip_audit.stats.word_loss import NAMES, NEGATIONS, NUMBERS, OTHER, substitution_name
from roundtrip_audit.stats.word_patterns import strongest_pattern
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.identification import sonar_code
from roundtrip_audit.text.words import CAPITALISES_NOUNS, COUNTED, RARE, Word, stem, words

MOST_PAIRS = 4000  # in all conditions together, since aligning takes milliseconds a pair
FEWEST_SENTENCES = 500  # in a condition's sample, however many conditions there are
LISTED = 20  # substitutions
LONGEST_SUBSTITUTION = 3  # words; more is a rewrite, in which no word stands for another
KINDS = {"name": NAMES, "number": NUMBERS, "negation": NEGATIONS}
WORD_COLUMNS = ["pair", "kind", "rare", "common", "place", "length", "lost"]
ARROW = re.compile("→|->")
NAME, ORDINARY = "a name", "an ordinary word"


class WordChanges(NamedTuple):
    source: list[Word]
    lost: set[Word]
    gained: set[Word]
    substitutions: list[tuple[str, str]]


class WordAnalysis:
    """The words that the pairs of a labelled table lost.

    `conditions` has the result of each condition, or None where its texts have no word of
    substance. `marks` has the table's rows, under "lost" for each group of words, and under
    "substitution" for each substitution that some condition lists. Those cover only the sample, so
    "unread" has the changed pairs outside it.
    """

    def __init__(self, table: pd.DataFrame, language: str, seed: int) -> None:
        stated = {name: sonar_code(name) for name in table.language.dropna().unique() if name}
        self.table = table.assign(language=[stated.get(one) or language for one in table.language])
        self._changes = cache(_changes)
        self._aligned: dict[int, WordChanges] = {}
        self._lost: dict[str, list[int]] = defaultdict(list)
        self._holding: dict[tuple[str, str], list[int]] = defaultdict(list)

        # One order for all conditions, so that those which share their sentences share a sample.
        sentences, distinct = pd.factorize(table.sentence)
        turn = np.random.default_rng(seed).permutation(len(distinct))[sentences]
        most = max(MOST_PAIRS // table.condition.nunique(), FEWEST_SENTENCES)
        self.conditions = {
            str(name): self._condition(rows.nsmallest(most, "turn").sort_index(), Judged(rows))
            for name, rows in self.table.assign(turn=turn).groupby("condition", sort=False)
        }
        results = filter(None, self.conditions.values())
        listed = [(each["old"], each["new"]) for one in results for each in one["substitutions"]]
        differing = table.index[table.original != table.reconstruction]
        self.marks: Json = {
            "lost": {name: rows for name, rows in self._lost.items() if rows},
            "substitution": {substitution_name(*each): self._holding[each] for each in listed},
            "unread": differing.difference(list(self._aligned)).tolist(),
        }

    def substituted(self) -> pd.Series:
        """For each `entity-substitution` pair, whether it changed a name or an ordinary word.

        Other pairs have a gap, and so has one for which the texts don't tell.
        """
        rows = self.table[self.table.label == ENTITY]
        found = map(_substituted, self._each(rows), rows.words, rows.language)
        return pd.Series(list(found), rows.index, dtype=object).reindex(self.table.index)

    def changed(self) -> pd.DataFrame:
        """For each pair of the sample, whether it meets the definitions that go by words."""
        found = list(map(_definitions_met, self._aligned.values()))
        return pd.DataFrame(found, list(self._aligned), [CONTENT, FACT, MAYBE_FACT])

    def _each(self, rows: pd.DataFrame) -> Iterator[WordChanges]:
        return map(self._changes, rows.original, rows.reconstruction, rows.language)

    def _condition(self, rows: pd.DataFrame, design: Judged) -> WordLoss | None:
        changes = dict(zip(rows.index.tolist(), self._each(rows), strict=True))
        self._aligned |= changes
        each_word = [
            (row, *_traits(word), place, len(one.source), word in one.lost)
            for row, one in changes.items()
            for place, word in enumerate(one.source, 1)
            if word.substantial
        ]
        if not each_word:
            return None
        documents = rows.document
        # A sentence is known by its text here, since a repeat of one is no new evidence.
        alone = -1 - pd.factorize(rows.original)[0]
        cluster = np.where(documents.notna(), pd.factorize(documents)[0], alone)
        flagged = design.weight[rows.index] * rows.fabricated
        of_pair = pd.DataFrame({"document": cluster, "flagged": flagged}, rows.index)
        found = pd.DataFrame(each_word, columns=WORD_COLUMNS).join(of_pair, on="pair")

        for _, name, members in word_loss.groups(found):
            self._lost[name] += found.pair[members & found.lost].unique().tolist()
        for row, one in changes.items():
            for substitution in one.substitutions:
                self._holding[substitution].append(row)
        counts = Counter(each for one in changes.values() for each in one.substitutions)
        return {
            "pairs": len(rows),
            "sampled_from": len(design.rows) if len(rows) < len(design.rows) else None,
            "groups": word_loss.group_losses(found),
            "pattern": strongest_pattern(found),
            "substitutions": [
                {"old": old, "new": new, "pairs": count}
                for (old, new), count in counts.most_common(LISTED)
            ],
        }


def _changes(original: str, reconstruction: str, language: str) -> WordChanges:
    if original == reconstruction:
        return WordChanges(words(original, language), set(), set(), [])
    aligned = Alignment(original, reconstruction, language)
    lost, gained = set(aligned.lost), set(aligned.gained)
    substitutions = [
        (original[old[0].start : old[-1].end], reconstruction[new[0].start : new[-1].end])
        for change in aligned.changes
        if max(len(change.old), len(change.new)) <= LONGEST_SUBSTITUTION
        and (old := [word for word in change.old if word in lost])
        and (new := [word for word in change.new if word in gained])
    ]
    for name, respelt in _respelt_names(aligned.source, aligned.target):
        lost.add(name)
        gained.add(respelt)
        substitutions.append((name.text, respelt.text))
    return WordChanges(aligned.source, lost, gained, list(dict.fromkeys(substitutions)))


def _respelt_names(source: list[Word], target: list[Word]) -> Iterator[tuple[Word, Word]]:
    """Names that came back with another ending. The alignment matches those by their stem."""
    kept, by_key = set(map(_letters, target)), {word.key: word for word in target}
    for old in source:
        new = by_key.get(old.key) if old.kind == "name" and _letters(old) not in kept else None
        if new and stem(_letters(old)) == stem(_letters(new)):  # unlike "Jan" and "January"
            yield old, new


def _letters(word: Word) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", word.text.casefold())))


def _definitions_met(changes: WordChanges) -> tuple[bool, bool, bool]:
    """Whether a word of substance changed, a name or number did, and one of those may have."""
    changed = [word for word in changes.lost | changes.gained if word.substantial]
    fact = any(_class_of(word) in (NAMES, NUMBERS) for word in changed)
    return bool(changed), fact, fact or any(map(_may_be_a_name, changed))


def _may_be_a_name(word: Word) -> bool:
    """Whether its capitals leave that open: it has none in its script, or is like a German noun."""
    caseless = word.text[0].isalpha() and word.text.lower() == word.text.title()
    is_noun = word.language in CAPITALISES_NOUNS and word.text[0].isupper()
    return word.kind in ("name", "content") and (is_noun or caseless)


def _class_of(word: Word) -> str:
    any_noun = word.kind == "name" and word.language in CAPITALISES_NOUNS
    return OTHER if any_noun else KINDS.get(word.kind, OTHER)


def _traits(word: Word) -> tuple[str, bool, bool]:
    """A word's class, whether it is rare, and whether it is common."""
    rated = word.language in COUNTED and word.kind in ("name", "content")
    rare = rated and word.frequency < RARE
    return _class_of(word), rare, rated and not rare


def _substituted(changes: WordChanges, edits: list[str] | None, language: str) -> str | None:
    """Go by the lost words that the verdict's edits ("old → new") cite, or else by all of them."""
    cited = {word.key for edit in edits or () for word in words(ARROW.split(edit)[0], language)}
    changed = [word for word in changes.lost if word.key in cited] or changes.lost
    if language in CAPITALISES_NOUNS:
        return None
    if any(word.kind == "name" for word in changed):
        return NAME
    if any(word.kind == "content" and word.text[0].isupper() for word in changed):
        return None  # it opens a sentence, and so may be a common name
    has_case = any(word.text.lower() != word.text.upper() for word in changed)
    return ORDINARY if has_case else None
