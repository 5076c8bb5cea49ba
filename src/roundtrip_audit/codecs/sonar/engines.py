"""SONAR's two engines, and their checks against each other, the CPU and Meta's known answers."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from roundtrip_audit.codecs.sonar.checkpoint import check_decoder
from roundtrip_audit.codecs.sonar.native.engine import NativeEngine
from roundtrip_audit.codecs.sonar.reference import ReferenceEngine, import_problem
from roundtrip_audit.codecs.sonar.tokenizer import EOS
from roundtrip_audit.config.codecs import DecodingSettings, SonarSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models.cache import model_cache
from roundtrip_audit.models.devices import (
    CPU,
    DEVICE_TOLERANCE,
    Placement,
    after_failure,
    fault_of,
    on_cpu,
    place,
)
from roundtrip_audit.readers.vectors import Vectors
from roundtrip_audit.records import Json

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
ENGINE_TOLERANCE = 1e-3  # of a vector's length
COSINE_TOLERANCE, LOGIT_TOLERANCE = 1e-3, 1e-2
FIRST_IDS = range(4)  # the special tokens, whose order differs between key layouts
BEAM_OF_FIVE = DecodingSettings(
    strategies=["beam"], seed=0, top_p=1, temperature=1, beam_size=5, max_tokens=32
)

Engine = NativeEngine | ReferenceEngine
Measure = Callable[[Engine, Vectors], Any]  # gives texts or rows of numbers from the trial vectors
Trials = dict[str, str | None]  # each type of device that was tried, and its fault if it had one

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KnownAnswers:
    english: list[str]
    french: list[str]
    cosines: list[list[float]]  # English rows by French columns
    translations: list[str]  # the English vectors decoded into French
    # The logits of FIRST_IDS given the first English vector, keyed by the preceding tokens.
    logits: dict[tuple[int, ...], list[float]] = field(default_factory=dict)


_FRENCH = ["Bonjour, mon nom est Paul", "Je travaille comme professeur."]
# From SONAR's tests/integration_tests/test_text_sonar.py.
OFFICIAL = KnownAnswers(
    english=["Hello, my name is Paul", "I'm working as a teacher"],
    french=_FRENCH,
    cosines=[[0.9367, 0.3658], [0.3787, 0.8596]],
    translations=_FRENCH,
    logits={(3,): [-1.4572, -2.7325, -1.0546, 0.7818], (3, 333): [2.4092, 6.9624, 3.6308, 9.4825]},
)


def open_engine(
    name: str,
    paths: dict[str, Path],
    device: torch.device = CPU,
    dtype: torch.dtype = torch.float32,
    batch_size: int | None = None,
) -> Engine:
    return (NativeEngine if name == "native" else ReferenceEngine)(paths, device, dtype, batch_size)


def run_checks(settings: SonarSettings, device: str, official: bool) -> Json:
    """Choose the engine, try it on the device, and hold Meta's weights to their known answers."""
    paths = settings.paths
    if settings.decoder:
        check_decoder(paths["decoder"], paths["encoder"])
    name, reason = choose_engine(settings.engine, paths, official and not settings.decoder)
    log.info("Taking the %s engine: %s", name, reason)
    _, trials = place_engine(name, paths, device, {})
    status, faults = "not run", []
    if official:
        with model_cache():
            faults = self_check(open_engine(name, paths), decoder=not settings.decoder)
        status = "failed" if faults else "passed"
        if settings.decoder and not faults:
            status += " by the encoder; the decoder has no known answers"
    if faults and not settings.ignore_failed_self_check:
        raise AuditError(
            f"SONAR failed its known-answer check: {'; '.join(faults)}. To carry on anyway, set "
            "`sonar.ignore_failed_self_check: true`; the report will say so."
        )
    return {
        "engine": {"name": name, "reason": reason},
        "device_trials": trials,
        "self_check": {"status": status, "faults": faults},
    }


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
    native, reference = open_engine("native", paths), open_engine("sonar-space", paths)
    if fault := first_difference(native, reference, {}, ENGINE_TOLERANCE):
        return "sonar-space", f"the native engine failed its trial: {fault}"
    return "native", f"it matched sonar-space on {len(TRIAL_SENTENCES)} sentences"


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
    return after_failure(reason, device, setting), known


@cache  # a gate opens the codec once for each draw
def _trial(engine: str, device: torch.device, **paths: Path) -> str | None:
    measures: dict[str, Measure] = {"its scores differ": _scores}
    if engine == "native":  # sonar-space draws other random numbers on each type of device
        measures["its samples differ"] = _samples
    tried, reference = open_engine(engine, paths, device), open_engine(engine, paths)
    return first_difference(tried, reference, measures, DEVICE_TOLERANCE)


def first_difference(
    tried: Engine, reference: Engine, measures: dict[str, Measure], tolerance: float
) -> str | None:
    """How `tried` fails, or differs from `reference` in vectors, `measures` or greedy text."""
    vectors = reference.encode(TRIAL_SENTENCES, ENGLISH)
    encode = partial(tried.encode, TRIAL_SENTENCES, ENGLISH)
    fault = fault_of(encode, vectors, "its vectors differ", tolerance)
    for mismatch, measure in (measures | {"its greedy text differs": _greedy_texts}).items():
        compute = partial(measure, tried, vectors)
        fault = fault or fault_of(compute, measure(reference, vectors), mismatch, tolerance)
    return fault


def _greedy_texts(engine: Engine, vectors: Vectors) -> list[str]:
    outputs = engine.decode(TRIAL_SENTENCES, vectors, ENGLISH, TRIAL_DECODING)["greedy"]
    return [output.text for output in outputs]


def _scores(engine: Engine, vectors: Vectors) -> Vectors:
    """The log-probabilities (first row) and ranks (second row) of the trial tokens."""
    return np.concatenate(engine.score([TRIAL_TOKENS] * len(vectors), vectors)).T


def _samples(engine: Engine, vectors: Vectors) -> Vectors:
    """Each sample's log-probability, since rounding may swap two tokens that are as likely."""
    outputs = engine.decode(TRIAL_SENTENCES, vectors, ENGLISH, TRIAL_SAMPLING)["nucleus"]
    return np.array([output.log_probabilities[:1] for output in outputs])


def self_check(engine: Engine, answers: KnownAnswers = OFFICIAL, decoder: bool = True) -> list[str]:
    """List the known answers that the engine misses. `decoder=False` checks only the encoder."""
    english = engine.encode(answers.english, "eng_Latn")
    french = engine.encode(answers.french, "fra_Latn")
    lengths = np.outer(np.linalg.norm(english, axis=1), np.linalg.norm(french, axis=1))
    cosines = (english @ french.T / lengths).astype(float)
    faults = []
    if not np.allclose(cosines, answers.cosines, rtol=0, atol=COSINE_TOLERANCE):
        faults.append(f"the cosines are {cosines.round(4).tolist()}, not {answers.cosines}")
    if not decoder:
        return faults
    decoded = engine.decode(answers.english, english, "fra_Latn", BEAM_OF_FIVE)["beam"]
    translations = [output.text for output in decoded]
    if translations != answers.translations:
        faults.append(f"the translations are {translations}, not {answers.translations}")
    for before, known in answers.logits.items():
        rated = engine.score([[*before, id] for id in FIRST_IDS], english[[0] * len(FIRST_IDS)])
        logits = np.array([ratings[-1][0] for ratings in rated])
        logits += np.mean(known - logits)  # a log-probability is a logit less a constant
        if not np.allclose(logits, known, rtol=0, atol=LOGIT_TOLERANCE):
            faults.append(
                f"the logits after {list(before)} are {logits.round(4).tolist()}, not {known}"
            )
    return faults
