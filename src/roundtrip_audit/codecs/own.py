"""A codec plugin: the user's own code, wrapped so that all that it returns is checked."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from roundtrip_audit.codecs.protocol import Decoded, Tokenized, TokenScore
from roundtrip_audit.codecs.vectors import joined
from roundtrip_audit.config.settings import Config
from roundtrip_audit.models.batching import by_row, in_batches
from roundtrip_audit.plugins.parts import (
    blamed_on,
    fault,
    fingerprint,
    load_part,
    short_name,
    shown_name,
)
from roundtrip_audit.plugins.watch import watched_files
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json, digest
from roundtrip_audit.store.hashing import file_sha256

BATCH_SIZE = 64


class WordCounter:
    """Counts words as tokens, so that an edit to the codec leaves the study's sentences alone."""

    def __init__(self, config: Config) -> None: ...

    def count(self, texts: Sequence[str]) -> list[int]:
        return [len(text.split()) for text in texts]

    def inspect(self, texts: Sequence[str]) -> list[Tokenized]:
        return [Tokenized(len(text.split()), None, None, text) for text in texts]


class OwnCodec:
    def __init__(self, config: Config) -> None:
        self.name, self.decoding, self.watch = config.codec, config.decoding, config.watch
        self.part = load_part(self.name, "codec")
        self.fault = partial(fault, self.name, "codec")
        for method in ("encode", "decode"):
            if not callable(getattr(self.part, method, None)):
                raise self.fault(f"has no `{method}` method")
        self.takes_strategy = "strategy" in inspect.signature(self.part.decode).parameters
        self.as_encoded: Any = np.asarray
        if callable(getattr(self.part, "score", None)):
            self.score = self._score

    def describe(self) -> Json:
        watched = digest(sorted(map(file_sha256, watched_files(self.watch))))
        return {
            "name": "own",
            "summary": f"{shown_name(self.name)}, the user's own codec",
            "revisions": {"code": fingerprint(self.name)},
            "settings": {},
            "unit": "words",
        } | ({"watched": watched} if self.watch else {})

    def encode(self, texts: Sequence[str]) -> Vectors:
        def encode(batch: list[str]) -> Iterable[Vectors]:
            returned = self._call("encode", batch)
            blank = [not text.strip() for text in batch]
            vectors = checked_vectors(returned, len(batch), self.name, "codec", blank)
            self.as_encoded = _like(returned[0] if isinstance(returned, list | tuple) else returned)
            return vectors[:, None]

        rows = in_batches(encode, texts, BATCH_SIZE, "Encoding")
        if len(shapes := {(row.ndim, row.shape[-1]) for row in rows}) > 1:
            raise self.fault(f"returned vectors of several widths: {sorted(w for _, w in shapes)}")
        return joined(rows)

    def decode(self, texts: Sequence[str], vectors: Vectors) -> dict[str, list[Decoded]]:
        if texts[0]:
            self.encode(texts[:1])  # to learn which array type the plugin works on

        def decode(options: Json, rows: list[int]) -> Iterable[Decoded]:
            returned = self._call("decode", self.as_encoded(vectors[rows]), **options)
            for text in self._one_each(returned, len(rows), "decode"):
                if not isinstance(text, str):
                    raise self.fault(f"returned {text!r:.40} from `decode`, which is not a text")
                yield Decoded(str(text), None, None)

        ways: Json = {name: {"strategy": name} for name in self.decoding.strategies}
        if not self.takes_strategy:
            ways = {short_name(self.name): {}}
        return {
            way: by_row(partial(decode, options), texts, BATCH_SIZE, "Decoding")
            for way, options in ways.items()
        }

    def _score(self, texts: Sequence[str], vectors: Vectors) -> list[list[TokenScore]]:
        def score(rows: list[int]) -> Iterable[list[TokenScore]]:
            batch = [texts[at] for at in rows]
            returned = self._call("score", batch, self.as_encoded(vectors[rows]))
            return map(self._token_scores, self._one_each(returned, len(rows), "score"))

        return by_row(score, texts, BATCH_SIZE, "Scoring")

    def _token_scores(self, row: Any) -> list[TokenScore]:
        try:
            scores = [(str(token), float(log), int(rank)) for token, log, rank in row]
        except (TypeError, ValueError):
            scores = []
        if not scores or not all(-math.inf < log <= 1e-4 and rank > 0 for _, log, rank in scores):
            raise self.fault(
                f"returned {row!r:.80} from `score`. Each text needs a list of (token, "
                "log-probability, rank), with finite log-probabilities and ranks from 1"
            )
        return [TokenScore(*score) for score in scores]

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        with blamed_on(self.name, "codec"):
            returned = getattr(self.part, method)(*arguments, **options)
            return list(returned) if inspect.isgenerator(returned) else returned

    def _one_each(self, returned: Any, count: int, method: str) -> list[Any]:
        if isinstance(returned, str | dict) or not isinstance(returned, Iterable):
            raise self.fault(f"returned a {type(returned).__name__} from `{method}`, not a list")
        if len(rows := list(returned)) != count:
            raise self.fault(f"returned {len(rows)} rows from `{method}` for {count} vectors")
        return rows


def _like(example: Any) -> Callable[[Vectors], Any]:
    """A function that turns vectors into the example's kind of array. Codes stay whole numbers."""
    if hasattr(example, "new_tensor"):
        make, whole = example.detach().new_tensor, not example.is_floating_point()
    else:
        dtype = np.asarray(example).dtype
        make, whole = partial(np.asarray, dtype=dtype), dtype.kind != "f"
    return lambda vectors: make(vectors.round() if whole else vectors)


def checked_vectors(
    returned: Any, count: int, name: str, kind: str, blank: Sequence[bool] = ()
) -> Vectors:
    """Check a plugin's result as `count` finite vectors. A `blank` text's may be zeros or NaN."""

    def plain(rows: Any) -> Any:
        return rows.detach().float().cpu().numpy() if hasattr(rows, "detach") else rows

    try:
        rows = list(map(plain, returned)) if isinstance(returned, list | tuple) else plain(returned)
        with np.errstate(over="ignore"):
            vectors = np.array(rows, np.float32)
    except (TypeError, ValueError):
        what = f"a {type(returned).__name__} that is not an array of numbers"
        raise fault(name, kind, f"returned {what}") from None
    if vectors.ndim not in (2, 3) or len(vectors) != count:
        what = "nothing" if returned is None else f"shape {vectors.shape}"
        raise fault(name, kind, f"returned {what} where {count} vectors were due, one a row")
    excused = np.flatnonzero(blank)
    vectors[excused] = np.nan_to_num(vectors[excused], posinf=0, neginf=0)
    if not np.isfinite(vectors).all():
        raise fault(name, kind, "returned a vector that holds NaN or infinity")
    if not np.delete(vectors.reshape(count, -1).any(axis=1), excused).all():
        raise fault(name, kind, "returned a vector of zeros, which has no cosine")
    return vectors


open_tokenizer = WordCounter
open_codec = OwnCodec
