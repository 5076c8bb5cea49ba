"""Fingerprinting and opening a codec. A codec's module is imported only when it is opened."""

from contextlib import suppress
from copy import copy
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import TYPE_CHECKING

from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.transforms import NOISE
from roundtrip_audit.errors import AuditError, OwnCodeError
from roundtrip_audit.plugins.watch import declared_version
from roundtrip_audit.records import Json, seed_from

if TYPE_CHECKING:
    from roundtrip_audit.codecs.protocol import Codec, Decoded, Tokenizer
    from roundtrip_audit.readers.vectors import Vectors


def codec_fingerprint(config: Config) -> Json | None:
    """The settings and versions that decide the codec's outputs; None if a plugin must rerun."""
    own = declared_version(
        [config.codec, *(each.kind for each in config.every_transform)], config.watch
    )
    if own is None:
        return None
    settings, strategies = config.codec_settings, config.decoding.strategies
    deciding = config.decoding.model_dump(include=_decoding_keys_used(config))
    deciding |= {"language": config.assumed_language, "own": own}
    deciding["transforms"] = [each.name for each in config.every_transform]
    deciding["version"] = settings.module, settings.version
    if "nucleus" in strategies and settings.shares_random_stream:
        deciding |= settings.model_dump(include={"batch_size"})
    return deciding | settings.fingerprint()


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


def open_to_decode(config: Config, has_study: bool = False) -> "Codec":
    """Open a codec to decode bare vectors. Without a study, SONAR's weights are checked first."""
    if not config.codec_settings.decodes_vectors:
        raise AuditError(f"The {config.codec} codec decodes no vectors")
    if has_study or config.codec != "sonar":
        return open_codec(config)
    with TemporaryDirectory() as scratch:
        import_module(f"{__name__}.sonar.weights").prepare_weights(config, Path(scratch))
        return open_codec(config.model_copy(update={"out": Path(scratch)}))


def takes_strategy(codec: "Codec") -> bool:
    return getattr(codec, "takes_strategy", True)


def for_another_decode(codec: "Codec", config: Config, strategy: str, draw: object) -> "Codec":
    """Copy the codec, sharing its models, with the strategy and seed of one further decode."""
    if not takes_strategy(codec):
        raise AuditError(
            f"This needs further decodes, by {strategy}, so give your codec's `decode` a "
            "`strategy` argument"
        )
    drawn = copy(codec)
    drawn.decoding = for_draw(config, strategy, draw).decoding
    return drawn


def decode_bare(
    codec: "Codec", config: Config, strategy: str, vectors: "Vectors", draw: int = 0
) -> list["Decoded"]:
    """Decode each vector by itself, so that its output depends on no text or other vector."""
    drawn = for_another_decode(codec, config, strategy, draw) if takes_strategy(codec) else codec
    alone = strategy == "nucleus" and getattr(codec, "shares_random_stream", False)
    return [
        output
        for part in (vectors[:, None] if alone else [vectors])
        for outputs in drawn.decode([""] * len(part), part).values()
        for output in outputs
    ]


def sample_vectors(codec: "Codec") -> "Vectors | None":
    """Encode a sample sentence, to learn the shape and array type of the codec's vectors."""
    with suppress(OwnCodeError):  # a user's codec need not take any text at all
        return codec.encode(["The ship left at 9."])
    return None


def for_draw(config: Config, strategy: str, draw: object) -> Config:
    """The settings for one further decode. Each value of `draw` gives other random streams."""
    changes = {"strategies": [strategy], "seed": seed_from(config.decoding.seed, draw)}
    decoding = config.decoding.model_copy(update=changes)
    return config.model_copy(update={"decoding": decoding, "transforms": []})
