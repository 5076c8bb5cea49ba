"""The two ways to run SONAR, and the trial that lets `engine: auto` take the faster."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch

from roundtrip_audit.codecs.protocol import Decoded
from roundtrip_audit.codecs.sonar.native.engine import NativeEngine
from roundtrip_audit.codecs.sonar.reference import ReferenceEngine, import_problem
from roundtrip_audit.codecs.sonar.scoring import Rating
from roundtrip_audit.config.decoding import DecodingSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.vectors import Vectors
from roundtrip_audit.models.devices import CPU, cause

TRIAL_SENTENCES = [
    "The harbour was closed.",
    "In 1987 Dr. Okafor did not sell her 42 paintings to the museum.",
    "Rain delayed the harvest, so the mill ran at half its usual pace.",
]
TRIAL_DECODING = DecodingSettings(
    strategies=["greedy"], seed=0, top_p=1, temperature=1, beam_size=1, max_tokens=24, noise=[]
)
TRIAL_TOLERANCE = 1e-3  # of a vector's length


class Engine(Protocol):
    def encode(self, texts: Sequence[str], language: str) -> Vectors: ...

    def decode(
        self, texts: Sequence[str], vectors: Vectors, language: str, decoding: DecodingSettings
    ) -> dict[str, list[Decoded]]: ...

    def score(self, sequences: Sequence[list[int]], vectors: Vectors) -> list[list[Rating]]:
        """Each token after a sequence's first, given those before it and the sequence's vector."""


def open_engine(
    name: str,
    paths: dict[str, Path],
    device: torch.device = CPU,
    dtype: torch.dtype = torch.float32,
    batch_size: int | None = None,
) -> Engine:
    return (NativeEngine if name == "native" else ReferenceEngine)(paths, device, dtype, batch_size)


def choose_engine(setting: str, paths: dict[str, Path], official: bool) -> tuple[str, str]:
    """The engine's name, and why it was taken."""
    if setting != "auto":
        return setting, "named in the settings"
    if problem := import_problem():
        if not official:
            raise AuditError(
                f"sonar-space can't be imported ({problem}), and these weights have no known "
                "answers, so the native engine can't prove itself. Set `sonar.engine: native`."
            )
        return "native", "sonar-space is not available, so it rests on the known-answer check"
    if fault := departure(open_engine("native", paths), open_engine("sonar-space", paths)):
        return "sonar-space", f"the native engine failed its trial: {fault}"
    return "native", f"it matched sonar-space on {len(TRIAL_SENTENCES)} sentences"


def departure(tried: Engine, reference: Engine, tolerance: float = TRIAL_TOLERANCE) -> str | None:
    """How `tried` fails or differs on a few sentences, if it does."""

    def texts(engine: Engine) -> list[str]:
        outputs = engine.decode(TRIAL_SENTENCES, vectors, ENGLISH, TRIAL_DECODING)
        return [output.text for output in outputs["greedy"]]

    vectors = reference.encode(TRIAL_SENTENCES, ENGLISH)
    expected = texts(reference)
    try:
        gap = np.linalg.norm(tried.encode(TRIAL_SENTENCES, ENGLISH) - vectors, axis=1)
        if not (gap <= tolerance * np.linalg.norm(vectors, axis=1)).all():
            return "its vectors differ"
        return None if texts(tried) == expected else "its greedy text differs"
    except Exception as error:  # drivers and back ends raise errors of many kinds
        return cause(error)
