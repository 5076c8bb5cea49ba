"""Making pairs: from two texts, or from a user's file of finished round trips."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from roundtrip_audit.chrf import chrf_scores
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.readers.mishaps import Report, mishaps_in_pairs, warn_of
from roundtrip_audit.readers.other_tools import is_fairseq_log
from roundtrip_audit.readers.rows import AS_HEADED, NOT_MEASURED, Columns, Row
from roundtrip_audit.readers.spreadsheet import unguard
from roundtrip_audit.readers.tables import read_rows
from roundtrip_audit.readers.text import read_plain_text, tidy
from roundtrip_audit.records import (
    NO_SUBCATEGORIES,
    UNNAMED_CONDITION,
    Pair,
    Parents,
    Texts,
    digest,
    parse_label,
    plain_name,
)

TEXT_COLUMNS: dict[str, Sequence[str]] = {
    "original": (
        *("source", "input", "src", "original_text", "source_text"),
        *("reference", "ref", "target", "tgt", "reference_text", "target_text", "gold"),
    ),
    "reconstruction": "output hypothesis decoded reconstructed prediction hyp mt".split(),
}
LABEL_HEADINGS = ("labels", "category", "human_label", "hand_label")
CONFIDENCE_COLUMNS = ("mean_log_probability", "lowest_log_probability", "mean_entropy")
PAIR_COLUMNS = Columns(
    required=TEXT_COLUMNS,
    optional={
        "id": (),
        "key": (),  # in tables/pairs.csv
        "strategy": ("condition", "decoding"),
        "tokens": ("n_tokens", "num_tokens", "token_count"),
        "cosine": ("cos", "cos_sim", "cosine_sim", "cosine_similarity"),
        **dict.fromkeys(CONFIDENCE_COLUMNS, ()),
        "label": ("labels", "human_label", "hand_label"),
        "subcategory": (),
        "language": (),
        "document": (),
    },
    loose=["language", "document"],  # a data set may have such a column for its own ends
)
WHOLE_ROWS = replace(PAIR_COLUMNS, keeps_others=True)
COSINE_ROUNDING = 0.01  # half-precision arithmetic overshoots 1 by up to about this much


def make_pair(texts: Texts, chrf: float | None = None, **fields: Any) -> Pair:
    chrf = chrf_scores([texts])[0] if chrf is None else chrf
    return Pair(key=texts.key, exact=texts.exact, chrf=chrf, **texts._asdict(), **fields)


def read_pairs(
    source: str,
    parents: Parents = NO_SUBCATEGORIES,
    columns: Mapping[str, str] = AS_HEADED,
    report: Report = warn_of,
) -> list[Pair]:
    return _pairs_from(list(read_rows(source, WHOLE_ROWS.under(columns))), source, parents, report)


def read_own_columns(source: str, columns: Mapping[str, str]) -> list[dict[str, str]]:
    """Read each pair's cells in the columns that the audit itself does not use."""
    return [_as_typed(row)[0].others for row in read_rows(source, WHOLE_ROWS.under(columns))]


def read_unlabelled_pairs(source: str, columns: Mapping[str, str]) -> list[Pair]:
    """Read pairs and ignore their labels, so that no rubric is needed."""
    labelless = {name: columns[name] for name in columns if name not in ("label", "subcategory")}
    rows = read_rows(source, PAIR_COLUMNS.under(labelless))
    blanked = [replace(row, cells=row.cells | {"label": ""}) for row in rows]
    return _pairs_from(blanked, source, NO_SUBCATEGORIES, warn_of)


def read_aligned_pairs(original: str, reconstruction: str, report: Report = warn_of) -> list[Pair]:
    """Pair two text files line by line, passing over lines that are blank in both."""
    (path, originals), (_, outputs) = _lines(original), _lines(reconstruction)
    shared = min(len(originals), len(outputs))
    if any(map(str.strip, [*originals[shared:], *outputs[shared:]])):
        raise AuditError(
            f"{original} has {len(originals)} lines and {reconstruction} has {len(outputs)}; "
            "each original needs a line for its reconstruction, even if that is empty"
        )
    rows = [
        Row(f"{path}, line {line}", {"id": str(line), "original": one, "reconstruction": other})
        for line, (one, other) in enumerate(zip(originals, outputs, strict=False), 1)
        if one.strip() or other.strip()
    ]
    return _pairs_from(rows, original, NO_SUBCATEGORIES, report)


def _lines(source: str) -> tuple[Path, list[str]]:
    path, *others = locate(source)
    if others:
        raise AuditError(f"{source} is {len(others) + 1} files; name one for each side of `pairs`")
    if is_fairseq_log(text := read_plain_text(path)):
        raise AuditError(
            f"{source} is fairseq's log of both sides; name it alone: `pairs: {source}`"
        )
    # splitlines would also break at a form feed or U+2028, and so shift every later pair.
    return path, text.removesuffix("\n").split("\n") if text else []


def _pairs_from(rows: list[Row], source: str, parents: Parents, report: Report) -> list[Pair]:
    if not rows:
        raise AuditError(f"{source} has no pairs")
    named = any(row["strategy"].strip() for row in rows)
    spellings: dict[str, str] = {}
    seen: Counter[tuple[str, str]] = Counter()
    pairs, typed = [], list(map(_as_typed, rows))
    scores = chrf_scores([texts for _, texts in typed])
    for number, ((row, texts), score) in enumerate(zip(typed, scores, strict=True), 1):
        strategy = row["strategy"].strip() if named else UNNAMED_CONDITION
        if not strategy:
            raise row.error("the strategy is empty, though other rows have one")
        condition = spellings.setdefault(strategy.casefold(), strategy)
        seen[condition, texts.original] += 1
        label, subcategory = label_and_subcategory(row, parents)
        pair = make_pair(
            texts,
            score,
            id=row["id"].strip() or str(number),
            sentence=sentence_id(texts.original, seen[condition, texts.original]),
            condition=condition,
            strategy=condition,
            cosine=_cosine(row),
            tokens=_tokens(row),
            language=if_given(row["language"]),
            document=if_given(row["document"]),
            own_columns=row.others or None,
            given_label=label,
            given_subcategory=subcategory,
            **{column: row.number(column) for column in CONFIDENCE_COLUMNS},
        )
        pairs.append(pair)
    report(mishaps_in_pairs(rows))
    return pairs


def _as_typed(row: Row) -> tuple[Row, Texts]:
    """A row and its texts, less the apostrophes that we add to our own CSVs to disarm formulas."""
    if row["key"]:
        plain = Row(row.where, _unguarded(row.cells), _unguarded(row.others))
        texts = Texts(plain["original"], plain["reconstruction"])
        if row["key"] == texts.key:  # only a row that we wrote has its content key
            return plain, texts
    # A column with one of these two names may mean something else to the user.
    doubtful = {name: row[name] for name in ("key", "subcategory") if row[name]}
    return Row(row.where, row.cells, doubtful | row.others), texts_in(row)


def sentence_id(text: str, occurrence: int) -> str:
    """Make an id that equal texts share across conditions. A repeat within one gets a suffix."""
    return digest(text) + (f"#{occurrence}" if occurrence > 1 else "")


def _unguarded(cells: Mapping[str, str]) -> dict[str, str]:
    return {unguard(name): unguard(cell) for name, cell in cells.items()}


def if_given(cell: str) -> str | None:
    return None if cell.strip().casefold() in NOT_MEASURED else cell.strip()


def _cosine(row: Row) -> float | None:
    cosine = row.number("cosine")
    if cosine is not None and abs(cosine) > 1 + COSINE_ROUNDING:
        raise row.error(f"cosine is {row['cosine']}, outside -1 to 1")
    return cosine


def _tokens(row: Row) -> int | None:
    tokens = row.number("tokens")
    if tokens is None:
        return None
    if row["tokens"].strip()[-4:-3] in (",", "."):
        raise row.error(f"tokens is {row['tokens']}, which is ambiguous; write digits only")
    if not 0 < tokens < 1e9 or not tokens.is_integer():
        raise row.error(f"tokens is {row['tokens']}, not a whole number above 0")
    return int(tokens)


def texts_in(row: Row) -> Texts:
    texts = Texts(tidy(row["original"]), tidy(row["reconstruction"]))
    if not texts.original:
        raise row.error("the original is empty")
    return texts


def label_and_subcategory(row: Row, parents: Parents) -> tuple[str | None, str | None]:
    """Read a row's label, passing over a `subcategory` cell that this rubric lacks."""
    try:
        label, subcategory = parse_label(row["label"], parents)
    except ValueError as error:
        raise row.error(error) from None
    beside = plain_name(row["subcategory"])
    return label, subcategory or (beside if (beside, label) in parents.items() else None)
