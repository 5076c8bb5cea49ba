"""Calling a plugin gate or judge, which is a function of originals and reconstructions."""

import math
import reprlib
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Real
from typing import Any

from roundtrip_audit.plugins.parts import blamed_on, fault, load_part
from roundtrip_audit.records import Texts

BATCH_SIZE = 64


class OwnFunction:
    def __init__(self, name: str, kind: str) -> None:
        self.name, self.kind, self.part = name, kind, load_part(name, kind)
        self.fault = partial(fault, name, kind)
        if not callable(self.part):
            raise self.fault("can't be called with originals and reconstructions")
        with blamed_on(name, kind):
            declared = getattr(self.part, "signals", [])
        listed = list(declared) if isinstance(declared, list | tuple | set) else [declared]
        if not all(isinstance(signal, str) for signal in listed):
            raise self.fault(f"has `signals` of {reprlib.repr(declared)}, not a list of names")
        self.signals: list[str] = sorted(listed)
        self.has_answered = False

    def answers(self, pairs: Sequence[Texts]) -> Iterator[list[tuple[Texts, Any]]]:
        """Call the plugin in batches, and yield each as a list of (pair, returned value)."""
        for start in range(0, len(pairs), BATCH_SIZE):
            batch = pairs[start : start + BATCH_SIZE]
            with blamed_on(self.name, self.kind, thorough=not self.has_answered):
                returned = _plain(self.part(*map(list, zip(*batch, strict=True))))
                if not isinstance(returned, list | tuple | Iterator):
                    shown = reprlib.repr(returned)
                    raise self.fault(f"returned {shown}, not a list with a value for each pair")
                values = list(map(_plain, returned))
            self.has_answered = True
            if len(values) != len(batch):
                raise self.fault(f"returned {len(values)} values for {len(batch)} pairs")
            yield list(zip(batch, values, strict=True))

    def number(self, value: Any, pair: Texts) -> float:
        if not isinstance(value := _plain(value), Real) or not math.isfinite(value):
            raise self.wrong(value, pair, "a score must be a finite number")
        return float(value)

    def wrong(self, value: Any, pair: Texts, rule: str) -> Exception:
        output = pair.reconstruction
        return self.fault(f"returned {reprlib.repr(value)} for {output!r:.80}; {rule}")


def _plain(value: Any) -> Any:
    """Turn an array, tensor or series into Python's lists and numbers."""
    return value.tolist() if hasattr(value, "tolist") else value
