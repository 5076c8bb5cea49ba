"""Work in batches that are halved whenever memory runs out."""

import logging
from collections.abc import Callable, Iterable, Sequence, Sized
from itertools import chain, islice
from typing import TypeVar

from roundtrip_audit.errors import AuditError
from roundtrip_audit.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

log = logging.getLogger(__name__)


def halving(work: Callable[[int], None], size: int) -> None:
    """Call `work` with a batch size, halved whenever memory runs out. `work` must be resumable."""
    while True:
        try:
            return work(size)
        except (MemoryError, RuntimeError, OSError) as error:
            if not isinstance(error, MemoryError) and "memory" not in str(error):
                raise
        if not (size := size // 2):
            raise AuditError("Memory ran out on a single text; try a lower `precision`")
        log.warning("Out of memory; going on with a batch of %d", size)


def in_batches(
    run: Callable[[list[Item]], Iterable[Result]],
    items: Sequence[Item],
    size: int,
    activity: str,
    length: Callable[[Item], int] = len,  # type: ignore[assignment]
    by_length: bool = False,
) -> list[Result]:
    """Return each item's result. Batches hold items of like length, to spare padding.

    `size` counts a batch's items or, with `by_length`, their length once they are padded.
    """
    lengths = list(map(length, items))
    order = sorted(range(len(items)), key=lambda index: -lengths[index])
    done: dict[int, Result] = {}

    def work(size: int) -> None:
        while (start := len(done)) < len(order):
            count = max(size // lengths[order[start]], 1) if by_length else size
            batch = order[start : start + count]
            done.update(zip(batch, list(run([items[index] for index in batch])), strict=True))
            progress.advance(len(batch), sum(lengths[index] for index in batch))

    is_long = (sum(lengths) if by_length else len(items)) > size
    with Progress(activity if is_long else "", len(items), sum(lengths)) as progress:
        halving(work, size)
    return [done[index] for index in range(len(items))]


def by_row(
    run: Callable[[list[int]], Iterable[Result]], items: Sequence[Sized], size: int, activity: str
) -> list[Result]:
    """Like `in_batches`, but `run` gets the items' row numbers, as it needs their vectors too."""
    return in_batches(run, range(len(items)), size, activity, lambda row: len(items[row]))


def in_groups(
    run: Callable[[list[Item]], Iterable[Result]], groups: Sequence[Sequence[Item]]
) -> list[list[Result]]:
    """Run the items of all the groups in one call, if there are any, and regroup their results."""
    items = list(chain.from_iterable(groups))
    results = iter(run(items) if items else ())
    return [list(islice(results, len(group))) for group in groups]
