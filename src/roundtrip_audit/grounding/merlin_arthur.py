"""Merlin and Morgana, and training Arthur against them (Deiseroth et al., arXiv 2512.11614)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.studies import MerlinArthurSettings
from roundtrip_audit.corpus.splitting import split_sentences
from roundtrip_audit.errors import AuditError
from roundtrip_audit.grounding.questions import Request
from roundtrip_audit.models.answering import MAX_ANSWER_TOKENS, reading_prompt
from roundtrip_audit.models.batching import in_groups
from roundtrip_audit.models.hub import revision
from roundtrip_audit.models.tuning import lora
from roundtrip_audit.models.tuning.adapters import write_adapter
from roundtrip_audit.models.tuning.language_model import BATCH_SIZE, LanguageModel, Prompt
from roundtrip_audit.records import digest
from roundtrip_audit.text.answers import ABSTENTION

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
    """Make prompts that hide the least helpful sentences (Merlin's) and the most (Morgana's)."""

    def likelihoods(probes: list[tuple[Prompt, str]]) -> Iterator[float]:
        for start in range(0, len(probes), BATCH_SIZE):
            batch = zip(*probes[start:][:BATCH_SIZE], strict=True)
            yield from model.log_likelihoods(*batch).sum(dim=1).tolist()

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
    base, weights, seed = config.grounding.model, settings.weights, config.seed
    model = lora.load_for_training(base, config.device)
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
            weight * lora.reply_loss(model, *term).mean()
            for weight, term in zip(weights, terms, strict=True)
            if weight
        ]
        return torch.stack(losses).sum() / sum(weights)

    epochs = -(-settings.steps * ITEMS_PER_STEP // len(items))
    lengths = [model.length(item.prompt()) for item in items]
    batches = lora.make_batches(items, lengths, ITEMS_PER_STEP, epochs, seed)[: settings.steps]
    record = {"base": base, "revision": revision(base), "seed": seed, **settings.model_dump()}
    checkpoint = config.layout.checkpoint(digest(record, [vars(item) for item in items]))
    adapter, losses = lora.train(model, batches, loss_of, LEARNING_RATE, seed, checkpoint)
    sources = (request.context for request in requests)
    write_adapter(adapter, folder, PURPOSE, sources, **record, examples=len(items), losses=losses)
    checkpoint.unlink(missing_ok=True)
