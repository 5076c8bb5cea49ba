"""A gate with no model, which scores the words that changed or that a context lacks."""

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.protocol import Case, Gate, Score
from roundtrip_audit.judges.embedded.signals import COMMONEST, word_signals
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.answers import holds, plain_words
from roundtrip_audit.text.fact_words import negations, numbers
from roundtrip_audit.text.words import CAPITALISES_NOUNS, Word, words

UNDECIDED = 0.25  # a score that passes, but ranks above a quotation


def open_gate(name: str, config: Config, kind: str) -> Gate:
    return Gate(lambda cases: list(map(_score, cases)), ["word overlap"])


def _score(case: Case) -> Score:
    if case.question:
        return _answer(case)
    language = case.language or ENGLISH
    alignment = Alignment(case.source, case.output, language)
    changed = [*alignment.lost, *alignment.gained]
    rarity = max((COMMONEST - word.frequency for word in changed), default=0)
    score = (min(max(rarity, 0) / COMMONEST, 1) + max(map(_factual, changed), default=0)) / 2
    signals = word_signals(alignment)
    if language != ENGLISH:  # where the alignment takes "nicht" and "drei" for ordinary words
        signals["negation changed"] = negations(alignment.lost) != negations(alignment.gained)
        if signals["negation changed"] or numbers(alignment.lost) != numbers(alignment.gained):
            score = 1
    features = {name: float(value) for name, value in signals.items()}
    return Score(float(score), "; ".join(alignment.edits(set(changed))), features)


def _factual(word: Word) -> float:
    """A word's weight: 1 for a name, number or negation, 0.5 for a name that may be a noun."""
    if word.kind == "name" and word.language in CAPITALISES_NOUNS:
        return 0.5
    return word.kind != "content"


def _answer(case: Case) -> Score:
    if plain_words(case.output) in (["yes"], ["no"]):
        return Score(UNDECIDED, "words can't check a yes or a no")
    if holds(case.source, case.output):
        return Score(0, "a quotation of the context")
    language = case.language or ENGLISH
    known = {word.key for word in words(case.source, language)}
    used = [word for word in words(case.output, language) if word.substantial]
    if not (new := [word.text for word in used if word.key not in known]):
        return Score(UNDECIDED, "the context's words, rearranged")
    return Score((1 + len(new) / len(used)) / 2, f"not in the context: {', '.join(new)}")
