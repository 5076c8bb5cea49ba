"""The transport for any server that offers OpenAI's chat completions API."""

import json
import logging
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, date, datetime
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import openai
from pydantic import TypeAdapter

from roundtrip_audit.config.judges import AT_OPENAI, JudgeSettings
from roundtrip_audit.errors import AuditError
from roundtrip_audit.llm import Reply, Request
from roundtrip_audit.llm.refusals import Refusal, Response, TryLater, Unavailable, key_advice
from roundtrip_audit.llm.replies import CUT, REFUSED, read_completion
from roundtrip_audit.records import Json

PROBE_SECONDS = 10
# Headers that any server may get. The x-stainless ones are the SDK's own, which it reads back.
PLAIN_HEADER = re.compile(
    r"host|accept(-encoding)?|content-(type|length)|user-agent|x-stainless-.*"
)

STRICT_OWNERS = ("openai", "system", "vllm", "library")  # the last is Ollama
LENIENT_OWNERS = ("llamacpp", "organization_owner")  # the last is LM Studio

log = logging.getLogger(__name__)


class Catalogue:
    """A server's list of models, which costs nothing to fetch, used to check `judge.model`."""

    def __init__(self, url: str, listing: Any) -> None:
        match listing:
            case {"data": list(entries)} | list(entries):
                self.models = [one for one in entries if isinstance(one, dict) and "id" in one]
            case _:
                self.models = []
        paged = isinstance(listing, dict) and bool(listing.get("has_more"))
        # Azure lists models, but is called by the names of the user's deployments.
        self.partial = paged or ".azure.com" in url
        names = sorted(str(model["id"]) for model in self.models if not _is_shut_down(model))
        self.offer = f"{url} offers: {', '.join(names)}" if names else f"{url} lists no models"

    def find(self, name: str) -> Json | None:
        """Find a model. Ollama adds ":latest", Gemini "models/", and OpenRouter drops a tag."""
        for spelling in (name, f"{name}:latest", f"models/{name}", name.rpartition(":")[0]):
            for model in self.models:
                if fnmatchcase(spelling, str(model["id"])) or spelling == model["id"]:
                    return model
        return None

    @property
    def binding(self) -> bool:
        """Whether the server refuses unlisted names. One with a single model often takes any."""
        owners = [model.get("owned_by") for model in self.models]
        if self.partial or any(owner in LENIENT_OWNERS for owner in owners):
            return False
        return len(owners) > 1 or any(owner in STRICT_OWNERS for owner in owners)

    def check_shutdown(self, name: str, model: Json) -> None:
        day = _shutdown_date(model)
        if _is_shut_down(model):
            raise AuditError(f"{name} was shut down on {day}. Change `judge.model`. {self.offer}")
        if day:
            log.warning(
                "%s will be shut down on %s, and can't be asked again after that", name, day
            )


class OpenAiTransport:
    overhead_tokens = 0

    def __init__(self, settings: JudgeSettings) -> None:
        self.settings, self.url = settings, settings.url
        self._key = os.environ.get(settings.key_variable or "", "").strip()
        # Limits learnt from the server's errors. They are no part of the identity.
        self._takes_schema: bool | None = None
        self._token_cap = (settings.max_tokens or 0) * settings.batch_size
        self._learning = threading.Lock()

    def identity(self) -> Json:
        return {"backend": "openai", "base_url": self.url, **self._fields(self.settings.max_tokens)}

    @cached_property
    def client(self) -> openai.OpenAI:
        if not self._key and self.settings.at_openai:
            advice = f"Put your key in ${self.settings.key_variable}, or set judge.base_url"
            if not self.settings.model:
                advice += ". Run again to see the choices for `judge.model`"
            raise AuditError(advice)
        if not (self._key.isascii() and self._key.isprintable()):
            raise AuditError(f"${self.settings.key_variable} holds a character that no key has")
        return openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            default_headers={"Authorization": f"Bearer {self._key}"},  # over the environment's
            http_client=openai.DefaultHttpxClient(event_hooks={"request": [self._withhold]}),
            timeout=self.settings.timeout,
            max_retries=0,  # the SDK's own retries would treat a spent quota as a rate limit
        )

    def _withhold(self, request: Any) -> None:
        """Strip headers such as that from $OPENAI_ORG_ID, unless the request goes to OpenAI."""
        if not AT_OPENAI.match(str(request.url)):
            for name in list(request.headers):
                if not (PLAIN_HEADER.fullmatch(name) or (name == "authorization" and self._key)):
                    del request.headers[name]

    def probe(self) -> str:
        catalogue, name = self._catalogue(), self.settings.model
        if not name:
            raise AuditError(f"Name a model in `judge.model`. {catalogue.offer}")
        # Asking for one model resolves an alias that is not listed.
        entry = self._look(self.client.models.with_raw_response.retrieve, model=name)
        if entry.status == 401 and not self._key:  # the list is public, but nothing else is
            raise AuditError(f"{self.url} wants a key. {key_advice(self.settings)}")
        model = catalogue.find(name) or {}
        if not entry.refusal and isinstance(entry.body, dict) and "id" in entry.body:
            model = model | entry.body
        if model:
            catalogue.check_shutdown(name, model)
            return f"{self.url} answers, and lists {name}"
        if catalogue.binding or (entry.refusal and entry.refusal.says("model_not_found")):
            raise AuditError(f"There is no model {name}. Change `judge.model`. {catalogue.offer}")
        return f"{self.url} answers, and does not list {name}, but may ignore the name"

    def _catalogue(self) -> Catalogue:
        try:
            listing = self._exchange(
                self.client.models.with_raw_response.list, timeout=PROBE_SECONDS
            )
        except TryLater:
            raise AuditError(
                f"{self.url} can't be reached. Start the server, or check `judge.base_url`."
            ) from None
        refusal = listing.refusal
        if refusal and refusal.of_key and self._key and not refusal.says("scope"):
            # A key may serve for chat alone, as at Anthropic. With no messages, asking is free.
            chat = self.client.chat.completions.with_raw_response.create
            refusal = self._look(chat, model=self.settings.model, messages=[]).refusal
        # A restricted key may be allowed to chat, though not to list.
        if refusal and refusal.of_key and not refusal.says("scope"):
            raise refusal.fatal(key_advice(self.settings))
        if listing.status == 404 and not self.url.endswith("/v1"):
            below = self.client.with_options(base_url=f"{self.url}/v1").models.with_raw_response
            if Catalogue(self.url, self._look(below.list).body).models:
                raise AuditError(f"Set `judge.base_url` to {self.url}/v1")
        return Catalogue(self.url, listing.body)

    def _look(self, call: Callable[..., Any], **fields: Any) -> Response:
        """Make a call that a working server need not answer. No answer gives an empty response."""
        try:
            return self._exchange(call, timeout=PROBE_SECONDS, **fields)
        except TryLater:
            return Response(200, {}, "")

    def send(self, request: Request) -> Reply:
        if not self.settings.model:
            self.probe()
        wanted = (self.settings.max_tokens or 0) * request.items
        create = self.client.chat.completions.with_raw_response.create
        with_schema = self._takes_schema is not False
        while True:
            limit = min(wanted, self._token_cap)
            body = _prompt(request, with_schema) | self._fields(limit or None)
            response = self._exchange(create, **body)
            if (refusal := response.refusal) is None:
                break
            if refusal.is_cut(request.data):
                return Reply(response.text, fault=CUT, divisible=limit < wanted)
            if with_schema and refusal.of_format:
                with_schema = False
                self._doubt_schema(refusal)
            elif not self._lower_cap(refusal, limit):
                raise refusal.error(self.settings, request.data)
        if with_schema:
            self._takes_schema = True
        if (reply := read_completion(response.body)) is None:
            return Reply(response.text, fault="the reply is not a chat completion")
        capped = reply.fault == CUT and limit < wanted
        return replace(reply, divisible=capped or reply.fault == REFUSED)

    def _doubt_schema(self, refusal: Refusal) -> None:
        """Send later calls without a schema, unless the server has already answered with one."""
        with self._learning:
            if self._takes_schema is None:
                log.warning("Asking for json_object, not json_schema, as %s", refusal.cause)
                self._takes_schema = False

    def _lower_cap(self, refusal: Refusal, limit: int) -> bool:
        """Lower the token limit after a refusal, if that may help. Returns whether to retry."""
        least = self.settings.max_tokens or 0
        if refusal.of_output or limit <= least or not (lower := refusal.lower_limit(limit)):
            return False
        with self._learning:
            self._token_cap = min(self._token_cap, max(lower, least))
        return True

    def _exchange(self, call: Callable[..., Any], **fields: Any) -> Response:
        try:
            raw = call(**fields)
        except openai.APIStatusError as error:
            raw = error.response
        except openai.APITimeoutError:
            raise TryLater(f"no reply within {self.settings.timeout:g} s") from None
        except openai.APIConnectionError:
            raise Unavailable(f"{self.url} can't be reached") from None
        # A placeholder such as "ollama" or "none" is no secret, and may be a word in the reply.
        text = raw.text.replace(self._key, "[key]") if len(self._key) >= 8 else raw.text
        return Response(raw.status_code, raw.headers, text)

    def _fields(self, token_limit: int | None) -> Json:
        settings = self.settings
        fields = {
            "model": settings.model,
            "temperature": settings.temperature,
            "reasoning_effort": settings.reasoning_effort,
            settings.max_tokens_field: token_limit,
            "extra_body": settings.extra_body or None,
        }
        return {name: value for name, value in fields.items() if value is not None}


def _prompt(request: Request, with_schema: bool) -> Json:
    instructions = request.instructions
    if with_schema:
        schema = {"name": "verdict", "schema": request.schema, "strict": True}
        form: Json = {"type": "json_schema", "json_schema": schema}
    else:
        instructions += f"\nYour reply must follow this JSON schema: {json.dumps(request.schema)}"
        form = {"type": "json_object"}
    messages = [
        {"role": "system", "content": instructions},
        {"role": "user", "content": request.data},
    ]
    return {"messages": messages, "response_format": form}


def _shutdown_date(model: Json) -> date | None:
    with suppress(ValueError):  # a server gives a date, a time or seconds, if anything
        return TypeAdapter(datetime).validate_python(model.get("shutdown_date") or None).date()
    return None


def _is_shut_down(model: Json) -> bool:
    return (_shutdown_date(model) or date.max) < datetime.now(UTC).date()
