"""Fingerprinting a codec, and opening it. Its module is imported only when it is opened."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.transforms import NOISE
from roundtrip_audit.errors import AuditError
from roundtrip_audit.plugins.watch import declared_version
from roundtrip_audit.records import Json, seed_from

if TYPE_CHECKING:
    from roundtrip_audit.codecs.protocol import Codec, Tokenizer


def samples_by_batch(config: Config) -> bool:
    """Whether a sentence's output depends on which others are in its batch."""
    return "nucleus" in config.decoding.strategies and config.codec_settings.shares_random_stream


def codec_fingerprint(config: Config) -> Json | None:
    """All that decides what the codec makes of a text, or None if own code has to run afresh."""
    own = declared_version(
        [config.codec, *(each.kind for each in config.every_transform)], config.watch
    )
    if own is None:
        return None
    deciding = config.decoding.model_dump(include=_decoding_keys_used(config))
    deciding |= {"language": config.assumed_language, "own": own}
    deciding["transforms"] = [each.name for each in config.every_transform]
    deciding["version"] = config.codec_settings.module, config.codec_settings.version
    if samples_by_batch(config):
        deciding |= config.codec_settings.model_dump(include={"batch_size"})
    return deciding | config.codec_settings.fingerprint()


def _decoding_keys_used(config: Config) -> set[str]:
    strategies, used = config.decoding.strategies, {"strategies", "max_tokens"}
    used |= {"seed", "top_p", "temperature"} if "nucleus" in strategies else set()
    used |= {"beam_size"} if "beam" in strategies else set()
    used |= {"seed"} if any(each.kind == NOISE for each in config.every_transform) else set()
    if not config.codec_settings.reads_decoding:
        used &= {"strategies"} | ({"seed"} if config.every_transform else set())
    return used


def open_tokenizer(config: Config) -> "Tokenizer":
    return _module(config).open_tokenizer(config)


def open_codec(config: Config) -> "Codec":
    return _module(config).open_codec(config)


def _module(config: Config) -> ModuleType:
    if config.codec == "sonar":  # the folder may have been moved to a machine without the weights
        import_module(f"{__name__}.sonar.weights").download_missing(config.sonar)
    return import_module(f"{__name__}.{config.codec_settings.module}")


def open_for_draw(config: Config, strategy: str, draw: object) -> "Codec":
    codec = open_codec(for_draw(config, strategy, draw))
    if not getattr(codec, "takes_strategy", True):
        raise AuditError(
            f"This needs further decodes, by {strategy}, so give your codec's `decode` a "
            "`strategy` argument"
        )
    return codec


def for_draw(config: Config, strategy: str, draw: object) -> Config:
    """The settings for one further decode. Each value of `draw` gives other random streams."""
    changes = {"strategies": [strategy], "seed": seed_from(config.decoding.seed, draw)}
    decoding = config.decoding.model_copy(update=changes)
    return config.model_copy(update={"decoding": decoding, "transforms": []})
