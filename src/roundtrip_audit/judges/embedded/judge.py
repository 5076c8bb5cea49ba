"""The `nli` backend, which judges pairs with local models."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Self

from roundtrip_audit.config.judges import MULTILINGUAL_MODEL, JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges import VERSIONS
from roundtrip_audit.judges.embedded.blame import Blame, find_blame
from roundtrip_audit.judges.embedded.blend import DEFAULT_MODELS, Blend, choose_blend
from roundtrip_audit.judges.embedded.categories import REASONS, categories
from roundtrip_audit.judges.embedded.signals import Evidence, backward_first
from roundtrip_audit.judges.protocol import Verdicts
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.models.cache import VerdictCache
from roundtrip_audit.models.hub import revision
from roundtrip_audit.records import FAITHFUL, Json, Texts, Verdict
from roundtrip_audit.text.alignment import Alignment


class Reader:
    """Runs the judge's NLI models."""

    def __init__(self, models: Sequence[str], precision: str, device: str) -> None:
        from roundtrip_audit.models.nli import NliModel

        self.first, *self.further = (NliModel(name, precision, device) for name in models)

    def gather(
        self,
        pairs: Sequence[Texts],
        settled: Callable[[Evidence], bool] = lambda _: False,
        language: str = ENGLISH,
    ) -> Iterator[dict[Texts, Evidence]]:
        """Yield the evidence in batches. A pair that its first reading `settled` gets no second."""
        ordered = sorted(pairs, key=lambda pair: (len(pair.original + pair.reconstruction), pair))
        step = max(model.step for model in (self.first, *self.further))
        for start in range(0, len(ordered), step):
            yield self._gather(ordered[start : start + step], settled, language)

    def _gather(
        self, pairs: Sequence[Texts], settled: Callable[[Evidence], bool], language: str
    ) -> dict[Texts, Evidence]:
        """Read one batch. Any further models read backward only."""
        words = {pair: Alignment(*pair, language) for pair in pairs}
        leading = {pair: _turned(pair) if backward_first(words[pair]) else pair for pair in pairs}
        first = dict(zip(pairs, self.first.read([*leading.values()], pieces=True), strict=True))
        further = [model.read(list(map(_turned, pairs))) for model in self.further]
        found = {
            pair: Evidence.of(words[pair], first[pair], None, tuple(others))
            for pair, *others in zip(pairs, *further, strict=True)
        }
        doubted = [pair for pair in pairs if not settled(found[pair])]
        seconds = self.first.read([_turned(leading[pair]) for pair in doubted], pieces=True)
        return found | {
            pair: Evidence.of(words[pair], first[pair], second, found[pair].further)
            for pair, second in zip(doubted, seconds, strict=True)
        }

    def blame(self, flagged: Sequence[Evidence]) -> list[Blame]:
        return find_blame(flagged, self.first.read)


def _turned(pair: tuple[str, str]) -> tuple[str, str]:
    return pair[1], pair[0]


@dataclass
class EmbeddedJudge:
    settings: JudgeSettings
    rubric: Rubric
    device: str
    language: str = ENGLISH
    readers: dict[tuple[str, ...], Reader] = field(default_factory=dict)  # by their models

    def __post_init__(self) -> None:
        self.priority = self.rubric.priority
        models = models_of(self.settings, self.language)
        self.blend = choose_blend(models, self.settings.coefficients)

    def in_language(self, language: str) -> Self:
        """The judge of another language, which shares the models that this one has loaded."""
        return self if language == self.language else replace(self, language=language)

    @cached_property
    def revisions(self) -> dict[str, str]:
        return {name: revision(name) for name in self.blend.models}

    @property
    def reader(self) -> Reader:
        if (models := tuple(self.blend.models)) not in self.readers:
            self.readers[models] = Reader(models, self.settings.precision, self.device)
        return self.readers[models]

    def identity(self) -> Json:
        blend = self.blend
        return {
            "backend": "nli",
            "models": self.revisions,
            "precision": self.settings.precision,
            "blend": [blend.weights, blend.intercept, blend.threshold, blend.decisive],
            "clear": blend.clear,
            "priority": self.priority,
            "code": VERSIONS["nli"],
        } | ({} if self.language == ENGLISH else {"language": self.language})

    def describe(self, pairs: Sequence[Texts]) -> Json:
        return {
            "model": " and ".join(self.blend.models),
            "signals": [*self.blend.models, "NLI", "word overlap"],
            "settings": self.revisions
            | {"precision": self.settings.precision, "threshold": self.blend.threshold},
            "validation": self.blend.validation,
        }

    def probe(self) -> str:
        return ", ".join(f"{name} at {commit[:7]}" for name, commit in self.revisions.items())

    def judge(self, pairs: Sequence[Texts], cache: VerdictCache) -> Verdicts:
        settled = partial(is_clear, blend=self.blend)
        for gathered in self.reader.gather(pairs, settled, self.language):
            cases = [(evidence, self.blend) for evidence in gathered.values()]
            verdicts = dict(zip(gathered, decide(cases, self.reader, self.priority), strict=True))
            cache.save(verdicts)
            yield from verdicts.items()


def models_of(settings: JudgeSettings, language: str = ENGLISH) -> list[str]:
    if settings.model:
        return [settings.model]
    return DEFAULT_MODELS if language == ENGLISH else [MULTILINGUAL_MODEL]


def decide(
    cases: Sequence[tuple[Evidence, Blend]], reader: Reader, priority: Sequence[str]
) -> list[Verdict]:
    scores = [_score(*case) for case in cases]
    flagged = [index for index, (_, blend) in enumerate(cases) if scores[index] > blend.threshold]
    blame = dict(zip(flagged, reader.blame([cases[index][0] for index in flagged]), strict=True))
    return [
        _verdict(evidence, scores[index], blame.get(index), priority)
        for index, (evidence, _) in enumerate(cases)
    ]


def is_clear(glance: Evidence, blend: Blend) -> bool:
    return _score(glance, blend) < min(blend.clear, blend.threshold)


def _score(evidence: Evidence, blend: Blend) -> float:
    alignment = evidence.alignment
    if alignment.source and not alignment.target:
        return 1.0
    score = blend.probability(evidence.signals)
    if alignment.exchanged(*blend.decisive):
        score = max(score, (1 + blend.threshold) / 2)
    return round(score, 4)


def _verdict(
    evidence: Evidence, score: float, blame: Blame | None, priority: Sequence[str]
) -> Verdict:
    alignment = evidence.alignment
    caveat = "; the pair is longer than NLI reads" if evidence.forward.cut else ""
    if blame is None:
        edits = alignment.edits({*alignment.lost, *alignment.gained})
        return Verdict(FAITHFUL, score, f"no change of meaning found{caveat}", edits)
    found = categories(evidence, blame)
    label = next(category for category in priority if category in found)
    edits = alignment.edits(set(found[label])) or [
        f"{alignment.original} → {alignment.reconstruction}"
    ]
    return Verdict(label, score, REASONS[label] + caveat, edits)


open_judge = EmbeddedJudge
