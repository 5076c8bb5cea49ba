"""An LLM as judge, over any transport."""

from collections.abc import Sequence

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.judges.llm import prompt
from roundtrip_audit.judges.protocol import Verdicts
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.models.cache import VerdictCache
from roundtrip_audit.models.llm import open_transport
from roundtrip_audit.models.llm.caller import Caller
from roundtrip_audit.models.llm.transport import model_name
from roundtrip_audit.records import Json, Texts, digest


class LlmJudge:
    def __init__(self, settings: JudgeSettings, rubric: Rubric, device: str) -> None:
        self.transport, self.settings, self.rubric = open_transport(settings), settings, rubric
        self.batched = settings.batch_size > 1

    def identity(self) -> Json:
        return {
            "rubric": self.rubric.digest,
            "prompt": digest(prompt.instructions(self.rubric, self.batched)),
            "batch_size": self.settings.batch_size,
            **self.transport.identity(),
        }

    def describe(self, pairs: Sequence[Texts]) -> Json:
        model = model_name(self.settings)
        settings = self.transport.identity() | {"batch_size": self.settings.batch_size}
        settings = {name: settings[name] for name in settings if name not in ("backend", "model")}
        return {"model": model, "signals": [model], "settings": settings}

    def probe(self) -> str:
        return self.transport.probe()

    def judge(self, pairs: Sequence[Texts], cache: VerdictCache) -> Verdicts:
        caller = Caller[Texts](
            self.transport,
            self.settings,
            lambda batch: prompt.build_request(self.rubric, batch, self.batched),
            lambda reply, batch: prompt.parse_reply(self.rubric, reply, batch, self.batched),
        )
        return caller.ask(make_batches(pairs, self.settings.batch_size), cache)


def make_batches(pairs: Sequence[Texts], size: int) -> list[list[Texts]]:
    """Batch shuffled pairs so that no two open alike, and an echo exposes a shifted answer."""
    full: list[dict[str, Texts]] = []
    filling: list[dict[str, Texts]] = []
    for pair in sorted(pairs, key=lambda pair: pair.key):  # the key is a hash
        opening = prompt.opening(pair.original)
        place = next((at for at, batch in enumerate(filling) if opening not in batch), len(filling))
        if place == len(filling):
            filling.append({})
        filling[place][opening] = pair
        if len(filling[place]) == size:
            full.append(filling.pop(place))
    return [list(batch.values()) for batch in full + filling]


open_judge = LlmJudge
