"""Loading models from the Hugging Face hub or a folder, onto the right device."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import torch
from tqdm import tqdm

from roundtrip_audit.errors import AuditError
from roundtrip_audit.hardware import claim_gpu

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}

log = logging.getLogger(__name__)


@cache
def pick_device(setting: str) -> torch.device:
    available = {
        "cuda": torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    if setting == "auto":
        setting = next(name for name, present in available.items() if present)
    if setting == "cuda" and available["cuda"]:
        setting = f"cuda:{claim_gpu()}"
    device = torch.device(setting)
    if not available[device.type] or (device.index or 0) >= max(torch.cuda.device_count(), 1):
        raise AuditError(f"device is {setting}, but PyTorch finds none here; try `device: auto`")
    return device


def pretrained(loader: Callable[..., Any], name: str, **options: Any) -> Any:
    """Call a `from_pretrained`, and turn its failures into one message."""
    try:
        return loader(name, **options)
    except (OSError, ValueError) as error:
        cause = str(error).strip().split("\n")[0]
        raise AuditError(f"The model {name} can't be loaded: {cause}") from None


def out_of_memory(error: BaseException | None) -> bool:
    told = isinstance(error, RuntimeError | OSError) and "memory" in str(error)
    return told or isinstance(error, MemoryError)


class Batch(list[int]):
    """Work on it inside `with batch:`. If memory runs out there, it comes again in halves."""

    too_large = False

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        self.too_large = out_of_memory(error)
        return self.too_large


def halved(size: int) -> int:
    if size == 1:
        raise AuditError("Memory ran out on a single text; try a lower `precision`")
    log.warning("Out of memory; going on with a batch of %d", size // 2)
    return size // 2


def batches_by_length(lengths: Sequence[int], size: int, activity: str) -> Iterator[Batch]:
    """Indices in batches of like length, which wastes the least on padding."""
    order, done = sorted(range(len(lengths)), key=lambda index: -lengths[index]), 0
    with tqdm(
        total=len(order), desc=activity, disable=not activity or len(order) <= size, mininterval=1
    ) as progress:
        while batch := Batch(order[done : done + size]):
            yield batch
            if batch.too_large:
                size = halved(len(batch))
            else:
                done += len(batch)
                progress.update(len(batch))
