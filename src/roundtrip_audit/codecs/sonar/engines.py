"""SONAR's two engines, and the trials that choose an engine and check a device against the CPU."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from roundtrip_audit.codecs.protocol import Decoded
from roundtrip_audit.codecs.sonar.native.engine import NativeEngine
from roundtrip_audit.codecs.sonar.reference import ReferenceEngine, import_problem
from roundtrip_audit.codecs.sonar.scoring import Rating
from roundtrip_audit.codecs.sonar.tokenizer import EOS
from roundtrip_audit.config.decoding import DecodingSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.devices import (
    CPU,
    DEVICE_TOLERANCE,
    Placement,
    after_failure,
    cause,
    on_cpu,
    place,
)
from roundtrip_audit.readers.vectors import Vectors

TRIAL_SENTENCES = [
    "The harbour was closed.",
    "In 1987 Dr. Okafor did not sell her 42 paintings to the museum.",
    "Rain delayed the harvest, so the mill ran at half its usual pace.",
]
TRIAL_DECODING = DecodingSettings(
    strategies=["greedy"], seed=0, top_p=1, temperature=1, beam_size=1, max_tokens=24
)
# The temperature is so high that even a confident model seldom samples its best token.
TRIAL_SAMPLING = TRIAL_DECODING.model_copy(
    update={"strategies": ["nucleus"], "top_p": 0.9, "temperature": 4, "max_tokens": 1}
)
TRIAL_TOKENS = [EOS, *range(10, 90, 10)]
TRIAL_TOLERANCE = 1e-3  # of a vector's length
# Each type of device that was tried, and its fault if it had one.
Trials = dict[str, str | None]


class Engine(Protocol):
    def encode(self, texts: Sequence[str], language: str) -> Vectors: ...

    def decode(
        self, texts: Sequence[str], vectors: Vectors, language: str, decoding: DecodingSettings
    ) -> dict[str, list[Decoded]]: ...

    def score(self, sequences: Sequence[list[int]], vectors: Vectors) -> list[list[Rating]]:
        """Rate each token after a sequence's first, given the earlier ones and the vector."""


# A function that computes rows of numbers from an engine and the trial sentences' vectors.
Measure = Callable[[Engine, Vectors], Vectors]


def open_engine(
    name: str,
    paths: dict[str, Path],
    device: torch.device = CPU,
    dtype: torch.dtype = torch.float32,
    batch_size: int | None = None,
) -> Engine:
    return (NativeEngine if name == "native" else ReferenceEngine)(paths, device, dtype, batch_size)


def choose_engine(setting: str, paths: dict[str, Path], official: bool) -> tuple[str, str]:
    """Choose the engine for a setting. Returns its name, and the reason for the choice."""
    if setting != "auto":
        return setting, "named in the settings"
    if problem := import_problem():
        if not official:
            raise AuditError(
                f"sonar-space can't be imported ({problem}), and these weights have no known "
                "answers, so the native engine can't prove itself. Set `sonar.engine: native`."
            )
        return "native", "sonar-space is not available, so it rests on the known-answer check"
    if fault := departure(open_engine("native", paths), open_engine("sonar-space", paths), {}):
        return "sonar-space", f"the native engine failed its trial: {fault}"
    return "native", f"it matched sonar-space on {len(TRIAL_SENTENCES)} sentences"


def departure(
    tried: Engine,
    reference: Engine,
    measures: Mapping[str, Measure],
    tolerance: float = TRIAL_TOLERANCE,
) -> str | None:
    """How `tried` fails, or differs from `reference` in vectors, greedy text or `measures`."""

    def differ(ours: Vectors, theirs: Vectors) -> bool:
        gap = np.linalg.norm(ours - theirs, axis=1)
        return not (gap <= tolerance * np.linalg.norm(theirs, axis=1)).all()

    def texts(engine: Engine) -> list[str]:
        outputs = engine.decode(TRIAL_SENTENCES, vectors, ENGLISH, TRIAL_DECODING)
        return [output.text for output in outputs["greedy"]]

    vectors = reference.encode(TRIAL_SENTENCES, ENGLISH)
    expected = texts(reference)
    measured = {name: measure(reference, vectors) for name, measure in measures.items()}
    try:
        if differ(tried.encode(TRIAL_SENTENCES, ENGLISH), vectors):
            return "its vectors differ"
        for name, measure in measures.items():
            if differ(measure(tried, vectors), measured[name]):
                return f"its {name} differ"
        return None if texts(tried) == expected else "its greedy text differs"
    except Exception as error:  # drivers and back ends raise errors of many kinds
        return cause(error)


def place_engine(
    engine: str, paths: dict[str, Path], setting: str, known: Trials
) -> tuple[Placement, Trials]:
    """Choose the engine's device. Also returns the `known` trials, with any new one added."""
    placement = place(setting)
    device = placement.device
    if device == CPU:
        return placement, known
    if engine == "sonar-space" and device.type == "mps":
        return on_cpu("sonar-space does not run on mps"), known
    if device.type not in known:
        known = known | {device.type: _trial(engine, device, **paths)}
    if not (fault := known[device.type]):
        return placement, known
    reason = f"{device.type} failed SONAR's trial against the CPU: {fault}"
    return after_failure(device, setting, reason), known


@cache  # a gate opens the codec once for each draw
def _trial(engine: str, device: torch.device, **paths: Path) -> str | None:
    measures: dict[str, Measure] = {"scores": _scores}
    if engine == "native":  # sonar-space draws other random numbers on each type of device
        measures["samples"] = _samples
    tried, reference = open_engine(engine, paths, device), open_engine(engine, paths)
    return departure(tried, reference, measures, DEVICE_TOLERANCE)


def _scores(engine: Engine, vectors: Vectors) -> Vectors:
    """The log-probabilities (first row) and ranks (second row) of the trial tokens."""
    return np.concatenate(engine.score([TRIAL_TOKENS] * len(vectors), vectors)).T


def _samples(engine: Engine, vectors: Vectors) -> Vectors:
    """Each sample's log-probability, since rounding may swap two tokens that are as likely."""
    outputs = engine.decode(TRIAL_SENTENCES, vectors, ENGLISH, TRIAL_SAMPLING)["nucleus"]
    return np.array([output.log_probabilities[:1] for output in outputs])
