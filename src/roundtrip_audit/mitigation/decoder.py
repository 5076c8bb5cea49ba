"""The safe decoder: a study's codec and threshold, for vectors whose texts nobody has."""

import logging
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from roundtrip_audit.codecs import open_to_decode, sample_vectors
from roundtrip_audit.codecs.protocol import Codec
from roundtrip_audit.codecs.transforms import study_vectors
from roundtrip_audit.codecs.vectors import cosine, distance
from roundtrip_audit.config.gates import CODEC_SETTINGS
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.systems import laid_over, slug
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.saved_study import (
    as_the_user_names,
    known_condition,
    with_saved_settings,
)
from roundtrip_audit.mitigation import safe
from roundtrip_audit.models.cache import model_cache
from roundtrip_audit.notices import quiet, warn
from roundtrip_audit.plugins.parts import is_live, is_own, with_names
from roundtrip_audit.readers.schema import validate
from roundtrip_audit.readers.text import check_characters
from roundtrip_audit.readers.vectors import VectorBatches, Vectors
from roundtrip_audit.records import Json
from roundtrip_audit.store.artifacts import read_artifact

USES = {*CODEC_SETTINGS, "device", "watch", "systems", "transforms", "mitigations", "analysis"}
SAMPLE_SIZE = 16  # sentences that show whether the encoder is still the study's
DRIFT = 0.05  # what another device or precision may do to a distance or a cosine
FEWEST_TO_EXPLAIN = 10

log = logging.getLogger(__name__)


class Decoder:
    """Decodes vectors, and repairs or withholds each output that re-encodes far from its vector.

    `out` is a study's folder, and `condition` the one of its conditions that sets the threshold.
    `settings` are config.yaml's keys. `promise` says what the threshold holds for.
    """

    def __init__(
        self,
        out: str | Path | None = None,
        condition: str | None = None,
        *,
        threshold: float | None = None,
        configfiles: Iterable[Path] = (),
        **settings: Any,
    ) -> None:
        if threshold is not None and not 0 <= threshold < np.inf:
            raise AuditError(f"The threshold is {threshold}, and a distance is 0 or more")
        if unused := settings.keys() - (USES - {"decoding"} if out else USES):
            raise AuditError(f"`{min(unused)}` is no setting of this decoder")
        weakref.finalize(self, (names := ExitStack()).close)
        settings = names.enter_context(with_names(settings))
        self._config = load_config(configfiles, settings, USES, beside_an_application=True)
        self._models: dict[Any, Any] = {}
        self._sample: Vectors | None = None  # what the codec's own vectors look like
        self._seen, self._withheld, self._has_explained = 0, 0, False
        self.condition, self._threshold = condition, safe.Threshold(safe.ROUNDING, safe.ROUNDING)
        self.promise = (
            "With no study, this decoder promises nothing. It passes only an output that "
            "re-encodes to its vector, unless you give it a threshold."
        )
        with model_cache(self._models):
            if out:
                self._take_from_study(Layout(Path(out).expanduser()), settings)
            elif condition or self._config.systems:
                raise AuditError("A condition or a system belongs to a study, so name its folder")
            else:
                self._codec = open_to_decode(self._config)
                self._strategy: str = self._config.decoding.strategies[0]
                self._sample = sample_vectors(self._codec)
        if threshold is not None:
            self._threshold = safe.Threshold(threshold, threshold)
            self.promise = f"With your threshold of {threshold:g}, this decoder promises nothing."
        log.log(logging.INFO if self._threshold.is_promised else logging.WARNING, self.promise)

    @property
    def threshold(self) -> float:
        """The score above which an output is withheld."""
        return self._threshold.value

    def encode(self, texts: str | Iterable[str]) -> Vectors:
        """The codec's vectors, one row for each text."""
        texts = [texts] if isinstance(texts, str) else list(texts)
        for number, text in enumerate(texts, 1):
            if not isinstance(text, str):
                raise AuditError(f"Text {number} is {text!r:.40}, which is not a text")
            check_characters(text, f"Text {number}")
        if not texts:
            return np.empty((0, 0), np.float32) if self._sample is None else self._sample[:0]
        with self._working():
            return self._codec.encode(texts)

    def decode(self, vectors: Any) -> pd.DataFrame:
        """The `text`, `status` and `score` of each row of an array, a tensor or a file."""
        rows, columns = self.stream(vectors), ["text", "status", "score"]
        return pd.DataFrame(rows, columns=columns, dtype=object).astype({"score": float})

    def stream(self, vectors: Any) -> Iterator[Json]:
        """The rows of `decode` one by one. A .npy file is never in memory as a whole."""
        batches = vectors if isinstance(vectors, VectorBatches) else VectorBatches(vectors)
        batches.need_shape_of(self._sample)
        for batch in batches:
            with self._working():
                found = safe.decode_safely(
                    self._codec, self._config, self._strategy, batch, self._threshold
                )
            self._explain_withholding(batch, [each.score for each in found if each.text is None])
            for each in found:
                yield {"text": each.text, "status": each.status, "score": each.score}

    @contextmanager
    def _working(self) -> Iterator[None]:
        with model_cache(self._models), quiet():
            yield

    def _take_from_study(self, layout: Layout, settings: Json) -> None:
        if read_artifact(layout.meta, "meta")["codec"]["name"] == "pairs":
            raise AuditError(f"The study in {layout.root} read a pairs file, so it has no codec")
        table = safe.judged_pairs(layout)
        names = list(table.condition.unique())
        self.condition = known_condition(self.condition or names[0], names, layout.root)
        rows = table[table.condition == self.condition]
        first = rows.astype(object).where(rows.notna(), None).iloc[0]
        config = self._config = _study_settings(layout, first, self._config, settings)
        self._codec, self._strategy = open_to_decode(config, has_study=True), first.strategy
        vectors = study_vectors(config, self._codec, first["transform"])
        self._sample = self._codec.encode(list(rows.original[:SAMPLE_SIZE]))
        if _has_changed(config, self._codec, self._sample, rows[:SAMPLE_SIZE], vectors):
            raise AuditError(
                f"The codec has changed since the study in {layout.root}, so its threshold doesn't "
                "hold. Run the study again."
            )
        rows = safe.with_distances(rows, self._codec, config, vectors)
        self._threshold = safe.set_threshold(rows, config)
        self.promise = _promise(rows, self._threshold, config, names)

    def _explain_withholding(self, batch: Vectors, scores: Sequence[float]) -> None:
        self._seen, self._withheld = self._seen + len(batch), self._withheld + len(scores)
        is_most = self._seen >= FEWEST_TO_EXPLAIN and 2 * self._withheld > self._seen
        if self._has_explained or not (is_most and scores):
            return
        self._has_explained, lengths = True, ""
        if self._sample is not None:
            given, own = (
                np.median(np.linalg.norm(each[each.any(axis=-1)], axis=-1))
                for each in (batch, self._sample)
            )
            lengths = f" Their median length is {given:.3g}, and the encoder's own is {own:.3g}."
        warn(
            f"{self._withheld:,} of {self._seen:,} outputs were withheld, at a median distance of "
            f"{np.median(scores):.3g} where the threshold is {self.threshold:.3g}. Vectors that "
            f"were predicted, noised or rescaled never re-encode exactly.{lengths} Set the "
            "threshold on vectors like yours: run a study with `vectors` or `transforms`, and "
            "pick its `condition`."
        )


def _study_settings(layout: Layout, pair: pd.Series, user: Config, settings: Json) -> Config:
    """The study's settings for this pair. Plugins come only from the user's current settings."""
    systems = load_config([layout.settings], {"out": layout.root}).each_system
    if (key := slug(pair.system or "")) not in systems:
        raise AuditError(f"{layout.settings} is of a later run; run it to its end")
    study, local = systems[key], user.each_system.get(key, user)
    if is_own(study.codec):
        as_the_user_names("codec", study.codec, [local.codec], layout.root)
    named = [each.kind for each in local.every_transform]
    transforms = [
        as_the_user_names("transform", each.kind, named, layout.root)
        if is_own(each.kind)
        else entry
        for entry, each in zip(study.transforms, study.every_transform, strict=True)
        if each.name == pair["transform"]
    ]
    saved = study.model_dump(mode="json")
    taken = with_saved_settings(local, saved, {}, layout.settings).model_dump(mode="json")
    taken |= {name: saved[name] for name in ("mitigations", "analysis") if name not in user._named}
    taken = laid_over(taken, settings) | {
        "out": study.out,
        "systems": {},
        "vectors": saved["vectors"],
        "decoding": read_artifact(study.layout.meta, "meta")["decoding"],
        "transforms": transforms,
    }
    config = validate(Config, taken, "Settings")
    config._study = layout.root
    return config


def _has_changed(
    config: Config, codec: Codec, encoded: Vectors, rows: pd.DataFrame, sent: Vectors
) -> bool:
    """Whether the codec has changed since the study, by its files or by re-encoding a few pairs."""
    then, now = read_artifact(config.layout.meta, "meta")["codec"], codec.describe()
    is_object = is_live(config.codec) or "(a Python object)" in then["summary"]  # it has no file
    keys = {"name", "watched"} if is_object else {"name", "watched", "revisions"}
    shapes = {(each.ndim, each.shape[-1]) for each in (sent, encoded)}
    if len(shapes) > 1 or any(then[key] != now[key] for key in keys if key in then and key in now):
        return True
    stored = () if config.vectors else np.load(config.layout.vectors, mmap_mode="r")
    cosines = list(map(cosine, sent, codec.encode(list(rows.reconstruction))))
    return bool(max([*map(distance, stored, encoded), *abs(rows.cosine - cosines)]) > DRIFT)


def _promise(
    rows: pd.DataFrame, threshold: safe.Threshold, config: Config, conditions: list[str]
) -> str:
    flagged, name = rows.distance[rows.fabricated], rows.condition.iloc[0]
    bound = (
        f"With {config.analysis.confidence:.0%} confidence, it withholds at most "
        f"{100 * config.mitigations.most_withheld:g}% of the outputs that the judge would find "
        "faithful, for vectors and texts like that condition's."
        if threshold.is_promised
        else "That condition has too few independent faithful outputs, so the decoder promises "
        "nothing."
    )
    stopped = (flagged > threshold.value).sum()
    stops = f"It stops {stopped:,} of the {len(flagged):,} outputs that the judge flagged there."
    if flagged.empty:
        stops = "The judge flagged no output there, so how many errors it stops is unknown."
    others = ", ".join(other for other in conditions if other != name)
    return (
        f"The threshold is a distance of {threshold.value:.3g}, set on the study's condition "
        f"{name}. {bound} {stops} An output that passes may still be wrong."
        + (f" `condition` picks another: {others}." if others else "")
    )
