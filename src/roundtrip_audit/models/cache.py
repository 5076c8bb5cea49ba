"""Keeping models in memory, so that shards which run in turn load each one once."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    import torch

Model = TypeVar("Model")

_models: ContextVar[dict[Hashable, Any] | None] = ContextVar("models", default=None)


@contextmanager
def keeping_models(models: dict[Hashable, Any] | None = None) -> Iterator[None]:
    """Hold what is loaded through `kept` until this block ends, or for longer in `models`."""
    outer = _models.set({} if models is None else models)
    try:
        yield
    finally:
        _models.reset(outer)


def kept(
    key: Hashable, load: Callable[[], Model], device: "torch.device | None" = None, room: float = 0
) -> Model:
    """The model of this key, which is loaded anew each time except within `keeping_models`.

    The other models are dropped first if its device has fewer than `room` bytes free.
    """
    if (models := _models.get()) is None:
        return load()
    if key not in models:
        if models and device:
            from roundtrip_audit.models.devices import free_memory

            if free_memory(device) < room:
                models.clear()
        models[key] = load()
    return models[key]
