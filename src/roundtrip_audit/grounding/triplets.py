"""Balanced (question, context, answer) examples for the verifier."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random

from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.grounding.questions import requests_of
from roundtrip_audit.records import Question
from roundtrip_audit.text.answers import holds, plain_words

OTHER_CONTEXT_SHARE = 0.25  # the easier kind of negative
TRIES = 20


def make_triplets(rows: Sequence[Question], most: int, seed: int) -> list[tuple[Case, bool]]:
    """Make up to `most` examples, with one unsupported answer for each right one."""
    rng = Random(seed)
    covered = [request for request in requests_of(rows) if request.references]
    # No gate is asked about an empty context.
    labelled = [Case.of_answer(row) for row in rows if row.supported is False and row.context]
    rng.shuffle(labelled)
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)  # answers, by question word
    for request in covered:
        alike[tuple(plain_words(request.question)[:1])] += request.references

    triplets = []
    for request in rng.sample(covered, min(len(covered), most // 2)):
        question, context, references = request.question, request.context, request.references
        others = (rng.choice(covered).context for _ in range(TRIES))
        elsewhere = (
            Case(other, references[0], question)
            for other in others
            if other != context and not holds(other, references[0])
        )
        guesses = (rng.choice(alike[tuple(plain_words(question)[:1])]) for _ in range(TRIES))
        plausible = (
            Case(context, guess, question)
            for guess in guesses
            if not any(holds(guess, right) or holds(right, guess) for right in references)
        )
        if rng.random() < OTHER_CONTEXT_SHARE:
            negative = next(elsewhere, None) or next(plausible, None)
        elif labelled:
            negative = labelled.pop()
        else:
            negative = next(plausible, None) or next(elsewhere, None)
        if negative:
            triplets += [(Case(context, references[0], question), True), (negative, False)]
    return triplets
