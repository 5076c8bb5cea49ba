"""Labelled pairs, as a head sees them. The NLI model's readings are kept on disk."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import torch

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges.embedded.head import clues_in
from roundtrip_audit.judges.embedded.signals import Evidence, backward_first
from roundtrip_audit.models.nli import NliModel
from roundtrip_audit.records import FAITHFUL, Texts
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.words import words

READINGS = Path("out/training")
CHANGED = "changed"  # an error of no stated kind
BATCH = 32


@dataclass
class Example:
    row: dict
    file: str
    alignment: Alignment
    readings: list  # in the order in which the judge takes them

    @cached_property
    def both_ways(self):
        return self.one_way.with_second(self.readings[1])

    @cached_property
    def one_way(self):
        """The evidence after the first reading alone."""
        return Evidence.one_way(self.alignment, self.readings[0])

    @cached_property
    def label(self):
        return self.row.get("label") or (CHANGED if self.row["changed"] else FAITHFUL)

    @cached_property
    def fifth(self):
        """The part, from 0 to 4, in which all the rows of this one's group lie."""
        return int(hashlib.sha1(self.row["group"].encode()).hexdigest(), 16) % 5

    @cached_property
    def clues(self):
        return clues_in(self.both_ways), clues_in(self.one_way)

    @cached_property
    def guilty(self):
        """The changed words that carry the error, where the row names them or it was planted."""
        texts = self.alignment
        if before := self.row.get("before"):
            edit = Alignment(before, texts.reconstruction, texts.language)
            named = edit.removed + edit.inserted
        else:
            named = words(" ".join(self.row.get("words", ())), texts.language)
        keys = {word.key for word in [w for w in named if w.substantial] or named}
        return {word for word in texts.removed + texts.inserted if word.key in keys}


def read_examples(file, model):
    rows = map(json.loads, Path(file).read_text().splitlines())
    rows = [row for row in rows if row.get("label") or "changed" in row]
    pairs = [Texts(row["original"], row["reconstruction"]) for row in rows]
    for row, pair, readings in zip(rows, pairs, _readings(pairs, model), strict=True):
        alignment = Alignment(*pair, row.get("language", ENGLISH))
        ordered = readings[::-1] if backward_first(alignment) else readings
        yield Example(row, Path(file).stem, alignment, ordered)


def _readings(pairs, model):
    """Yield each pair's forward and backward reading."""
    folder = READINGS / Path(model).name
    folder.mkdir(parents=True, exist_ok=True)
    unread = [pair for pair in pairs if not (folder / f"{pair.key}.pt").exists()]
    for start in range(0, len(unread), BATCH):
        batch = unread[start : start + BATCH]
        read = _model(model).read(batch + [pair[::-1] for pair in batch], pieces=True)
        for pair, *both in zip(batch, read, read[len(batch) :], strict=False):
            torch.save(tuple(both), folder / f"{pair.key}.pt")
    for pair in pairs:
        yield torch.load(folder / f"{pair.key}.pt", weights_only=False, mmap=True)


@cache
def _model(name):
    return NliModel(name, "int8", "cpu")
