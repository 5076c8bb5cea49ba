"""The column names that the `columns` setting can map to a user's headings."""

from typing import Any

from roundtrip_audit.readers.rows import HAND

PAIR_NAMES = (
    *("original", "reconstruction", "id", "strategy", "tokens", "cosine", "label", "subcategory"),
    *("mean_log_probability", "lowest_log_probability", "mean_entropy"),
    *("group", "unit", "language", "document"),
)
QUESTION_NAMES = ("question", "context", "answer", "id", "supported")
LABEL_NAMES = tuple(
    HAND + name
    for name in ("label", "subcategory", "annotator", "note", "key", "original", "reconstruction")
)
TEXT_NAMES = ("text",)  # of a corpus, or of the file in `texts`


def known_columns(columns: Any) -> Any:
    """Validate `columns`: our names, each with a heading. A null undoes an earlier layer's."""
    if not isinstance(columns, dict):
        return {} if columns is None else columns
    known = dict.fromkeys((*PAIR_NAMES, *QUESTION_NAMES, *LABEL_NAMES, *TEXT_NAMES))
    if unknown := [name for name in columns if name not in known]:
        raise ValueError(
            f"unknown key '{unknown[0]}'; our name comes first and your heading second, "
            f"and our names are {', '.join(known)}"
        )
    return {
        name: str(heading) if type(heading) is int else heading
        for name, heading in columns.items()
        if heading is not None
    }
