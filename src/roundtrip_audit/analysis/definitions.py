"""What counts as a fabrication: the same pairs' rate under each of five definitions."""

import re

import pandas as pd
import regex

from roundtrip_audit.corpus.filters import broken_rule, fold_punctuation
from roundtrip_audit.stats import rates
from roundtrip_audit.stats.design import NEGLIGIBLE, Design, Judged
from roundtrip_audit.stats.intervals import bounded, share, spanning
from roundtrip_audit.stats.shapes import Estimates

NOT_EXACT, REWORDED = "not exact", "different beyond case and punctuation"
CONTENT, FLAGGED, FACT = "a content word changed", "flagged", "a name or number changed"
MAYBE_FACT = "a name or number may have changed"
PUNCTUATION = regex.compile(r"[^\P{P}%‰]")
NUMBER = re.compile(r"(?:(?<!\w)[-.])?\d+(?:[^\w\s]\d+)*")


def with_definitions(table: pd.DataFrame, changed: pd.DataFrame) -> pd.DataFrame:
    """Add a column for each definition, given what `changed` in the pairs that were aligned."""
    rules = {text: broken_rule(text) for text in table.original.unique().tolist()}
    texts = table.original.tolist(), table.reconstruction.tolist()
    reworded = pd.Series(list(map(_is_reworded, *texts)), table.index)
    by_word = changed.reindex(table.index, fill_value=False).mul(reworded, axis="index")
    return table.join(by_word).assign(
        messy=table.messy.where(table.messy.notna(), table.original.map(rules)),
        aligned=table.index.isin(changed.index),
        **{REWORDED: reworded},
    )


def _is_reworded(one: str, other: str) -> bool:
    """Whether texts differ beyond case, spaces and punctuation. "-3.5" is not "35"."""
    return one != other and (
        _bare(one) != _bare(other)
        or NUMBER.findall(fold_punctuation(one)) != NUMBER.findall(fold_punctuation(other))
    )


def _bare(text: str) -> str:
    return PUNCTUATION.sub("", "".join(text.casefold().split()))


def definitions(design: Judged) -> dict[str, Estimates]:
    """A condition's rates for all its input, and for clean and messy input if it has both."""
    messy, found = design.rows.messy.notna(), {"all": _rates(design)}
    if messy.nunique() > 1:
        found |= {"clean": _rates(design.within(~messy)), "messy": _rates(design.within(messy))}
    return found


def _rates(design: Judged) -> Estimates:
    rows, complete = design.rows, Design(design.rows)  # only the judge's column needs labels
    sample, none = rows.loc[rows.aligned, [CONTENT, FACT, MAYBE_FACT]], "no such pair was sampled"
    content, fact, at_most = (share(sample[name], complete, none) for name in sample)
    if (sample[MAYBE_FACT] & ~sample[FACT]).mean() > NEGLIGIBLE:
        fact = bounded(fact, at_most, "capitals don't mark names in some of the texts")
    fact = spanning(fact, at_most)
    if len(sample) < len(rows):
        content["sampled_from"] = fact["sampled_from"] = len(rows)
    return {
        NOT_EXACT: share(~rows.exact, complete),
        REWORDED: share(rows[REWORDED], complete),
        CONTENT: content,
        FLAGGED: rates.fabrication_rate(design),
        FACT: fact,
    }
