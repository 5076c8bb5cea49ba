"""The rows that stages hand to each other, the eight labels, and content keys."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

Json = dict[str, Any]
Parents = Mapping[str, str]  # a rubric's sub-categories, each with the label that it is under

FAITHFUL = "faithful"
FABRICATIONS = tuple("entity-substitution number negation role-swap added dropped garbled".split())
ENTITY = "entity-substitution"
ENTITY_OR_NUMBER = (ENTITY, "number")
LABELS = (FAITHFUL, *FABRICATIONS)
UNSURE = "unsure"  # a person's answer, but no label
FEWEST_LABELS = 5  # hand labels that a corrected rate needs
NO_SUBCATEGORIES: Parents = {}
UNNAMED_CONDITION = "all"  # of a file with no `strategy` column
HIGH_COSINE = 0.95  # above which a pair looks like a good round trip
SECOND_RATER, FILE = "the second rater", "the file"  # the names of raters that aren't people

# The causes of a pair not being exact. `cut` and `close` leave the cause undecided.
TOKENIZER, SEARCH, DECODER, CUT, CLOSE = CAUSES = "tokenizer", "search", "decoder", "cut", "close"
CAUSE_FIELDS = "cause margin parting_word parting_token parting_probability parting_rank".split()
_CANONICAL = json.JSONEncoder(sort_keys=True, separators=(",", ":"))


@lru_cache
def plain_name(text: str) -> str:
    """A label's name, from the way that people type it ("Entity Substitution")."""
    return re.sub(r"[\s_\u2010-\u2015-]+", "-", text.strip().casefold())


def parse_label(text: str, parents: Parents) -> tuple[str | None, str | None]:
    """The label and the sub-category that a name stands for. Blank or unsure is unlabelled."""
    name = plain_name(text)
    if name in ("", UNSURE):
        return None, None
    if name in parents:
        return parents[name], name
    if name not in LABELS:
        raise ValueError(f"{text!r} is not a label; use one of {', '.join([*LABELS, *parents])}")
    return name, None


def digest(*values: object) -> str:
    """16 hex digits of the SHA-256 of JSON values. Stored keys depend on this exact form."""
    return hashlib.sha256(_CANONICAL.encode(values).encode()).hexdigest()[:16]


def seed_from(*values: object) -> int:
    return int(digest(*values), 16) >> 1  # torch's seeds are signed


class Texts(NamedTuple):
    """A pair's original and reconstruction, which are all that a judge may see."""

    original: str
    reconstruction: str

    @property
    def key(self) -> str:
        """The content key, to which verdicts and hand labels attach."""
        return digest(self.original, self.reconstruction)

    @property
    def exact(self) -> bool:
        return self.original == self.reconstruction


@dataclass(frozen=True)
class Sentence:
    """A text of the corpus, which every condition sends through the codec."""

    id: str
    text: str
    tokens: int
    source: str
    raw: str | None = None  # the text before punctuation was folded, if that changed it
    messy: str | None = None  # the filter rule that the text breaks, if it was kept anyway
    document: str | None = None  # the speech, country, file or row that it is from
    own_columns: dict[str, str] | None = field(default=None, hash=False)  # those that `by` names


@dataclass(frozen=True)
class Condition:
    """A strategy, system and transform that make round trips. Its name is never parsed."""

    name: str
    strategy: str
    system: str | None = None
    transform: str | None = None  # its name, such as "noise0.1"
    noise: float | None = None  # its size; None if the pairs came from a file

    @classmethod
    def decoded(cls, strategy: str, transform: str | None = None, noise: float = 0.0) -> Self:
        """The condition in which a codec decodes by this strategy, after this transform."""
        name = f"{strategy}+{transform}" if transform else strategy
        return cls(name, strategy, None, transform, noise)

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """The condition of a row that has a pair's fields."""
        return cls(row["condition"], row["strategy"], row["system"], row["transform"], row["noise"])

    def in_system(self, system: str, alone: bool) -> Self:
        """This condition within a system. A system's only condition (`alone`) takes its name."""
        return replace(self, system=system, name=system if alone else f"{system}/{self.name}")

    def pair_fields(self, sentence: str) -> Json:
        """The id, sentence and condition fields of a sentence's pair under this condition."""
        named = {"id": f"{sentence}:{self.name}", "sentence": sentence, "condition": self.name}
        return named | {key: value for key, value in vars(self).items() if key != "name"}


@dataclass(frozen=True)
class Pair:
    """One sentence under one condition. What was not measured is None."""

    id: str
    sentence: str
    condition: str
    key: str
    original: str
    reconstruction: str
    exact: bool
    chrf: float
    strategy: str
    noise: float | None = None
    cosine: float | None = None
    tokens: int | None = None
    output_tokens: int | None = None
    unknown_tokens: int | None = None
    input_cut: bool | None = None
    output_cut: bool | None = None
    mean_log_probability: float | None = None
    lowest_log_probability: float | None = None
    mean_entropy: float | None = None
    reachable: str | None = None  # what the tokenizer alone gives back, if not the original
    messy: str | None = None
    given_label: str | None = None
    given_subcategory: str | None = None
    system: str | None = None
    transform: str | None = None
    cause: str | None = None
    margin: float | None = None  # the original's log-probability less the output's
    mean_margin: float | None = None  # likewise per token, which is how beam search ranks texts
    parting_word: str | None = None  # the original's, where the texts first differ; "" at its end
    parting_token: str | None = None  # the token there; the next two are the decoder's view of it
    parting_probability: float | None = None
    parting_rank: int | None = None
    language: str | None = None  # as a pairs file's column gives it, or as we identified it
    document: str | None = None  # pairs from one document are not independent
    own_columns: dict[str, str] | None = field(default=None, hash=False)  # the file's other cells
    predates_causes: bool = False  # made by a release that recorded no `cause`

    @property
    def texts(self) -> Texts:
        return Texts(self.original, self.reconstruction)


@dataclass(frozen=True)
class Question:
    """A row of a question-answering file. An unsupported answer is no reference."""

    id: str
    question: str
    context: str
    answer: str
    supported: bool | None


@dataclass(frozen=True)
class Verdict:
    """A judge's label for a pair. If judging failed, `label` is None and `reason` says why."""

    label: str | None
    score: float | None = None  # probability of fabrication
    reason: str = ""
    words: list[str] = field(default_factory=list)  # the changes behind the label
    subcategory: str | None = None  # one of the rubric's, under this label
    answered_by: str | None = None  # the model that an LLM server named in its reply


class Piece(NamedTuple):
    """A token's span, and its distance (0 or more) from the nearest token in the other text."""

    start: int
    end: int
    strangeness: float


@dataclass(frozen=True)
class Reading:
    """The result of one NLI pass over a premise and a hypothesis: log-odds against entailment."""

    doubt: float  # of neutral or contradiction
    contradiction: float
    contradiction_alone: float = 0.0  # against both other classes
    premise: tuple[Piece, ...] = ()
    hypothesis: tuple[Piece, ...] = ()
    # (token, depth, width), for the classifier's token, the premise's and then the hypothesis's
    states: Any = field(default=None, compare=False, repr=False)
    adapted_doubt: float | None = None  # from the judge's adapter, if the model has one
