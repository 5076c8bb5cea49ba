"""The Merlin-Arthur protocol (Deiseroth et al., arXiv 2512.11614): its training and certificate.

Merlin hides a context's least helpful sentences, and Morgana its most helpful. Arthur, the model,
should answer the first and abstain on the second.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.studies import MerlinArthurSettings
from roundtrip_audit.corpus.splitting import split_sentences
from roundtrip_audit.errors import AuditError
from roundtrip_audit.grounding.questions import Request, requests_of, split_questions
from roundtrip_audit.models.answering import MAX_ANSWER_TOKENS, reading_prompt
from roundtrip_audit.models.batching import in_groups
from roundtrip_audit.models.tuning import lora
from roundtrip_audit.models.tuning.adapters import Adapter, read_adapter
from roundtrip_audit.models.tuning.language_model import BATCH_SIZE, LanguageModel, Prompt
from roundtrip_audit.records import Json, digest
from roundtrip_audit.stats.certificate import certificate
from roundtrip_audit.text.answers import ABSTENTION, abstains, correct

PURPOSE = "answering"
LEARNING_RATE, ITEMS_PER_STEP = 5e-4, 4


@dataclass(frozen=True)
class Item:
    question: str
    units: tuple[str, ...]
    references: tuple[str, ...]

    def prompt(self, hidden: Sequence[int] = ()) -> Prompt:
        return reading_prompt(self.question, self.units, hidden)


def usable_items(requests: Sequence[Request], model: LanguageModel, language: str) -> list[Item]:
    """Keep the answered requests whose context has a sentence to spare and fits the model."""
    items = (
        Item(asked.question, tuple(split_sentences(asked.context, language)), asked.references)
        for asked in requests
        if asked.references
    )
    room = model.limit - MAX_ANSWER_TOKENS
    return [item for item in items if item.units[1:] and model.length(item.prompt()) <= room]


@torch.no_grad()
def provers(
    model: LanguageModel, items: Sequence[Item], hidden_share: float
) -> tuple[list[Prompt], list[Prompt]]:
    """Merlin's prompts and Morgana's. A sentence's help is what the answer loses without it."""

    def likelihoods(probes: list[tuple[Prompt, str]]) -> Iterator[float]:
        for batch in lora.chunks(probes, BATCH_SIZE):
            prompts, replies = zip(*batch, strict=True)
            yield from model.log_likelihoods(prompts, replies).sum(dim=1).tolist()

    probes = [[(i.prompt([n]), i.references[0]) for n in range(len(i.units))] for i in items]
    merlin, morgana = [], []
    for item, without in zip(items, in_groups(likelihoods, probes), strict=True):
        by_importance = sorted(range(len(without)), key=without.__getitem__)  # most important first
        count = min(max(int(hidden_share * len(without)), 1), len(without) - 1)
        merlin.append(item.prompt(by_importance[-count:]))
        morgana.append(item.prompt(by_importance[:count]))
    return merlin, morgana


def train_arthur(
    requests: Sequence[Request], config: Config, settings: MerlinArthurSettings, folder: Path
) -> None:
    model, weights = lora.load_for_training(config.grounding.model, config.device), settings.weights
    items = usable_items(requests, model, config.assumed_language)
    if not items:
        raise AuditError(
            "No training question has an answer and a context of two sentences or more that fits "
            "the model. Add some, or set `grounding.merlin_arthur: null`."
        )

    def loss_of(batch: Sequence[Item]) -> Tensor:
        answers = [item.references[0] for item in batch]
        merlin, morgana = (
            provers(model, batch, settings.hidden_share) if any(weights[1:]) else ([], [])
        )
        whole = [item.prompt() for item in batch]
        terms = [(whole, answers), (merlin, answers), (morgana, [ABSTENTION] * len(batch))]
        losses = [
            weight * lora.reply_loss(model, *term)
            for weight, term in zip(weights, terms, strict=True)
            if weight
        ]
        return torch.stack(losses).sum() / sum(weights)

    epochs = ceil(settings.steps * ITEMS_PER_STEP / len(items))
    lengths = [model.length(item.prompt()) for item in items]
    batches = lora.make_batches(items, lengths, ITEMS_PER_STEP, epochs, config.seed)
    sources = (request.context for request in requests)
    adapter = Adapter(folder, PURPOSE, settings.model_dump(), list(map(vars, items)), sources, {})
    lora.train(model, batches[: settings.steps], loss_of, LEARNING_RATE, config, adapter)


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
