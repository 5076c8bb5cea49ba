"""The `nli` backend, which judges pairs with local models."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from roundtrip_audit.config.judges import MULTILINGUAL_MODEL, JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges import VERSIONS, Judge, Verdicts
from roundtrip_audit.judges.embedded.blend import DEFAULT_MODELS, choose_blend
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.models.hub import known_as, revision
from roundtrip_audit.models.windows import aligned_windows
from roundtrip_audit.records import Json, Pair, Texts, Verdict
from roundtrip_audit.store.verdicts import ANSWERED, VerdictCache

if TYPE_CHECKING:
    from roundtrip_audit.judges.embedded.reader import NliReader

ROOM = 512 - 4  # the tokens that an NLI model reads, less its own markers


@dataclass
class EmbeddedJudge(Judge):
    settings: JudgeSettings
    rubric: Rubric
    device: str
    language: str = ENGLISH
    readers: dict[tuple[str, ...], "NliReader"] = field(default_factory=dict)  # by their models

    def __post_init__(self) -> None:
        models = models_of(self.settings, self.language)
        self.blend = choose_blend(models, self.settings.coefficients)

    def in_language(self, language: str) -> Self:
        return self if language == self.language else replace(self, language=language)

    @cached_property
    def revisions(self) -> dict[str, str]:
        return {name: revision(name) for name in self.blend.models}

    @property
    def reader(self) -> "NliReader":
        from roundtrip_audit.judges.embedded.reader import NliReader

        if (models := tuple(self.blend.models)) not in self.readers:
            self.readers[models] = NliReader(models, self.settings.precision, self.device)
        return self.readers[models]

    def identity(self) -> Json:
        blend = self.blend
        return {
            "backend": "nli",
            "models": self.revisions,
            "precision": self.settings.precision,
            "blend": [blend.weights, blend.intercept, blend.threshold, blend.decisive],
            "clear": blend.clear,
            "priority": self.rubric.priority,
            "code": VERSIONS["nli"],
        } | ({} if self.language == ENGLISH else {"language": self.language})

    def describe(self) -> Json:
        return {
            "model": " and ".join(self.blend.models),
            "signals": [*self.blend.models, "NLI", "word overlap"],
            "settings": self.revisions
            | {"precision": self.settings.precision, "threshold": self.blend.threshold},
            "validation": self.blend.validation,
        }

    def describe_teaching(self, pairs: Sequence[Pair]) -> Json:
        """List those of the pairs that a refitted judge was fitted on, to keep out of its score."""
        if self.blend.taught_on is None:
            return {"taught_on_unknown": True} if self.settings.coefficients else {}
        return {"taught_on": sorted({pair.key for pair in pairs} & {*self.blend.taught_on})}

    def probe(self) -> str:
        return ", ".join(f"{name} at {commit[:7]}" for name, commit in self.revisions.items())

    def judge(self, pairs: Sequence[Texts], cache: VerdictCache) -> Verdicts:
        """Judge each pair by its most suspect window. Most pairs are one window."""
        blend, priority, tokenizer = self.blend, self.rubric.priority, self.reader.first.tokenizer
        windows: dict[Texts, list[Texts]] = {}
        wholes: dict[Texts, list[Texts]] = {}
        for pair in pairs:
            parts = aligned_windows(pair, tokenizer, ROOM)
            windows[pair] = [part for part in parts if len(set(part)) > 1] or parts[:1]
            for part in windows[pair]:
                wholes.setdefault(part, []).append(pair)
        read: dict[Texts, Verdict] = {}
        for batch in self.reader.gather([*wholes], lambda one: one.is_clear(blend), self.language):
            read |= {part: seen[-1].verdict(blend, priority) for part, seen in batch.items()}
            verdicts = {
                pair: max(map(read.__getitem__, windows[pair]), key=lambda each: each.score or 0)
                for part in batch
                for pair in wholes[part]
                if all(each in read for each in windows[pair])
            }
            # The identity has the requested precision, so the reply records those actually used.
            cache.save(verdicts, (verdicts, json.dumps(self.reader.precisions), None, None))
            yield from verdicts.items()

    def length(self, pair: Texts) -> int:
        return length_of(pair)

    def entails(self, pair: Texts, cache_path: Path) -> bool:
        """Whether a pair's first text entails its second. A cached answer needs no model."""
        with closing(VerdictCache(cache_path, {"entailment": self.identity()})) as cache:
            if not (known := cache.verdicts([pair])):
                (reading,) = self.reader.first.read([pair])
                known = {pair: Verdict(ANSWERED, reason=json.dumps(reading.doubt < 0))}
                cache.save(known)
        return json.loads(known[pair].reason)

    def account(self, pairs: Sequence[Texts], cache: VerdictCache) -> set[str]:
        """The precisions in which these pairs were judged, in this run or in earlier ones."""
        noted = {key: json.loads(reply) for key, reply in cache.replies_by_key().items()}
        unnoted = [self.settings.precision.replace("int8", "int8 or fp32")]
        return {precision for pair in pairs for precision in noted.get(pair.key, unnoted)}


def models_of(settings: JudgeSettings, language: str = ENGLISH) -> list[str]:
    if settings.model:
        return [known_as(settings.model)]
    return DEFAULT_MODELS if language == ENGLISH else [MULTILINGUAL_MODEL]


def length_of(pair: Texts) -> int:
    return len(pair.original + pair.reconstruction)
