"""Which kinds of error a flagged pair shows, and the words that show each."""

from collections import defaultdict

from roundtrip_audit.judges.embedded.blame import Blame
from roundtrip_audit.judges.embedded.signals import Evidence
from roundtrip_audit.text.alignment import Alignment, Change
from roundtrip_audit.text.units import unit_name
from roundtrip_audit.text.words import Kind, Word

# Gaps in log-odds between the directions of entailment, at which only one of them is taken to fail.
LEANS = 2.0
LEANS_FOR_REPLACED = 5.0  # where the change both loses and gains words
VAGUE_AMOUNTS = frozenset(
    """few several many numerous half twice double triple dozen dozens hundreds thousands millions
    billions""".split()
)
REASONS = {
    "garbled": "the text is empty, repeats itself or is out of order",
    "negation": "a negation was lost or gained, or a word became its opposite",
    "number": "a number, a unit or a sign changed",
    "role-swap": "the same words stand in other roles",
    "entity-substitution": "a name or another word of substance was replaced",
    "added": "the original does not support the new words",
    "dropped": "part of the original is missing",
}


class _Totals:
    """What holds for the whole pair, found once since a loop has thousands of changes."""

    def __init__(self, words: Alignment) -> None:
        self.lost, self.gained, self.moved = set(words.lost), set(words.gained), set(words.moved)
        self.negations_differ = len(words.lost_of("negation")) != len(words.gained_of("negation"))
        self.amount_replaced = all(any(map(_is_amount, side)) for side in (self.lost, self.gained))


def categories(evidence: Evidence, blame: Blame) -> dict[str, list[Word]]:
    """Find at least one kind of error, with the words that show each."""
    words = evidence.alignment
    found: dict[str, list[Word]] = defaultdict(list)
    if words.garbled:
        found["garbled"] = words.removed + words.inserted
    if blame.opposites:
        found["negation"] += blame.opposites
    totals = _Totals(words)
    for changes in blame.changes:
        for category, shown in _shown_by(changes, evidence, totals).items():
            found[category] += shown
    return dict(found)


def _shown_by(changes: list[Change], evidence: Evidence, totals: _Totals) -> dict[str, list[Word]]:
    words = evidence.alignment
    old, new = [w for c in changes for w in c.old], [w for c in changes for w in c.new]
    lost, moved = [w for w in old if w in totals.lost], [w for w in old if w in totals.moved]
    gained = [w for w in new if w in totals.gained]
    found = {}
    negations = _of("negation", lost + gained)
    if (
        negations
        and totals.negations_differ
        and max(evidence.forward.contradiction, evidence.backward.contradiction) > 0
    ):
        found["negation"] = negations
    amounts = list(filter(_is_amount, lost + gained))
    if amounts and totals.amount_replaced:
        found["number"] = amounts
    elif len(swapped := _of("number", moved)) > 1:
        found["number"] = swapped
    if moved and len(moved) >= len(lost + gained):
        found["role-swap"] = moved
    if _of("name", lost) and _of("name", gained):
        found["entity-substitution"] = _of("name", lost + gained)

    lean = evidence.forward.doubt - evidence.backward.doubt
    growth = len(words.gained) - len(words.lost)
    needed = LEANS_FOR_REPLACED if lost and gained else LEANS
    if len(gained) > len(lost) and growth > 0 and (not words.lost or lean > needed):
        found["added"] = gained
    elif len(lost) > len(gained) and growth < 0 and (not words.gained or -lean > needed):
        found["dropped"] = lost
    elif not found:
        found["entity-substitution"] = lost + gained or old + new
    return found


def _is_amount(word: Word) -> bool:
    spelt_unit = word.kind == "content" and len(word.text) > 3 and unit_name(word.text)
    return (
        word.kind in ("number", "unit", "sign")
        or word.text.lower() in VAGUE_AMOUNTS
        or bool(spelt_unit)
    )


def _of(kind: Kind, words: list[Word]) -> list[Word]:
    return [word for word in words if word.kind == kind]
