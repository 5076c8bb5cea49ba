"""Signs that texts were spoilt on their way into a file. They are pointed out, and never mended."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

from roundtrip_audit.files.other_tools import FAIRSEQ_FIELDS
from roundtrip_audit.files.rows import Row

Numbered = Sequence[tuple[int, Row]]

SIDES = (("reconstruction", "original"), ("original", "reconstruction"))

_ROLE = "(?:pad|bos|sos|sep|cls|mask|eo[stdpl])"
_LOCALE = "[a-z]{2}_[A-Z]{2}"
_HTML = "(?:br|dd|dl|dt|em|hr|li|ol|rp|rt|td|th|tr|tt|ul)"
_SCRIPT = (
    "(?:Arab|Armn|Beng|Cyrl|Deva|Ethi|Geor|Grek|Gujr|Guru|Han[gst]|Hebr|Jpan|Khmr|Knda|Kore|Laoo"
    "|Latn|Mlym|Mtei|Mymr|Olck|Orya|Sinh|Taml|Telu|Tfng|Thai|Tibt)"
)
_DUTCH_GENITIVE = r"(?:-|[ ](?:ochtend|morgen|\w*middag|avond|nacht|zomer|winter|wereld|\w+dag)s\b)"
# The unknown token is left out: it stands for a piece of the text, which really was lost.
SPECIAL_TOKEN = re.compile(
    rf"""(?i:</?s> | </w> | <(?:{_ROLE}|start|end|go|blank)(?:_token|/eos)?> | \[{_ROLE}\]
        | <(?:start|begin|end)_?of_?\w+> | [<\[](?:extra_id_|unused)\d+[>\]])
    | \[(?:START|END|/?INST)\] | <[|\uff5c][\w\u2581-]+[|\uff5c]>
    | __[a-z]{{2,3}}(?:_{_SCRIPT})?__ | >>[a-z]{{2,3}}(?:_\w+)?<< | <2[a-z]{{2,3}}>
    | <(?!{_HTML}>)[a-z]{{2}}> | [<\[]{_LOCALE}[>\]] | ^\s*{_LOCALE}\b | \b{_LOCALE}\s*$
    | \b[a-z]{{3}}_{_SCRIPT}(?![a-z])""",
    re.VERBOSE,
)
UNKNOWN_TOKEN = re.compile(r"(?i:<?<unk>>?|\[unk\])|(?<!\S)\u2047(?!\S)")
# French sets a space before ? ! : and ;, so those are no sign. Nor are Dutch 's, 't and 'm,
# or a Maltese capital that byte-level tokenizers also use for a space.
TOKENISED = re.compile(
    rf"""\w[ ][,.](?!\w|[ ]?\.) | \([ ]\w[^()]*[ ]\)
    | \w[ ](?:n['’]t | ['’][ ]?(?:s(?!{_DUTCH_GENITIVE})|re|ve|ll|d))\b
    | \b[Ii][ ]['’][ ]?m\b
    | \b(?i:do|does|did|is|are|was|were|ca|wo|ha[sd]|have|\w+ould)n[ ]['’][ ]?t\b
    | \w@@[ ] | [ ]@[-,.]@[ ] | [ ]\#\#\w | [ ]&(?:apos|quot); | -[LR]RB-
    | \u2581\w | [a-z]\u0120\w | (?:\u0120\w+[ ]){{2}}\u0120\w""",
    re.VERBOSE,
)
SPACED_HYPHEN = re.compile(r"\b([^\W\d]+) - (?=([^\W\d]+))")
LEAST_TOKENISED_SHARE = 0.15  # decoders and typists leave a stray space now and then

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"  # Thai, Lao, Japanese and Chinese
WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
OFFSETS = [sign * rows for rows in range(1, 6) for sign in (1, -1)]
LEAST_LIKENESS, LEAST_LEAD = 0.4, 0.1  # of an output to another row's original, and over its own
LEAST_RUN, LONGEST_STEP = 3, 3  # rows that agree on an offset, and from one of them to the next

log = logging.getLogger(__name__)


def warn_about_pairs(rows: Sequence[Row]) -> None:
    """Warn of spoilt texts in each condition, since each may come from another script."""
    warn_of_special_tokens(rows, "reconstruction", "original")
    conditions = defaultdict(list)
    for number, row in enumerate(rows, 1):
        conditions[row["strategy"].strip().casefold()].append((number, row))
    for name, numbered in conditions.items():
        signs = (_log_fields, _unknown_originals, _tokenised, _misaligned)
        for notice in (notice for sign in signs for notice in sign(numbered)):
            log.warning("%s%s", f"Condition {name!r}: " if len(conditions) > 1 else "", notice)


def warn_of_special_tokens(rows: Sequence[Row], output: str, source: str) -> None:
    found = [
        (number, row, tokens[0])
        for number, row in enumerate(rows, 1)
        if (tokens := _added_tokens(row[output], row[source]))
    ]
    if found:
        number, row, token = found[0]
        log.warning(
            f"{len(found)} of {len(rows)} {output}s hold a tokenizer's special tokens, such as "
            f"{token} in {_place(number, row)}. They are scored as part of the text, so decode "
            "without them (skip_special_tokens=True)."
        )


def _added_tokens(output: str, source: str) -> list[str]:
    tokens = map(str.strip, SPECIAL_TOKEN.findall(output))
    return [token for token in tokens if token.casefold() not in source.casefold()]


def _log_fields(rows: Numbered) -> Iterator[str]:
    for side, other in SIDES:
        found = [
            (number, row, fields[0])
            for number, row in rows
            if (fields := FAIRSEQ_FIELDS.match(row[side])) and not row[other].startswith(fields[0])
        ]
        if found:
            number, row, start = found[0]
            cut = ("-d ' ' " if start[-1] == " " else "") + f"-f{start.count(start[-1]) + 1}-"
            yield (
                f"{len(found)} of {len(rows)} {side}s start with a field of fairseq's log, such as "
                f"{start.strip()!r} in {_place(number, row)}. It is scored as part of the text, so "
                f"cut it off. On a file of {side}s, use `cut {cut} OLD > NEW`."
            )


def _unknown_originals(rows: Numbered) -> Iterator[str]:
    found = [(*one, unk[0]) for one in rows if (unk := UNKNOWN_TOKEN.search(one[1]["original"]))]
    if found:
        number, row, token = found[0]
        yield (
            f"{len(found)} of {len(rows)} originals themselves hold the unknown token, such as "
            f"{token} in {_place(number, row)}. The words that it stands for are gone from both "
            "sides, so their loss can't be seen. Use the raw references as the originals."
        )


def _alone_tokenised(text: str, other: str) -> bool:
    """Whether `text` looks tokenised and `other` does not.

    A spaced hyphen is as often a dash, so it counts only where the other side joins it up.
    """
    joined = ("-".join(words).casefold() for words in SPACED_HYPHEN.findall(text))
    joined = (word for word in joined if word not in text.casefold())
    marked = TOKENISED.search(text) or any(word in other.casefold() for word in joined)
    return bool(marked and other and not TOKENISED.search(other))


def _tokenised(rows: Numbered) -> Iterator[str]:
    for side, other in SIDES:
        found = [(number, row) for number, row in rows if _alone_tokenised(row[side], row[other])]
        if len(found) >= max(LEAST_TOKENISED_SHARE * len(rows), min(2, len(rows) / 2)):
            yield (
                f"{len(found)} of {len(rows)} {side}s look tokenised where their {other}s don't, "
                f"first in {_place(*found[0])}. Spacing then counts as a change, and no such pair "
                f"is exact, so detokenise the {side}s."
            )


def _misaligned(rows: Numbered) -> Iterator[str]:
    """Yield a warning if outputs resemble a neighbour's original more than their own."""
    runs: dict[int, list[int]] = {}
    for at in range(len(rows)):
        if not (offset := _better_offset(rows, at)):
            continue
        run = runs.get(offset, [])
        runs[offset] = run = [*run, at] if run and at - run[-1] <= LONGEST_STEP else [at]
        last = max(at, at + offset) == len(rows) - 1  # so no further row could agree
        if len(run) >= LEAST_RUN - last:
            distance = "one row" if abs(offset) == 1 else f"{abs(offset)} rows"
            yield (
                f"The rows look misaligned from {_place(*rows[run[0]])}: reconstructions there "
                f"match the original {distance} {'below' if offset > 0 else 'above'} better than "
                "their own. Nothing was moved, so look there for a lost or extra line."
            )
            return


def _better_offset(rows: Numbered, at: int) -> int:
    """Count the rows from this output to the original that it seems to belong to, or give 0."""
    output = _words(rows[at][1]["reconstruction"])

    def likeness(offset: int) -> float:
        original = _words(rows[at + offset][1]["original"])
        return 2 * len(output & original) / max(len(output) + len(original), 1)

    if (needed := max(LEAST_LIKENESS, likeness(0) + LEAST_LEAD)) > 1:
        return 0
    best = max((step for step in OFFSETS if 0 <= at + step < len(rows)), key=likeness, default=0)
    return best if likeness(best) >= needed else 0


@lru_cache(maxsize=4 * len(OFFSETS))
def _words(text: str) -> frozenset[str]:
    return frozenset(WORD.findall(text.casefold()))


def _place(number: int, row: Row) -> str:
    """Name a row both by its place in the data and in the file, which counts its header."""
    return f"data row {number} ({row.where})"
