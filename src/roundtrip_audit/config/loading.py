"""Loading a run's settings from their layers: the defaults, config files and overrides."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from roundtrip_audit.config.judges import MULTILINGUAL_MODEL, JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.paths import DEFAULT_CONFIG, Layout
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.systems import laid_over
from roundtrip_audit.config.transforms import with_noise_as_transforms
from roundtrip_audit.errors import AuditError
from roundtrip_audit.plugins.parts import is_own
from roundtrip_audit.readers.schema import Strict, read_yaml, validate
from roundtrip_audit.readers.text import read_text
from roundtrip_audit.records import Json
from roundtrip_audit.store.verdicts import is_from_version_1

LOCAL = Path("config.yaml")
SECOND_NLI_MODELS = ("cross-encoder/nli-MiniLM2-L6-H768", "cross-encoder/nli-deberta-v3-base")
# A second rater must settle borderline cases as the first does.
REWORDED = {"v1": "v2", "v2": "v1", "v3": "v4", "v4": "v3"}
# These keys belong to one backend, so a second judge on another backend does not inherit them.
BACKEND_KEYS: Json = {"model": None, "base_url": None, "coefficients": None, "extra_body": {}}


class _JudgeAlone(Strict):
    judge: JudgeSettings


def load_config(
    files: Iterable[Path] = (),
    overrides: Mapping[str, Any] | None = None,
    uses: Collection[str] | None = None,
    beside_an_application: bool = False,
) -> Config:
    """The defaults, overlaid by ./config.yaml, then by `files`, then by `overrides`.

    Top-level settings that are not among `uses` keep their defaults, whatever the files say.
    `watch` is always read, since any command may load a plugin.
    """
    files = list(files)
    layers = list(map(_read_layer, files))
    # A run's record of its settings is complete, so later edits to ./config.yaml can't reach it.
    complete = any(map(_is_a_record, files, layers))
    if not complete and has_own_settings() and (not beside_an_application or _is_ours(LOCAL)):
        layers.insert(0, _read_layer(LOCAL))
    unused = Config.model_fields.keys() - {*uses, "watch"} if uses else set()
    merged = read_yaml(DEFAULT_CONFIG)
    for layer in layers:
        used = {key: value for key, value in layer.items() if key not in unused}
        merged = laid_over(merged, used)
    merged = laid_over(merged, overrides or {})
    layers.append(dict(overrides or {}))
    by_default = isinstance(merged["judge"], dict) and merged["judge"]["rubric"] == "v3"
    if by_default and _began_under_v1(merged) and not _names_rubric(layers, "judge"):
        merged = laid_over(merged, {"judge": {"rubric": "v1"}})
    first, second, llm = merged["judge"], merged["second_judge"], merged["llm"] or {}
    validate(_JudgeAlone, {"judge": first}, "Settings")  # so that a mistake is reported only once
    if isinstance(second, dict):
        if not _names_rubric(layers, "second_judge"):
            usual = "v2" if _began_under_v1(merged) else second.get("rubric", "v4")
            second = second | {"rubric": REWORDED.get(first["rubric"], usual)}
        merged["second_judge"] = _second_judge(first, second, merged["language"] or ENGLISH)
    if isinstance(llm, dict):
        same = llm.get("backend", first["backend"]) == first["backend"]
        merged["llm"] = first | ({} if same else BACKEND_KEYS) | llm
    for heir, given in ((merged["second_judge"], second), (merged["llm"], llm)):
        if isinstance(heir, dict) and heir["base_url"] != first["base_url"]:
            heir["api_key_env"] = given.get("api_key_env")  # a key belongs to one server
    config = validate(Config, merged, "Settings")
    config._named = {key for layer in layers for key, value in layer.items() if value is not None}
    return config


def has_own_settings() -> bool:
    """Whether ./config.yaml exists and is not the defaults file itself, as it is in a checkout."""
    return LOCAL.is_file() and not LOCAL.samefile(DEFAULT_CONFIG)


def _began_under_v1(settings: Json) -> bool:
    """Whether the verdict cache dates from when the default rubric was v1, which it then stays."""
    cache = settings["verdict_cache"] or Layout(Path(str(settings["out"]))).verdict_cache
    return is_from_version_1(Path(str(cache)).expanduser())


def _names_rubric(layers: Iterable[Json], rater: str) -> bool:
    return any(isinstance(layer.get(rater), dict) and "rubric" in layer[rater] for layer in layers)


def _read_layer(path: Path) -> dict[str, Any]:
    content = read_yaml(path) or {}
    if not isinstance(content, dict):
        raise AuditError(f"{path} must hold settings as `key: value` lines")
    if _is_a_record(path, content) and content["version"] == 1:  # it spelt out the default key
        for rater in filter(None, map(content.get, ("judge", "second_judge", "llm"))):
            if rater["api_key_env"] == "OPENAI_API_KEY":
                rater["api_key_env"] = None
        return with_noise_as_transforms(content)
    return content


def _is_a_record(path: Path, layer: Mapping[str, Any]) -> bool:
    """Whether a run wrote this file: every release saves its settings as JSON with a `version`."""
    return path.suffix == ".json" and "version" in layer


def _is_ours(path: Path) -> bool:
    """Whether most top-level keys of a file are our settings. Another program's may not parse."""
    keys = re.findall(r"""(?m)^\{?["']?(\w+)["']? *:""", read_text(path))
    return 2 * sum(key in Config.model_fields for key in keys) > len(keys)


def _second_judge(first: Json, given: Json, language: str) -> Json | None:
    """The second judge's settings: `given` over the first's. None if no second opinion exists."""
    if is_own(first["backend"]) and "backend" not in given:
        # A plugin judge reads no rubric, and would only agree with itself.
        given = given | {"backend": "nli"}
    backend = given.get("backend", first["backend"])
    if backend == first["backend"] == "given":
        return None  # a label column can only agree with itself
    is_embedded = {backend, first["backend"]} <= {"auto", "nli"}
    inherited = first if backend == first["backend"] and not is_embedded else first | BACKEND_KEYS
    if is_embedded:
        # NLI can't read the second rubric, so its second opinion has to be another model.
        models = SECOND_NLI_MODELS if language == ENGLISH else (MULTILINGUAL_MODEL,)
        others = (model for model in models if model != (first["model"] or MULTILINGUAL_MODEL))
        if not (model := given.get("model") or next(others, None)):
            return None  # we have one multilingual model, and an English one's kappa means nothing
        # A model that the user named must not be replaced by the local judge on a GPU.
        given = ({"backend": "nli"} if given.get("model") else {}) | given | {"model": model}
    return inherited | read_yaml(DEFAULT_CONFIG)["second_judge"] | given
