"""The Merlin-Arthur certificate, from answers on the whole context, Merlin's and Morgana's."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.grounding.merlin_arthur import PURPOSE, Item, provers, usable_items
from roundtrip_audit.grounding.questions import Request, requests_of, split_questions
from roundtrip_audit.models.answering import MAX_ANSWER_TOKENS
from roundtrip_audit.models.tuning.adapters import read_adapter
from roundtrip_audit.models.tuning.language_model import LanguageModel
from roundtrip_audit.records import Json, digest
from roundtrip_audit.stats.certificate import certificate
from roundtrip_audit.text.answers import abstains, correct


def certify(
    requests: Sequence[Request], config: Config, adapter: Path | None
) -> tuple[Json, list[Json]]:
    """Return the certificate's figures, and each item's three answers."""
    if not (settings := config.grounding.merlin_arthur):
        raise AuditError("A certificate needs `grounding.merlin_arthur`, which is null")
    base, seen = config.grounding.model, set[str]()
    if adapter:
        record = read_adapter(adapter, PURPOSE)
        base, seen = record["base"], set(record["sources"])
    unseen = [request for request in requests if digest(request.context) not in seen]
    model = LanguageModel(base, config.device, adapter=adapter)
    items = usable_items(unseen, model, config.assumed_language)
    views = [item.prompt() for item in items], *provers(model, items, settings.hidden_share)
    answers = ([reply.text for reply in model.generate(view, MAX_ANSWER_TOKENS)] for view in views)
    rows = [_row(item, texts) for item, *texts in zip(items, *answers, strict=True)]
    if not rows:
        raise AuditError(
            "No question can be certified. Each needs a supported answer, and a context of two "
            "sentences or more that fits the model and that it was not trained on."
        )
    left_out = sum(bool(request.references) for request in unseen) - len(items)
    figures = certificate(pd.DataFrame(rows), config.analysis.resamples, config.seed)
    return {
        "model": base,
        "hidden_share": settings.hidden_share,
        "left_out": left_out,
        "trained_on": len(requests) - len(unseen),
        **figures,
    }, rows


def _row(item: Item, texts: Sequence[str]) -> Json:
    answers = dict(zip(("whole", "merlin", "morgana"), texts, strict=True))
    row: Json = {"question": item.question, "context": " ".join(item.units), "answers": answers}
    for name, text in answers.items():
        row[f"right_{name}"] = any(correct(text, reference) for reference in item.references)
    return row | {"abstains_morgana": abstains(answers["morgana"])}


def certify_alone(config: Config, adapter: Path | None) -> Json:
    """Certify a model on all of a user's file, or on the held-out fictional questions."""
    rows = [row for row, held_out in split_questions(config) if held_out or config.grounding.file]
    return certify(requests_of(rows), config, adapter)[0]
