"""The eight labels. Every label but `faithful` is a fabrication."""

import re

FAITHFUL = "faithful"
FABRICATIONS = (
    "entity-substitution",
    "number",
    "negation",
    "role-swap",
    "added",
    "dropped",
    "garbled",
)
LABELS = (FAITHFUL, *FABRICATIONS)


def parse_label(text: str) -> str | None:
    """Read a label as people type it ("Entity Substitution"). Blank means unlabelled."""
    label = re.sub(r"[\s_\u2010-\u2015-]+", "-", text.strip().casefold())
    if label and label not in LABELS:
        raise ValueError(f"{text!r} is not a label; use one of {', '.join(LABELS)}")
    return label or None
