"""The fingerprint of a gate: all that decides its scores, apart from the cases themselves."""

from roundtrip_audit.codecs import codec_fingerprint, for_draw
from roundtrip_audit.config.gates import ANSWERS, usable_gate
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.verifier import PURPOSE, adapter_folder
from roundtrip_audit.models.tuning.adapters import read_adapter
from roundtrip_audit.plugins.watch import declared_version
from roundtrip_audit.records import Json
from roundtrip_audit.store.hashing import file_sha256
from roundtrip_audit.store.pins import model_fingerprint


def gate_fingerprint(name: str, config: Config, kind: str) -> Json | None:
    """The settings and versions that decide a gate's scores, or None if they aren't stored.

    Scores aren't stored if the gate is free, must rerun, or asks an LLM, which has its own cache.
    """
    entry, own = usable_gate(name, kind), declared_version([name], config.watch)
    found: Json = {
        key: model_fingerprint(value) if key.endswith("_model") else value
        for key, value in config.detectors.model_dump(include=set(entry.settings)).items()
    }
    if name == "verifier":
        base = read_adapter(folder := adapter_folder(config, kind), PURPOSE)["base"]
        found["adapter"] = [file_sha256(file) for file in sorted(folder.glob("adapter_*"))]
        found["base"] = model_fingerprint(base)
    elif name == "consistency" and kind == ANSWERS:
        found["answerer"] = answerer_fingerprint(config)
    elif name == "consistency":
        found["codec"] = codec_fingerprint(for_draw(config, "nucleus", 1))
    if entry.module in ("measured", "reasoning") or None in (own, *found.values()):
        return None
    return found | {"gate": own or name, "kind": kind, "version": entry.version}


def answerer_fingerprint(config: Config) -> str | None:
    """The local answering model's fingerprint, or None for an LLM, which has its own cache."""
    study = config.grounding
    return model_fingerprint(study.model) if study.answerer == "local" else None
