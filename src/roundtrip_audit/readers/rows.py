"""The columns wanted from a table, and the rows that come back."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from roundtrip_audit.errors import AuditError

NumberedRows = Iterable[tuple[int, Sequence[Any]]]
Records = list[tuple[str, Any]]  # each with its place in the file

HEADER_SEARCH_ROWS = 30
AS_HEADED: Mapping[str, str] = {}  # an empty `columns` setting
HAND = "hand_"  # starts each name in `columns` that is for label files alone
NOT_MEASURED = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\u2013", "\u2014"}

_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+(?![a-z])\d*|\d+")
_VARIANT = re.compile(
    r"texts?|sent(ence)?s?|str(ing)?|content|raw|final|clean(ed)?|[abc]|v?\d+"
    r"|en|de|fr|es|it|pt|nl|ru|zh|ja|ko|ar|hi"
    r"|(llm|rag|bot|baseline|(chat)?gpt|llama|claude|gemini|mistral|qwen)\d*"
)
_MEASURE = r"is|has|n|num|no|max|min|mean|avg|len|length|time|id|score|use|eval\w*|judge\w*"
_GOLD = r"gold(en)?|ref(erence)?s?|expected|(ground)?truths?|gt|targets?|tgt|trg"

_GENERATED = re.compile(
    r"(answers?|responses?|outputs?|pred(s|icted|ictions?)?|generat(ed|ions?)|completions?"
    r"|repl(y|ies)|results?|hyp(s|othes[ie]s)?|candidates?|assistant)\d*"
)
_NOT_GENERATED = re.compile(
    rf"{_MEASURE}|{_GOLD}|right|(in)?correct|wrong|true|best|ideal|human|accept\w+|possible"
    r"|short|long|normali[sz]ed|search|retriev\w+|tool|test|check|date"
)
_REFERENCE = re.compile(rf"({_GOLD}|translations?|summary|summaries|pe)\d*")
_NOT_REFERENCE = re.compile(
    rf"{_MEASURE}|machine|mt|model|system|pred\w*|generated|back|pivot|intermediate|lang\w*"
)


class MissingColumns(AuditError):
    def __init__(self, message: str, lacking: float) -> None:
        super().__init__(message)
        self.lacking = lacking  # as a share of those required


@dataclass(frozen=True)
class Columns:
    """The columns wanted from a table, each with the other headings that it may have."""

    required: Mapping[str, Sequence[str]]
    optional: Mapping[str, Sequence[str]]
    # A column's own name beats its other headings, except for these.
    rivals: Mapping[str, Sequence[str]] = field(default_factory=dict)
    lists: Collection[str] = ()  # the columns whose cell may be a list of passages
    loose: Collection[str] = ()  # the columns whose cell may hold anything, read as text
    chosen: Mapping[str, str] | None = None  # headings from the `columns` setting, if it applies
    lenient: bool = False  # a file may lack the chosen headings, as those that we write do
    prefix: str = ""  # what a message puts before these names when it suggests `columns`
    keeps_others: bool = False  # whether a row also brings the cells of every other column

    def under(self, setting: Mapping[str, str]) -> Self:
        wanted = {*self.required, *self.optional}
        return replace(self, chosen={name: setting[name] for name in setting if name in wanted})

    def match(self, headings: Sequence[Any]) -> dict[str, list[int]]:
        """Map each wanted column to the positions of the headings that could be it."""
        plain = list(map(plain_heading, headings))
        chosen = {
            name: [at for at, heading in enumerate(headings) if heading == wanted]
            or [at for at, each in enumerate(plain) if each and each == plain_heading(wanted)]
            for name, wanted in (self.chosen or {}).items()
        }
        if self.lenient:
            chosen = {
                name: positions
                for name, positions in chosen.items()
                if positions and plain[positions[0]] not in self.required
            }
        taken = {at for positions in chosen.values() for at in positions}
        free = {at: heading for at, heading in enumerate(plain) if at not in taken}
        found = {}
        for name, others in {**self.required, **self.optional}.items():
            names = (name, *self.rivals.get(name, ())) if name in free.values() else others
            found[name] = [at for at, heading in free.items() if heading in names]
            if found[name]:
                doubtful = (at for at in free if _contests(str(headings[at]), name, free.values()))
                found[name] = sorted({*found[name], *doubtful})
        return {name: positions for name, positions in (found | chosen).items() if positions}

    def fit(self, headings: Sequence[Any]) -> bool:
        return self.required.keys() <= self.match(headings).keys()

    def positions(self, headings: Sequence[Any], where: str) -> dict[str, int]:
        found = self.match(headings)
        if lacking := [name for name in self.required if name not in found]:
            missing = " and ".join(map(self.described, lacking))
            seen = ", ".join(repr(str(heading)[:40]) for heading in headings[:12]) or "nothing"
            message = f"{where}: no column {missing}; found {seen}"
            if self.chosen is not None:
                setting = as_setting(self.prefix + lacking[0], "HEADING")
                message += f". Name yours with {setting} in config.yaml"
            raise MissingColumns(message, len(lacking) / len(self.required))
        for name, positions in found.items():
            if len(rivals := [str(headings[at]) for at in positions]) > 1:
                mend = "rename one"
                if self.chosen is not None and len(set(rivals)) == len(rivals):
                    settings = " or ".join(as_setting(self.prefix + name, one) for one in rivals)
                    mend = f"choose with {settings} in config.yaml"
                both = " and ".join(map(repr, rivals))
                raise AuditError(f"{where}: {both} could each be '{name}'; {mend}")
        return {name: positions[0] for name, positions in found.items()}

    def others(self, headings: Sequence[Any], taken: Mapping[str, int]) -> dict[str, int]:
        """Find the other columns to keep, by heading. A repeated heading gains a number."""
        found: dict[str, int] = {}
        for at, heading in enumerate(map(valid_text, headings) if self.keeps_others else ()):
            if (name := heading.strip()) and at not in taken.values():
                found[f"{name}.{at + 1}" if name in found else name] = at
        return found

    def described(self, name: str) -> str:
        if self.chosen and name in self.chosen:
            return f"'{self.chosen[name]}' (which `columns:` gives for '{name}')"
        others = self.required.get(name)
        return f"'{name}' (or {', '.join(others)})" if others else f"'{name}'"


def plain_heading(heading: object) -> str:
    return re.sub(r"[\W_]+", "_", str(heading).casefold()).strip("_")


def named_cells(cells: Mapping[str, str] | None, names: Iterable[str]) -> dict[str, str] | None:
    """A row's cells under these headings only, since its other cells may be private."""
    named = {plain_heading(name) or name for name in names}
    kept = {k: cell for k, cell in (cells or {}).items() if (plain_heading(k) or k) in named}
    return kept or None


def valid_text(cell: object) -> str:
    """A cell as text that can be written, with "?" for half of a surrogate pair."""
    return str(cell).encode(errors="replace").decode()


def as_setting(name: str, heading: str) -> str:
    spelt = heading if heading.isidentifier() else repr(heading)
    return f"`columns: {{{name}: {spelt}}}`"


@dataclass(frozen=True)
class Row:
    where: str  # the file and row, for messages
    cells: dict[str, str]
    others: dict[str, str] = field(default_factory=dict)  # by the file's own headings

    def __getitem__(self, column: str) -> str:
        return self.cells.get(column, "")

    def error(self, cause: object) -> AuditError:
        return AuditError(f"{self.where}: {cause}")

    def number(self, column: str) -> float | None:
        text = self[column].strip().replace("\u2212", "-")
        if text.casefold() in NOT_MEASURED:
            return None
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", text):
            raise self.error(f"{column} is {text!r}, which is not a number")
        return float(text.replace(",", "."))


def _contests(heading: str, name: str, headings: Collection[str]) -> bool:
    """Whether a heading may also hold the column `name`: a reference, or a model's answer.

    Such a heading is too loose to be read unasked, but is reason to doubt the one found.
    """
    words = [word.lower() for word in _WORD.findall(heading)]
    if name == "original" and name not in headings:
        # In `expected_output`, it is the other word that says whose text it is.
        telling = [word for word in words if not _GENERATED.fullmatch(word)]
        return _names(telling, _REFERENCE) and not any(map(_NOT_REFERENCE.fullmatch, words))
    if name == "answer" and words != ["answers"]:  # which are SQuAD's gold ones
        return _names(words, _GENERATED) and not any(map(_NOT_GENERATED.fullmatch, words))
    return False


def _names(words: list[str], stems: re.Pattern[str]) -> bool:
    """Whether the last word of a heading that names something is one of `stems`.

    So `bot_response` names a text, and `response_time` does not.
    """
    for word in reversed(words):
        if stems.fullmatch(word):
            return True
        if not _VARIANT.fullmatch(word):
            break
    return False
