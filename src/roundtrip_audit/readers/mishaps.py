"""Input checks that report, but never mend, spoilt texts: special tokens, shifted rows and more."""

import html
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.other_tools import FAIRSEQ_FIELDS
from roundtrip_audit.readers.rows import Row

Marked = list[tuple[Row, str]]  # the rows that show a sign, each with the text that does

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
# A quick prefilter: every match of TOKENISED or of SPACED_HYPHEN contains one of these.
SIGN_OF_TOKENS = re.compile(r" [-,.)'’@#&]| n['’]t|@@|-[LR]RB-|[\u2581\u0120]")
HTML_ESCAPE = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,30});")
LEAST_MARKUP_SHARE = 0.01  # rarer markup may be the decoder's own invention
SPACED_HYPHEN = re.compile(r"\b([^\W\d]+) - (?=([^\W\d]+))")
LEAST_TOKENISED_SHARE = 0.15  # decoders and typists leave a stray space now and then

_UNSPACED = "\u0e00-\u0eff\u3040-\u9fff"  # Thai, Lao, Japanese and Chinese
WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
OFFSETS = [sign * rows for rows in range(1, 6) for sign in (1, -1)]
LEAST_LIKENESS, LEAST_LEAD = 0.4, 0.1  # of an output to another row's original, and over its own
LEAST_RUN, LONGEST_STEP = 3, 3  # rows that agree on an offset, and from one of them to the next
# A shift is certain when its rows' leads add up to this much. Chance and sentences that differ in
# one word give small leads, so those count only in a run that lasts to the end of the rows.
LARGE_LEAD, SURE_ANYWHERE, SURE_AT_THE_END = 0.4, 2.2, 1.2
MOST_NAMED = 3  # mishaps in one message

log = logging.getLogger(__name__)


class Mishap(NamedTuple):
    finding: str
    remedy: str
    spoils: bool = False  # whether it is so certain that a study stops

    def __str__(self) -> str:
        return f"{self.finding} {self.remedy}"


Report = Callable[[list[Mishap]], object]


def warn_of(mishaps: list[Mishap]) -> None:
    for mishap in mishaps:
        log.warning("%s", mishap)


def refuse_spoilt(mishaps: list[Mishap], score_anyway: bool) -> None:
    """Stop a study at the mishaps that spoil its input, and warn of the rest."""
    if not score_anyway and (spoilt := [str(mishap) for mishap in mishaps if mishap.spoils]):
        raise AuditError(
            f"{' '.join(spoilt[:MOST_NAMED])} Nothing was scored. To score the file as it is, set "
            "`score_spoilt_input: true`."
        )
    warn_of(mishaps)


def mishaps_in_pairs(rows: Sequence[Row]) -> list[Mishap]:
    """Find the mishaps in a pairs file, by condition, since each may come from another script."""
    conditions = defaultdict(list)
    for row in numbered(rows):
        conditions[row["strategy"].strip().casefold()].append(row)
    return [
        one._replace(finding=f"Condition {name!r}: {one.finding}") if len(conditions) > 1 else one
        for name, own_rows in conditions.items()
        for sign in (markup, _log_fields, _unknown_originals, _tokenised, _misaligned)
        for one in sign(own_rows)
    ]


def numbered(rows: Sequence[Row]) -> list[Row]:
    """Name each row both by its place in the data and in the file, which counts its header."""
    return [
        Row(f"data row {number} ({row.where})", row.cells) for number, row in enumerate(rows, 1)
    ]


def _finding(found: Marked, rows: Sequence[Row], what: str) -> str:
    row, example = found[0]
    return f"{len(found)} of {len(rows)} {what}, such as {example} in {row.where}."


def markup(
    rows: Sequence[Row], output: str = "reconstruction", source: str = "original"
) -> Iterator[Mishap]:
    """Yield a mishap for special tokens, and one for HTML escapes, that only the outputs hold."""

    def added(pattern: re.Pattern[str]) -> Iterator[tuple[Row, str]]:
        for row in rows:
            for mark in map(str.strip, pattern.findall(row[output])):
                known = pattern is not HTML_ESCAPE or html.unescape(mark)[-1:] != ";"
                if known and mark.casefold() not in row[source].casefold():
                    yield row, mark
                    break

    if found := list(added(SPECIAL_TOKEN)):
        yield Mishap(
            _finding(found, rows, f"{output}s hold a tokenizer's special tokens"),
            "They would count as text, so decode without them (skip_special_tokens=True).",
            len(found) >= LEAST_MARKUP_SHARE * len(rows),
        )
    if found := list(added(HTML_ESCAPE)):
        # A program escapes a character every time; a decoder trained on the web does so at times.
        signs = {html.unescape(mark) for _, mark in found}
        bare = (HTML_ESCAPE.sub("", row[output]) for row in rows)
        unescaped = sum(any(sign in text for sign in signs) for text in bare)
        copied = sum(html.unescape(mark) in row[source] for row, mark in found)
        yield Mishap(
            _finding(found, rows, f"{output}s hold HTML escapes that their {source}s lack"),
            "They would count as text, so undo them with Python's `html.unescape`.",
            2 * copied >= len(found) and (not unescaped or copied > max(1, unescaped / 4)),
        )


def _log_fields(rows: Sequence[Row]) -> Iterator[Mishap]:
    for side, other in SIDES:
        starts = ((row, fields[0]) for row in rows if (fields := FAIRSEQ_FIELDS.match(row[side])))
        if found := [(row, start) for row, start in starts if not row[other].startswith(start)]:
            start = found[0][1]
            cut = ("-d ' ' " if start[-1] == " " else "") + f"-f{start.count(start[-1]) + 1}-"
            quoted = [(row, repr(start.strip())) for row, start in found]
            yield Mishap(
                _finding(quoted, rows, f"{side}s start with a field of fairseq's log"),
                f"It would count as text, so cut it off. On a file of {side}s, use "
                f"`cut {cut} OLD > NEW`.",
                len(found) >= LEAST_MARKUP_SHARE * len(rows),
            )


def _unknown_originals(rows: Sequence[Row]) -> Iterator[Mishap]:
    found = [(row, token[0]) for row in rows if (token := UNKNOWN_TOKEN.search(row["original"]))]
    if found:
        yield Mishap(
            _finding(found, rows, "originals themselves hold the unknown token"),
            "The words that it stands for are gone from both sides, so their loss can't be seen. "
            "Use the raw references as the originals.",
        )


def _alone_tokenised(text: str, other: str) -> bool:
    """Whether `text` looks tokenised and `other` does not.

    A spaced hyphen is as often a dash, so it counts only where the other side joins it up.
    """
    if text == other or not SIGN_OF_TOKENS.search(text):
        return False
    joined = ("-".join(words).casefold() for words in SPACED_HYPHEN.findall(text))
    joined = (word for word in joined if word not in text.casefold())
    marked = TOKENISED.search(text) or any(word in other.casefold() for word in joined)
    return bool(marked and other and not TOKENISED.search(other))


def _tokenised(rows: Sequence[Row]) -> Iterator[Mishap]:
    for side, other in SIDES:
        found = [row for row in rows if _alone_tokenised(row[side], row[other])]
        if len(found) >= max(LEAST_TOKENISED_SHARE * len(rows), min(2, len(rows) / 2)):
            yield Mishap(
                f"{len(found)} of {len(rows)} {side}s look tokenised where their {other}s don't, "
                f"first in {found[0].where}.",
                "Spacing then counts as a change, and no such pair is exact, so detokenise the "
                f"{side}s.",
            )


def _misaligned(rows: Sequence[Row]) -> Iterator[Mishap]:
    """Yield the first certain shift of the outputs against the originals, or else a likely one."""
    shifts = []
    for offset, leads in _runs(rows):
        first, last = min(leads), max(leads)
        at_the_end = max(last, last + offset) >= len(rows) - (1 if len(leads) < LEAST_RUN else 2)
        # A shift leaves one row with no output of its own: the last, or the one before the run.
        gap = not rows[-1 if offset > 0 else first - 1]["reconstruction"].strip()
        certain = sum(lead for lead in leads.values() if lead >= LARGE_LEAD) >= SURE_ANYWHERE or (
            at_the_end and sum(leads.values()) >= SURE_AT_THE_END / (2 if gap else 1)
        )
        if certain or len(leads) >= LEAST_RUN - at_the_end:
            shifts.append((not certain, first, offset))
    if shifts:
        doubtful, first, offset = min(shifts)
        distance = "one row" if abs(offset) == 1 else f"{abs(offset)} rows"
        yield Mishap(
            f"The rows look misaligned from {rows[first].where}: reconstructions there match "
            f"the original {distance} {'below' if offset > 0 else 'above'} better than their own.",
            "Look there for a lost or extra line.",
            not doubtful,
        )


def _runs(rows: Sequence[Row]) -> Iterator[tuple[int, dict[int, float]]]:
    """Yield each run of outputs that match the original at one offset, with their leads by row.

    A lead is how much better an output matches that original than any other nearby.
    """
    changes = (one["original"] != other["original"] for one, other in pairwise(rows))
    sentences = [0, *accumulate(changes)]  # a shift can't show among the repeats of one original
    runs: dict[int, dict[int, float]] = {}
    for at in range(len(rows)):
        own = _likeness(rows, at, 0)
        for offset, leads in list(runs.items()):
            far = sentences[at] - sentences[next(reversed(leads))] > LONGEST_STEP
            in_place = own >= max(LEAST_LIKENESS, _likeness(rows, at, offset) + LEAST_LEAD)
            if far or (in_place and at + offset < len(rows)):
                yield offset, runs.pop(offset)
        if (needed := max(LEAST_LIKENESS, own + LEAST_LEAD)) <= 1:
            likeness = {offset: _likeness(rows, at, offset) for offset in OFFSETS}
            if likeness[best := max(OFFSETS, key=likeness.__getitem__)] >= needed:
                match = rows[at + best]["original"]
                alike = (offset for offset in OFFSETS if likeness[offset])
                rivals = [likeness[one] for one in alike if rows[at + one]["original"] != match]
                runs.setdefault(best, {})[at] = likeness[best] - max([own, *rivals])
    yield from runs.items()


def _likeness(rows: Sequence[Row], at: int, offset: int) -> float:
    """Dice's coefficient between the words of a row's output and of the original at an offset."""
    if not 0 <= at + offset < len(rows):
        return 0
    output, original = _words(rows[at]["reconstruction"]), _words(rows[at + offset]["original"])
    return 2 * len(output & original) / max(len(output) + len(original), 1)


@lru_cache(maxsize=4 * len(OFFSETS))
def _words(text: str) -> frozenset[str]:
    return frozenset(WORD.findall(text.casefold()))
