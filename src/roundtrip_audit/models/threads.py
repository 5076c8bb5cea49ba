"""Running items in parallel on the CPU, with one thread for each item."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch


def in_threads(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """Map `work` over items, each on one core, since an item's steps are too short to split."""
    threads = torch.get_num_threads()
    try:
        with ThreadPoolExecutor(threads, "model", torch.set_num_threads, (1,)) as pool:
            return list(pool.map(work, items))
    finally:
        torch.set_num_threads(threads)
