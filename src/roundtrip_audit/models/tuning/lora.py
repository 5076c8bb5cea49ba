"""Training with LoRA. A killed run resumes from its last checkpoint and gets the same weights."""

import logging
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import Any, TypeVar

import torch
from peft import LoraConfig, get_peft_model
from torch import Tensor
from transformers import BitsAndBytesConfig

from roundtrip_audit.models.devices import has_bf16
from roundtrip_audit.models.loading import DTYPES, pick_device
from roundtrip_audit.models.tuning.language_model import LanguageModel
from roundtrip_audit.progress import Progress
from roundtrip_audit.records import seed_from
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


def make_batches(
    examples: Sequence[Example], lengths: Sequence[int], size: int, epochs: int, seed: int
) -> list[list[Example]]:
    """Shuffle the examples into batches for each epoch, with like lengths together."""
    rng, batches = Random(seed), []
    for _ in range(epochs):
        order, epoch = rng.sample(range(len(examples)), len(examples)), []
        for start in range(0, len(order), size * BATCHES_SORTED_TOGETHER):
            near = sorted(order[start:][: size * BATCHES_SORTED_TOGETHER], key=lengths.__getitem__)
            epoch += [[examples[i] for i in near[at:][:size]] for at in range(0, len(near), size)]
        batches += rng.sample(epoch, len(epoch))
    return batches


def train(
    model: LanguageModel,
    batches: Sequence[Sequence[Example]],
    loss_of: Callable[[Sequence[Example]], Tensor],
    learning_rate: float,
    seed: int,
    checkpoint: Path,
) -> tuple[Any, list[float]]:
    """Add LoRA to `model` in place and train it. Return peft's wrapper and each step's loss."""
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
    return wrapped, losses


def reply_loss(model: LanguageModel, *arguments: Any, **options: Any) -> Tensor:
    """Give each reply's negative log-likelihood, under LoRA's dropout and no other."""
    dropouts = [part for name, part in model.model.named_modules() if name.endswith("lora_dropout")]
    for dropout in dropouts:
        dropout.train()
    try:
        return -model.log_likelihoods(*arguments, **options).sum(dim=1)
    finally:
        model.model.eval()
