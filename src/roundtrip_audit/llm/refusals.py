"""Classifying a server's errors. Servers differ in statuses and codes, so messages count too."""

import json
import os
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any

from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.errors import AuditError

MODERATION = r"moderat|flagged|guardrail|safety|content.?(filter|policy|management)"
MODERATION += r"|(prompt|input|content|message)\b.*\bviolat"
ACCESS = r"\bkey\b|api.?key|authenticat|authoriz|credential|permission|access|region|country"
RATE_LIMIT = r"rate.?limit|too many requests|resource.exhausted|overloaded"
SCHEMA = r"response.?format|json.?(schema|object)|structured.output"
TOKEN_LIMIT = r"max(imum)?.((completion|output|new).)?tokens|(completion|output) tokens"
CUT_SHORT = r"could not finish|(max\w*.(\w+.)?tokens|(output|length) limit)\W+(was |were )?reached"
CUT_SHORT += r"|(higher|increase|raise|truncated (at|by|due to))\W+(the )?max\w*.(\w+.)?tokens"
BAD_OUTPUT = r"(validate|validation|parse|tool.use)_failed|failed.generation|failed to generate"
BAD_OUTPUT += r"|(generated json|output|response) (does|did) not (match|conform|follow|validate)"
CONTEXT = r"context.(length|window|size)"
UNKNOWN_FIELD = r"unsupported.parameter|not supported|unrecognized|unknown|not permitted"
UNKNOWN_FIELD += r"|is unsupported|unexpected keyword|deprecated"
NO_CREDIT = r"insufficient.(quota|balance|credit|funds)|out of credits|billing.hard.limit|arrearage"
NO_CREDIT += r"|\b(credits?|balance)\b.{0,20}(too low|exhausted|insufficient|not enough)"
NO_SUCH_MODEL = r"(invalid|unknown|not a valid) model|model.(not.found|(does )?not exist)"
NO_SYSTEM_ROLE = r"support 'system'|(system (role|message)s?|developer instruction)( is| are)? not"
ADD_CREDIT = "The quota is spent. Add credit at {}, and run again; finished verdicts are kept."
FIELD_ADVICE = {
    "temperature": "Set `judge.temperature: null`.",
    "max_tokens": "Set `judge.max_tokens_field: max_completion_tokens`.",
    "max_completion_tokens": "Set `judge.max_tokens_field: max_tokens`.",
    "reasoning_effort": "Change `judge.reasoning_effort`, or set it to null.",
}

SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
AMOUNT = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|[smhd])?[a-z]* ?", re.IGNORECASE)
DELAY = re.compile(
    r"(?:retry[ _-]?(?:delay|after|in)|(?:try again|resets?|available) (?:in|after)"
    r"|\bwait(?: for)?)"
    rf"(?P<ms>[_-]?ms)?(?:seconds|[\s\\\"':={{_])*(?P<amounts>(?:{AMOUNT.pattern})+)",
    re.IGNORECASE,
)


class TryLater(Exception):
    """No reply came, and a pause may help."""

    def __init__(self, cause: str, seconds: float | None = None) -> None:
        super().__init__(cause)
        self.seconds = seconds


class RateLimited(TryLater):
    """The server wants fewer calls, whatever they hold."""


class Unavailable(TryLater):
    """The server is down."""


class Rejected(TryLater):
    """The server won't take these items, though it may take some of them."""


class Moderated(Rejected):
    """The server forbids something in these items, so they are not sent again as they are."""


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str
    codes: str
    param: str
    delay: float | None

    @property
    def cause(self) -> str:
        return f"the server answered {self.status}: {self.message[:300].rstrip('.')}"

    def says(self, pattern: str) -> bool:
        return says(f"{self.message} {self.codes} {self.param}", pattern)

    @property
    def invalid(self) -> bool:
        return self.status in (400, 422)

    @property
    def of_key(self) -> bool:
        return self.status in (401, 403) or (self.invalid and self.says("api.key"))

    @property
    def of_format(self) -> bool:
        about_it = self.says(SCHEMA) and not self.of_output
        return (self.invalid or self.status in (404, 500, 501)) and about_it

    @property
    def of_output(self) -> bool:
        """Whether the server took the request, and then refused what its own model wrote."""
        return (self.invalid or self.status == 500) and self.says(BAD_OUTPUT)

    def is_cut(self, data: str) -> bool:
        """Whether the model ran out of tokens, which some servers report as an error."""
        return self.invalid and self._says_unquoted(CUT_SHORT, data) and not self.says(CONTEXT)

    @property
    def of_token_limit(self) -> bool:
        return self.invalid and self.says(TOKEN_LIMIT) and not self.says(UNKNOWN_FIELD)

    def lower_limit(self, sent: int) -> int | None:
        """Give the token limit to try next, if the one sent may have been too high."""
        if self.says(CONTEXT) or self.says("request too large"):
            return sent // 2  # the prompt takes a part of the figure that is quoted
        if not self.of_token_limit:
            return None
        figures = re.findall(r"(?<![\w-])\d{3,9}(?![\w-])", re.sub(r"(?<=\d),", "", self.message))
        return max((figure for figure in map(int, figures) if figure < sent), default=sent // 2)

    def error(self, settings: JudgeSettings, data: str) -> Exception:
        """The exception to raise for this refusal of a request that held `data`, with advice."""
        status, cause, stop = self.status, self.cause, self.fatal
        advice, key = self._field_advice(settings, data), key_advice(settings)
        moderated = status in (400, 403, 451) and self.says(MODERATION) and not advice
        spent = status == 402 or self._says_unquoted(NO_CREDIT, data)
        oversized = self.says("request too large") and self.says(RATE_LIMIT)
        limited = status in (429, 529) or self.says(RATE_LIMIT) or (status == 503 and self.delay)
        forbidden = status == 403 and not self.says(ACCESS)
        rules: list[tuple[object, Exception]] = [  # the first that applies decides
            (self.of_output, Rejected(cause)),
            (moderated, Moderated(cause)),
            (spent, stop(ADD_CREDIT.format(settings.url))),
            (oversized, stop("Lower `judge.batch_size` or `judge.max_tokens`.")),
            (limited, RateLimited(cause, self.delay)),
            (forbidden, Moderated(f"{cause}. If every call gets this: {key[:-1]}")),
            (self.of_key, stop(key)),
            (self.of_format, stop("Choose a model that offers `json_schema` or `json_object`.")),
            (status == 404, stop("Check `judge.model`, and that `judge.base_url` ends in /v1.")),
            (self.of_token_limit and not self.says(CONTEXT), stop("Lower `judge.max_tokens`.")),
            (advice, stop(advice)),
            (self.invalid or status == 413, Rejected(cause)),
            (status == 503, Unavailable(cause, self.delay)),
        ]
        return next((error for applies, error in rules if applies), TryLater(cause, self.delay))

    def fatal(self, advice: str) -> AuditError:
        return AuditError(f"The judge stopped, as {self.cause}. {advice}")

    def _field_advice(self, settings: JudgeSettings, data: str) -> str:
        """The setting to change, if the server objects to a field that every request holds."""
        if not self.invalid or self.says(CONTEXT):
            return ""
        patterns = {
            rf"(?<![\w\\]){re.escape(key)}\b": f"Change or remove `{key}` in `judge.extra_body`."
            for key in settings.extra_body
        }
        if settings.temperature is not None:
            patterns["temperature"] = FIELD_ADVICE["temperature"]
        if settings.reasoning_effort:
            patterns["reasoning|effort|thinking"] = FIELD_ADVICE["reasoning_effort"]
        if settings.max_tokens:
            patterns[settings.max_tokens_field] = FIELD_ADVICE[settings.max_tokens_field]
        patterns[NO_SUCH_MODEL] = "Check `judge.model`."
        patterns[NO_SYSTEM_ROLE] = "Change `judge.model` to one that takes a system message."
        named = (advice for words, advice in patterns.items() if self._says_unquoted(words, data))
        return FIELD_ADVICE.get(self.param) or next(named, "")

    def _says_unquoted(self, pattern: str, data: str) -> bool:
        """Whether the error matches `pattern` and `data`, which it may be quoting, does not."""
        return self.says(pattern) and not says(data, pattern)


@dataclass(frozen=True)
class Response:
    status: int
    headers: Mapping[str, str]
    text: str

    @property
    def body(self) -> Any:
        try:
            return json.loads(self.text)
        except (ValueError, RecursionError):
            return None

    @property
    def refusal(self) -> Refusal | None:
        """The error in this response, if any. A gateway may send 200, with the status inside."""
        status, body = self.status, self.body
        match body:
            case {"error": error} | [{"error": error}] | {"choices": [{"error": error}]} if error:
                details = error if isinstance(error, dict) else {"message": error}
            case {"object": "error"}:
                details = body
            case _ if status >= 300:
                details = body if isinstance(body, dict) else {}
            case _:
                return None
        codes = " ".join(
            str(details.get(name) or "") for name in ("code", "status", "status_code", "type")
        )
        if "failed_generation" in details:  # Groq's field, for the output or the cause
            codes += f" failed_generation {details['failed_generation']}"
        message = " ".join(str(details.get("message") or self.text).split())
        param = str(details.get("param") or "")
        match details:
            case {"metadata": {"raw": raw}} if raw:  # OpenRouter passes on its provider's error
                text = raw if isinstance(raw, str) else json.dumps(raw)
                if inner := Response(500, {}, text).refusal:
                    message, codes = f"{message}: {inner.message}", f"{codes} {inner.codes}"
                    param = param or inner.param
        if status < 300:
            status = int(held[0]) if (held := re.search(r"\b[45]\d\d\b", codes)) else 500
        delays = retry_after(self.headers), delay_in(self.text)
        delay = max((seconds for seconds in delays if seconds is not None), default=None)
        return Refusal(status, message, codes, param, delay)


def key_advice(settings: JudgeSettings) -> str:
    if (variable := settings.key_variable) is None:
        return (
            f"No key was sent to {settings.url}. Put its key in an environment variable, "
            "and name that variable in `api_key_env`, beside this `base_url`."
        )
    unset = "" if os.environ.get(variable) else ", which is not set"
    return f"Check the key in ${variable}{unset}."


def says(text: str, pattern: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None


def retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return None


def delay_in(body: str) -> float | None:
    """Read the seconds to wait from `"retryDelay": "40s"`, "try again in 1m2.5s" and the like."""
    delays = [
        sum(
            float(number) * SECONDS[unit.lower() or ("ms" if found["ms"] else "s")]
            for number, unit in AMOUNT.findall(found["amounts"])
        )
        for found in DELAY.finditer(body)
    ]
    return max(delays, default=None)
