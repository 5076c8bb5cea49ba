"""Taking settings from a saved study, which may be someone else's and so chooses no code."""

from collections.abc import Collection, Iterable
from pathlib import Path

from roundtrip_audit.config.gates import CODEC_SETTINGS
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.systems import laid_over
from roundtrip_audit.errors import AuditError
from roundtrip_audit.plugins.parts import is_own, short_name, shown_name
from roundtrip_audit.readers.schema import validate
from roundtrip_audit.records import Json

# A saved threshold holds only for gates that score as they did, so these travel with it. `llm` does
# not, since a file from someone else must not decide where a key is sent.
GATE_SETTINGS = {*CODEC_SETTINGS, "systems", "detectors", "verifier"}
LOCAL_SETTINGS = {"sonar": ("weights", "decoder", "batch_size"), "verifier": ("adapter",)}


def known_condition(condition: str, known: Collection[str], path: Path) -> str:
    if condition not in known:
        raise AuditError(f"{path} has no condition {condition!r}, only {', '.join(known)}")
    return condition


def as_the_user_names(
    kind: str, saved: str, named: Iterable[str], path: Path, shown: str | None = None
) -> str:
    """Find a saved study's plugin among those that the user named, since only those may run."""
    for name in filter(is_own, named):
        if short_name(name) == short_name(saved):
            return name
    how = "name it as `codec`" if kind == "codec" else f"list it under `{kind}s`"
    raise AuditError(
        f"{path} needs the study's own {kind} {shown or shown_name(saved)}, and a saved file can't "
        f"run code. If you trust that {kind}, {how} in config.yaml, or in Python's arguments."
    )


def with_saved_settings(config: Config, study: Json, system: Json, path: Path) -> Config:
    """Merge the study's gate settings into the config, keeping the user's paths to moved files."""
    local, saved = config.model_dump(mode="json"), laid_over(study, system)
    taken: Json = {key: saved.get(key, local[key]) for key in GATE_SETTINGS}
    taken |= {"out": path.parent, "systems": {}}
    if is_own(taken["codec"]):
        taken["codec"] = config.codec
    taken["decoding"]["noise"] = []
    for block, keys in LOCAL_SETTINGS.items():
        for key in keys:
            moved = local[block][key] not in (None, study[block].get(key))
            taken[block][key] = local[block][key] if moved else taken[block].get(key)
    return validate(Config, local | taken, str(path))
