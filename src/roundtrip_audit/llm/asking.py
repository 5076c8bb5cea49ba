"""Asking an LLM questions other than the judge's, through the same transports and cache."""

import json
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from roundtrip_audit.config.settings import Config
from roundtrip_audit.llm import UNUSABLE, Request, model_name, open_transport, strict_object
from roundtrip_audit.llm.caller import Caller
from roundtrip_audit.llm.replies import json_in
from roundtrip_audit.records import Json, Verdict, digest
from roundtrip_audit.store.verdicts import VerdictCache, collect

SAMPLING_TEMPERATURE = 0.7

Read = Callable[[Any], Verdict | None]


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
    """The model of the `llm` setting, set to one task. `read` gives None for an unusable reply."""

    def __init__(
        self, config: Config, instructions: str, properties: Json, read: Read, sampled: bool
    ) -> None:
        settings = config.llm
        if sampled and settings.temperature == 0:
            settings = settings.model_copy(update={"temperature": SAMPLING_TEMPERATURE})
        self.settings, self.cache_path = settings, config.cache_path
        self.transport, self.model = open_transport(settings), model_name(settings)
        self.instructions, self.schema, self.read = instructions, strict_object(**properties), read
        self.identity = {"prompt": digest(instructions), **self.transport.identity()}

    def ask(self, queries: Sequence[Query]) -> list[tuple[Verdict, int | None]]:
        """Return each query's verdict, and the tokens spent on it in any run, if reported."""
        with closing(VerdictCache(self.cache_path, self.identity)) as cache:
            caller = Caller(self.transport, self.settings, self._request, self._parse, cache)
            verdicts = collect(
                lambda new, _: caller.ask([[query] for query in new]),
                list(dict.fromkeys(queries)),
                cache,
                self.settings.max_failed_share,
            )
            spent = cache.tokens_by_key()
        return [(verdicts[query], spent.get(query.key)) for query in queries]

    def _request(self, batch: Sequence[Query]) -> Request:
        return Request(self.instructions, batch[0].data, self.schema, 1)

    def _parse(self, reply: str, batch: Sequence[Query]) -> dict[Query, Verdict]:
        (query,) = batch
        answer = json_in(reply, self.schema, json.loads(query.data).values())
        return {query: self.read(answer) or UNUSABLE}
