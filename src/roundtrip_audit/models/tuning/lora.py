"""Training with LoRA. A killed run resumes from its last checkpoint and gets the same weights."""

import logging
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from random import Random
from typing import TypeVar

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from transformers import BitsAndBytesConfig

from roundtrip_audit.config.settings import Config
from roundtrip_audit.models.devices import has_bf16
from roundtrip_audit.models.hub import revision
from roundtrip_audit.models.loading import DTYPES, pick_device
from roundtrip_audit.models.tuning.adapters import Adapter
from roundtrip_audit.models.tuning.language_model import LanguageModel, Prompt
from roundtrip_audit.progress import Progress
from roundtrip_audit.records import digest, seed_from
from roundtrip_audit.store.artifacts import replacing

RANK, ALPHA, DROPOUT = 16, 32, 0.05
WARM_UP = 0.05
STEPS_BETWEEN_SAVES = 10
BATCHES_SORTED_TOGETHER = 16

Example = TypeVar("Example")

log = logging.getLogger(__name__)


def load_for_training(name: str, device: str, four_bit: bool = False) -> LanguageModel:
    target = pick_device(device)
    # This is the frozen weights' precision; the adapter's weights stay in fp32.
    precision = "bf16" if has_bf16(target) else "fp32"
    if four_bit and target.type == "cuda" and find_spec("bitsandbytes"):
        quantised = BitsAndBytesConfig(
            load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_compute_dtype=DTYPES[precision]
        )
        return LanguageModel(
            name, device, precision, quantization_config=quantised, device_map=target
        )
    if four_bit:
        log.warning("4-bit weights need CUDA and bitsandbytes, so they stay in %s", precision)
    return LanguageModel(name, device, precision)


def chunks(items: Sequence[Example], size: int) -> list[Sequence[Example]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def make_batches(
    examples: Sequence[Example], lengths: Sequence[int], size: int, epochs: int, seed: int
) -> list[list[Example]]:
    """Shuffle the examples into batches for each epoch, with like lengths together."""
    rng, batches = Random(seed), []
    for _ in range(epochs):
        shuffled = rng.sample(range(len(examples)), len(examples))
        epoch = [
            [examples[at] for at in batch]
            for near in chunks(shuffled, size * BATCHES_SORTED_TOGETHER)
            for batch in chunks(sorted(near, key=lengths.__getitem__), size)
        ]
        batches += rng.sample(epoch, len(epoch))
    return batches


def train(
    model: LanguageModel,
    batches: Sequence[Sequence[Example]],
    loss_of: Callable[[Sequence[Example]], Tensor],
    learning_rate: float,
    config: Config,
    adapter: Adapter,
) -> None:
    """Add LoRA to `model` in place, train it, and write the adapter."""
    seed = config.seed
    record = {"base": model.name, "revision": revision(model.name), "seed": seed} | adapter.recipe
    checkpoint = config.layout.checkpoint(digest(record, adapter.examples))
    torch.manual_seed(seed)
    lora = LoraConfig(r=RANK, lora_alpha=ALPHA, lora_dropout=DROPOUT, target_modules="all-linear")
    wrapped = get_peft_model(model.model, lora)
    weights = {name: weight for name, weight in wrapped.named_parameters() if weight.requires_grad}
    optimiser = torch.optim.AdamW(weights.values(), learning_rate, weight_decay=0, foreach=True)
    losses: list[float] = []
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=model.device, weights_only=True)
        wrapped.load_state_dict(saved["weights"], strict=False)
        optimiser.load_state_dict(saved["optimiser"])
        losses = saved["losses"]
        log.info("Resuming after step %d of %d", len(losses), len(batches))

    done, steps = len(losses), len(batches)
    with Progress("Training", steps, done=done) as progress:
        for step in range(done, steps):
            torch.manual_seed(seed_from(seed, step))
            pace = min((step + 1) / (WARM_UP * steps), 1 - step / steps)
            optimiser.param_groups[0]["lr"] = learning_rate * pace
            loss = loss_of(batches[step])
            optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights.values(), 1.0)
            optimiser.step()
            losses.append(loss.item())
            if len(losses) % STEPS_BETWEEN_SAVES == 0:
                state = {"weights": weights, "optimiser": optimiser.state_dict(), "losses": losses}
                with replacing(checkpoint) as partial:
                    torch.save(state, partial)
            progress.advance()
    adapter.write(wrapped, record | {"losses": losses})
    checkpoint.unlink(missing_ok=True)


def reply_loss(
    model: LanguageModel, prompts: Sequence[Prompt], replies: Sequence[str], whole: bool = True
) -> Tensor:
    """The replies' mean negative log-likelihood, under LoRA's dropout and no other."""
    dropouts = [part for name, part in model.model.named_modules() if name.endswith("lora_dropout")]
    for dropout in dropouts:
        dropout.train()
    try:
        return -model.log_likelihoods(prompts, replies, whole=whole).sum(dim=1).mean()
    finally:
        model.model.eval()
