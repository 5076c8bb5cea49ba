"""Dealing a stage's work out to its shards."""

from collections.abc import Sequence
from math import ceil
from typing import TypeVar

from roundtrip_audit.progress import report

Item = TypeVar("Item")

WORTH_A_JOB = 200  # fewer items than this take less time than loading a model for them


def shards_used(items: int, shards: int) -> int:
    return min(shards, ceil(items / WORTH_A_JOB))


def share_of(items: Sequence[Item], shard: int, shards: int) -> Sequence[Item]:
    used = shards_used(len(items), shards)
    report(shards=used)
    return items[shard::used] if shard < used else []
