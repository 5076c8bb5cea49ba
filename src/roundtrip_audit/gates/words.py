"""A gate with no model, which scores the words that changed or that a context lacks."""

from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Gate, Score
from roundtrip_audit.judges.embedded.signals import COMMONEST, word_signals
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.answers import holds, plain_words
from roundtrip_audit.text.words import words

UNDECIDED = 0.25  # it passes, but ranks above a quotation


def open_gate(name: str, config: Config, kind: str) -> Gate:
    return Gate(lambda cases: list(map(_score, cases)), ["word overlap"])


def _score(case: Case) -> Score:
    if case.question:
        return _answer(case)
    alignment = Alignment(case.source, case.output)
    changed = [*alignment.lost, *alignment.gained]
    rarity = max((COMMONEST - word.frequency for word in changed), default=0)
    facts = any(word.kind != "content" for word in changed)  # a name, a number or a negation
    score = (min(max(rarity, 0) / COMMONEST, 1) + facts) / 2
    return Score(score, "; ".join(alignment.edits(set(changed))), word_signals(alignment))


def _answer(case: Case) -> Score:
    if plain_words(case.output) in (["yes"], ["no"]):
        return Score(UNDECIDED, "words can't check a yes or a no")
    if holds(case.source, case.output):
        return Score(0, "a quotation of the context")
    known = {word.key for word in words(case.source)}
    used = [word for word in words(case.output) if word.substantial]
    if not (new := [word.text for word in used if word.key not in known]):
        return Score(UNDECIDED, "the context's words, rearranged")
    return Score((1 + len(new) / len(used)) / 2, f"not in the context: {', '.join(new)}")
