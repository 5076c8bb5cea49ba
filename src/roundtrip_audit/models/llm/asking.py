"""Questions other than the rubric's, through the same transports and cache."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.models.cache import VerdictCache, collect
from roundtrip_audit.models.llm import open_transport
from roundtrip_audit.models.llm.caller import Caller
from roundtrip_audit.models.llm.replies import json_in
from roundtrip_audit.models.llm.transport import UNUSABLE, Request, model_name, strict_object
from roundtrip_audit.records import Json, Verdict, digest

SAMPLING_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Task:
    instructions: str
    properties: dict[str, Json]  # of the reply's schema
    read: Callable[[Any], Verdict | None]


@dataclass(frozen=True)
class Query:
    data: str  # JSON
    draw: int | None  # tells apart samples of one query

    @classmethod
    def of(cls, draw: int | None, **fields: str) -> "Query":
        return cls(json.dumps(fields, ensure_ascii=False), draw)

    @property
    def key(self) -> str:
        return digest(self.data, self.draw)


class Llm:
    def __init__(self, settings: JudgeSettings, cache_path: Path, task: Task, sampled: bool):
        if sampled and settings.temperature == 0:
            settings = settings.model_copy(update={"temperature": SAMPLING_TEMPERATURE})
        self.settings, self.cache_path, self.task = settings, cache_path, task
        self.transport = open_transport(settings)
        self.model = model_name(settings)
        self.identity = {"prompt": digest(task.instructions), **self.transport.identity()}

    def ask(self, queries: Sequence[Query]) -> list[tuple[Verdict, int | None]]:
        """Each reply, with the tokens that its calls took in any run, if the server said."""
        task, distinct = self.task, list(dict.fromkeys(queries))
        schema = strict_object(**task.properties)
        caller = Caller[Query](
            self.transport,
            self.settings,
            lambda batch: Request(task.instructions, batch[0].data, schema, 1),
            lambda reply, batch: {batch[0]: task.read(json_in(reply, schema)) or UNUSABLE},
        )
        with closing(VerdictCache(self.cache_path, self.identity)) as cache:
            verdicts = collect(
                lambda new, _: caller.ask([[query] for query in new], cache),
                distinct,
                cache,
                self.settings.max_failed_share,
            )
            spent = cache.tokens_by_key()
        return [(verdicts[query], spent.get(query.key)) for query in queries]
