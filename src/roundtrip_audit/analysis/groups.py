"""How a run's pairs fall into groups: by length, by the user's columns and by document."""

from functools import reduce
from itertools import pairwise

import pandas as pd

from roundtrip_audit.config.paths import DEFAULT_CONFIG
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.rows import plain_heading
from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.records import Json
from roundtrip_audit.stats.table import own_columns
from roundtrip_audit.store.artifacts import read_artifact

NO_VALUE, CROSS = "(empty)", " × "


def length_bins(table: pd.DataFrame, config: Config) -> list[tuple[int, int]]:
    """`corpus.bins`, unless lengths are in words and those are the default, which is for tokens."""
    bins = list(config.corpus.bins)
    if table.tokens.count() or list(map(list, bins)) != read_yaml(DEFAULT_CONFIG)["corpus"]["bins"]:
        return bins
    lengths = table.extent  # binned as 1-9, 10-19, 20-39, 40-79 and so on, less the empty bins
    edges = [1, *(10 * 2**step for step in range(int(lengths.max()).bit_length()))]
    return [(low, end - 1) for low, end in pairwise(edges) if lengths.between(low, end - 1).any()]


def chosen_columns(table: pd.DataFrame, config: Config) -> dict[str, pd.Series]:
    """Each pair's group under each entry of `by`, as categories in order."""
    known = _named_columns(table, config) if config.by else {}
    spellings = {plain_heading(name): name for name in known} | {name: name for name in known}
    found = {}
    for name in config.by_columns:
        if not (heading := spellings.get(name) or spellings.get(plain_heading(name) or name)):
            choices = ", ".join(map(repr, known)) or "none, since the pairs have no further column"
            raise AuditError(
                f"`by` names {name!r}, which is not a column to group by; the choices are {choices}"
            )
        found[name] = known[heading].fillna("").astype(str).str.strip().replace("", NO_VALUE)
    return {CROSS.join(names): _crossed([found[n] for n in names]) for names in config.groupings}


def _crossed(columns: list[pd.Series]) -> pd.Series:
    """Each row's cells as one category. Numbers come first, in their order, and then texts."""
    keys = [key for cells in columns for key in (pd.to_numeric(cells, errors="coerce"), cells)]
    order = pd.concat(keys, axis=1, ignore_index=True).sort_values(list(range(len(keys)))).index
    groups = reduce(lambda left, right: left + CROSS + right, columns)
    return groups.astype(pd.CategoricalDtype(groups[order].unique()))


def _named_columns(table: pd.DataFrame, config: Config) -> dict[str, pd.Series]:
    read = ["language", "document"] if config.pairs else ["document"]
    read = [name for name in read if table[name].count()]
    ours = {heading: table[n] for n in read for heading in (n, config.columns.get(n, n))}
    if texts := config.first_system.given_texts:
        ours["source"] = pd.Series(texts, table.index)
    elif not config.pairs:
        sentences = read_artifact(config.layout.corpus, "corpus")["rows"]
        ours["source"] = table.sentence.map({row["id"]: row["source"] for row in sentences})
    return ours | dict(own_columns(table).items())


def documents(table: pd.DataFrame) -> Json:
    """How many documents the figures allow for, or why none. A sentence without one is one."""
    named = table.document.nunique()
    count = named + table.sentence[table.document.isna()].nunique()
    if named and count > 1:
        return {"count": count, "reason": None}
    reason = "all the pairs come from one document" if named else "no document is named"
    return {"count": None, "reason": reason}
