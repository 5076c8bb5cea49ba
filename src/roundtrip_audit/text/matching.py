"""The runs that two sequences share.

They are exactly those of difflib with no junk, which takes up to cubic time on a text that loops.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

SHORT = 1000  # items in a gap, up to which a plain search is quicker, though it is quadratic


class SharedRun(NamedTuple):
    old: int  # where it starts in each sequence
    new: int
    size: int


def shared_runs(old: Sequence[str], new: Sequence[str]) -> list[SharedRun]:
    """Find the longest shared runs, then the longest in each gap between them, and so on."""
    names, offset = _RunNames([*old, *new]), len(old)
    text = "".join(map(chr, names.levels[0]))
    found: list[SharedRun] = []
    gaps = [(range(offset), range(offset, offset + len(new)))]
    while gaps:
        left, right = gaps.pop()
        short = len(left) + len(right) <= SHORT
        if runs := list(_search(text, left, right) if short else _longest_runs(names, left, right)):
            found += runs
            gaps += _between(runs, left, right)
    return sorted(SharedRun(start, place - offset, size) for start, place, size in found)


def differences(old: Sequence[str], new: Sequence[str]) -> list[tuple[range, range]]:
    """Pair each stretch of `old` outside the shared runs with what `new` has in its place."""
    gaps = _between(shared_runs(old, new), range(len(old)), range(len(new)))
    return [(left, right) for left, right in gaps if left or right]


class _RunNames:
    """Gives runs names that are equal just for equal runs, as quickly for any size of run."""

    def __init__(self, items: Sequence[str]) -> None:
        self.levels = [_numbered(items)]  # level n names the runs of size 2 ** n

    def within(self, places: range, size: int) -> Iterator[tuple[int, int]]:
        """Name each run of this size by the two runs of one level, perhaps overlapping, in it."""
        level = size.bit_length() - 1
        while len(self.levels) <= level:
            last, half = self.levels[-1], 2 ** (len(self.levels) - 1)
            self.levels.append(_numbered(zip(last, last[half:], strict=False)))
        names = self.levels[level][places.start : places.stop - 2**level + 1]
        return zip(names, names[size - 2**level :], strict=False)


def _numbered(items: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(item, len(numbers)) for item in items]


def _search(text: str, old: range, new: range) -> list[SharedRun]:
    """The first of the longest runs, if there is any, in a text with a character for each item."""
    other, start, size = text[new.start : new.stop], 0, 0
    for at in old:
        while at + size < old.stop and text[at : at + size + 1] in other:
            start, size = at, size + 1
    return (
        [SharedRun(start, new.start + other.find(text[start : start + size]), size)] if size else []
    )


def _longest_size(names: _RunNames, old: range, new: range) -> int:
    def too_long(size: int) -> bool:
        if size > min(len(old), len(new)):
            return True
        return set(names.within(old, size)).isdisjoint(names.within(new, size))

    bound = 1
    while not too_long(bound):
        bound *= 2
    return bisect_left(range(bound), True, lo=bound // 2 + 1, key=too_long) - 1


def _longest_runs(names: _RunNames, old: range, new: range) -> Iterator[SharedRun]:
    """Yield all the longest runs in one sweep, as a search for each is quadratic on a loop."""
    if not (size := _longest_size(names, old, new)):
        return
    places = defaultdict(list)
    for place, name in enumerate(names.within(new, size), new.start):
        places[name].append(place)
    free_old, free_new = old.start, new.start
    for start, name in enumerate(names.within(old, size), old.start):
        if start >= free_old and (starts := places.get(name)) and starts[-1] >= free_new:
            place = starts[bisect_left(starts, free_new)]
            yield SharedRun(start, place, size)
            free_old, free_new = start + size, place + size


def _between(runs: Sequence[SharedRun], old: range, new: range) -> Iterator[tuple[range, range]]:
    old_start, new_start = old.start, new.start
    for run in [*runs, SharedRun(old.stop, new.stop, 0)]:
        yield range(old_start, run.old), range(new_start, run.new)
        old_start, new_start = run.old + run.size, run.new + run.size
