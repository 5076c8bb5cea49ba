"""Training the verifier's LoRA adapter, on round trips or on answers."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from torch import Tensor

from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.verifier import PURPOSE
from roundtrip_audit.gates.verifier.gate import NO, YES, prompt_for
from roundtrip_audit.models.loading import pick_device
from roundtrip_audit.models.tuning import lora
from roundtrip_audit.models.tuning.adapters import Adapter
from roundtrip_audit.models.tuning.language_model import Prompt


@dataclass(frozen=True)
class Recipe:
    learning_rate: float
    epochs: int
    batch_size: int
    max_tokens: int
    four_bit: bool = False


PRESETS = {
    "cpu": Recipe(learning_rate=5e-4, epochs=1, batch_size=8, max_tokens=512),
    "gpu": Recipe(learning_rate=2e-4, epochs=3, batch_size=4, max_tokens=2048, four_bit=True),
}

log = logging.getLogger(__name__)


def train_verifier(
    examples: Sequence[tuple[Case, bool]], config: Config, kind: str, folder: Path
) -> None:
    """Train an adapter into `folder` on cases, each with whether its output is supported."""
    preset = config.verifier.preset
    if preset == "auto":
        preset = "gpu" if pick_device(config.device).type == "cuda" else "cpu"
    recipe = PRESETS[preset]
    model = lora.load_for_training(config.verifier.base, config.device, recipe.four_bit)
    limit = min(recipe.max_tokens, model.limit)
    asked = [(prompt_for(case), YES if right else NO) for case, right in examples]
    usable = [example for example in asked if model.length(example[0]) <= limit]
    if too_long := len(asked) - len(usable):
        log.warning("%d examples are over %d tokens, and are left out", too_long, limit)
    supported = sum(reply == YES for _, reply in usable)
    if not 0 < supported < len(usable):
        raise AuditError(f"The verifier needs examples of both answers within {limit} tokens")

    def loss_of(batch: Sequence[tuple[Prompt, str]]) -> Tensor:
        prompts, replies = zip(*batch, strict=True)
        return lora.reply_loss(model, prompts, replies, whole=False)

    lengths = [model.length(prompt) for prompt, _ in usable]
    batches = lora.make_batches(usable, lengths, recipe.batch_size, recipe.epochs, config.seed)
    texts = [(prompt.parts, reply) for prompt, reply in usable]
    sources = (case.source for case, _ in examples)
    notes = {"trained_on": kind, "supported": supported, "too_long": too_long}
    adapter = Adapter(folder, PURPOSE, {"recipe": asdict(recipe)}, texts, sources, notes)
    lora.train(model, batches, loss_of, recipe.learning_rate, config, adapter)
