"""The entries of `systems`: names, each with the settings in which it differs from the study."""

import re
from collections.abc import Mapping
from typing import Any

from roundtrip_audit.config.codecs import CODECS

# If any other setting differed, the systems would not share their sentences or their judge.
MAY_DIFFER = ("codec", *CODECS, "decoding", "transforms", "device", "vectors", "watch")


def known_systems(systems: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(systems, dict | None):
        raise ValueError("must map each name to its settings, as in {base: {}, mine: {codec: ...}}")
    given: dict[object, Any] = systems or {}
    found: Any = {str(name): {} if block is None else block for name, block in given.items()}
    folders: dict[str, str] = {}
    for name, changes in found.items():
        if not isinstance(changes, dict):
            raise ValueError(f"{name} must hold settings, such as {{codec: {changes}}}")
        if shared := [key for key in changes if key not in MAY_DIFFER]:
            raise ValueError(f"{name} sets `{shared[0]}`; a system may set {', '.join(MAY_DIFFER)}")
        if not re.search(r"[^\W_]", name):
            raise ValueError(f"the name {name!r} needs a letter or a digit")
        if (other := folders.setdefault(slug(name), name)) != name:
            raise ValueError(f"the names {other!r} and {name!r} are too alike")
    return found


def slug(name: str) -> str:
    """The form of a system's name that its jobs and its folder take."""
    return re.sub(r"\W+", "_", name).casefold()


def laid_over(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with the values of `layer` in place of its own, key by key at every depth."""
    merged = dict(base)
    for key, value in layer.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            merged[key] = laid_over(below if isinstance(below, Mapping) else {}, value)
        else:
            # Snakemake's --config passes null as a string.
            merged[key] = None if value in ("null", "None", "~") else value
    return merged
