"""Sharing the cores among whole items of work."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch


def in_threads(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Give each item's result. A thread takes whole items, whose steps are too short to share."""
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(threads, "model", torch.set_num_threads, (1,)) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)
