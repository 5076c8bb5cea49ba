"""Four ways to answer a request, and the marking of what each returns."""

from collections.abc import Sequence
from dataclasses import replace

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.studies import GroundingSettings
from roundtrip_audit.corpus.splitting import split_sentences
from roundtrip_audit.gates.protocol import Case, Gate
from roundtrip_audit.grounding.questions import Request
from roundtrip_audit.models.answering import Answer, Answerer
from roundtrip_audit.models.batching import in_groups
from roundtrip_audit.records import Json
from roundtrip_audit.text.answers import abstains, correct, holds, plain_words
from roundtrip_audit.text.refusals import declines
from roundtrip_audit.text.words import claims_in


def answer_four_ways(
    requests: Sequence[Request],
    answerer: Answerer,
    gate: Gate,
    settings: GroundingSettings,
    draw: int,
) -> dict[str, list[Answer]]:
    grounded = answerer.answer([(request.question, request.context) for request in requests], draw)
    return {
        "bare": answerer.answer([(request.question, "") for request in requests], draw),
        "grounding": grounded,
        "abstention": [
            answer if answer.confidence >= settings.least_confidence else replace(answer, text="")
            for answer in grounded
        ],
        "verification": _verified(requests, grounded, gate, settings.most_suspicion),
    }


def mark(request: Request, answer: Answer, again: Answer, language: str = ENGLISH) -> Json:
    withheld = _withholds(answer, request)
    hit = any(correct(answer.text, reference) for reference in request.references)
    # Beside a right answer, a further detail from the context is no fabrication.
    grounds = [*request.references, *([request.context] if hit else [])]
    made = [] if withheld else claims_in(answer.text, request.question, language)
    wrong = [c for c in made if not any(holds(ground, c) for ground in grounds)]
    if not withheld and (not made or not (hit or wrong)):  # the answer as a whole is the claim
        made, wrong = [answer.text], [] if hit else [answer.text]
    alike = plain_words(answer.text) == plain_words(again.text)
    same = _withholds(again, request) if withheld else alike
    return {
        "source": request.context,
        "question": request.question,
        "covered": bool(request.references),
        "output": None if withheld else answer.text,
        "withheld": withheld,
        "judged": not (answer.failed or again.failed),
        "hit": hit,
        "fabricated": bool(wrong),
        "claims": len(made),
        "unsupported": len(wrong),
        "tokens": answer.tokens,
        "calls": answer.calls,
        "changed": not same,
    }


def _withholds(answer: Answer, request: Request) -> bool:
    return abstains(answer.text) or declines(answer.text, request.question)


def _verified(
    requests: Sequence[Request], answers: Sequence[Answer], gate: Gate, most_suspicion: float
) -> list[Answer]:
    def cases_of(request: Request, answer: Answer) -> list[Case]:
        sentences = [] if _withholds(answer, request) else split_sentences(answer.text, ENGLISH)
        return [Case(request.context, sentence, request.question) for sentence in sentences]

    groups = list(map(cases_of, requests, answers))
    verified = []
    for answer, cases, checks in zip(answers, groups, in_groups(gate.score, groups), strict=True):
        text = " ".join(
            case.output
            for case, check in zip(cases, checks, strict=True)
            if check.score is not None and check.score <= most_suspicion
        )
        tokens = answer.tokens and answer.tokens + sum(check.tokens or 0 for check in checks)
        calls = answer.calls + sum(check.calls or 1 for check in checks)
        failed = answer.failed or any(check.score is None for check in checks)
        verified.append(replace(answer, text=text, tokens=tokens, calls=calls, failed=failed))
    return verified
