"""The entries of `systems`: names, each with the settings in which it differs from the study."""

import re
from collections.abc import Mapping
from typing import Any

# Whatever else differed, the systems would not share their sentences or their judge.
OWN_KEYS = "codec sonar seq2seq translation decoding transforms device vectors watch".split()


def known_systems(systems: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(systems, dict | None):
        raise ValueError("must map each name to its settings, as in {base: {}, mine: {codec: ...}}")
    given: dict[object, Any] = systems or {}
    found: Any = {str(name): {} if own is None else own for name, own in given.items()}
    folders: dict[str, str] = {}
    for name, own in found.items():
        if not isinstance(own, dict):
            raise ValueError(f"{name} must hold settings, such as {{codec: {own}}}")
        if shared := [key for key in own if key not in OWN_KEYS]:
            raise ValueError(f"{name} sets `{shared[0]}`; a system may set {', '.join(OWN_KEYS)}")
        if not re.search(r"[^\W_]", name):
            raise ValueError(f"the name {name!r} needs a letter or a digit")
        if (other := folders.setdefault(slug(name), name)) != name:
            raise ValueError(f"the names {other!r} and {name!r} are too alike")
    return found


def slug(name: str) -> str:
    """What its jobs and its folder are called."""
    return re.sub(r"\W+", "_", name).casefold()


def settings_of_condition(condition: str, systems: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the system that it belongs to. A condition is called SYSTEM or SYSTEM/WAY."""
    return systems.get(condition, systems.get(condition.rpartition("/")[0], {}))


def laid_over(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        if isinstance(value, Mapping):
            below = merged.get(key)
            merged[key] = laid_over(below if isinstance(below, Mapping) else {}, value)
        else:
            # Snakemake's --config passes null as a string.
            merged[key] = None if value in ("null", "None", "~") else value
    return merged
