"""The model cache, which lets shards that run in turn load each model only once."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import torch

Model = TypeVar("Model")

_models: ContextVar[dict[Hashable, Any] | None] = ContextVar("models", default=None)


@contextmanager
def model_cache(models: dict[Hashable, Any] | None = None) -> Iterator[None]:
    """Turn on the model cache within this block. Pass `models` to keep them after it ends."""
    outer = _models.set({} if models is None else models)
    try:
        yield
    finally:
        _models.reset(outer)


def cached_model(
    load: partial[Model], device: "torch.device | None" = None, room: float = 0
) -> Model:
    """Call `load`, unless the model cache has a model from the same function and arguments.

    The other models are dropped first if its device has fewer than `room` bytes free. Outside
    `model_cache`, nothing is cached.
    """
    if (models := _models.get()) is None:
        return load()
    if (key := (load.func, load.args, *load.keywords.items())) not in models:
        if models and device:
            from roundtrip_audit.models.devices import free_memory

            if free_memory(device) < room:
                models.clear()
        models[key] = load()
    return models[key]
