"""Known answers for Meta's weights, from SONAR's tests/integration_tests/test_text_sonar.py."""

from dataclasses import dataclass, field

import numpy as np

from roundtrip_audit.codecs.sonar.engines import Engine
from roundtrip_audit.config.decoding import DecodingSettings

TOLERANCE, LOGIT_TOLERANCE = 1e-3, 1e-2
FIRST_IDS = range(4)  # the special tokens, whose order differs between key layouts
BEAM_OF_FIVE = DecodingSettings(
    strategies=["beam"], seed=0, top_p=1, temperature=1, beam_size=5, max_tokens=32
)


@dataclass(frozen=True)
class KnownAnswers:
    english: list[str]
    french: list[str]
    cosines: list[list[float]]  # English rows by French columns
    translations: list[str]  # the English vectors decoded into French
    # The logits of FIRST_IDS given the first English vector, keyed by the preceding tokens.
    logits: dict[tuple[int, ...], list[float]] = field(default_factory=dict)


_FRENCH = ["Bonjour, mon nom est Paul", "Je travaille comme professeur."]
OFFICIAL = KnownAnswers(
    english=["Hello, my name is Paul", "I'm working as a teacher"],
    french=_FRENCH,
    cosines=[[0.9367, 0.3658], [0.3787, 0.8596]],
    translations=_FRENCH,
    logits={(3,): [-1.4572, -2.7325, -1.0546, 0.7818], (3, 333): [2.4092, 6.9624, 3.6308, 9.4825]},
)


def self_check(engine: Engine, answers: KnownAnswers = OFFICIAL, decoder: bool = True) -> list[str]:
    """List the known answers that the engine misses. `decoder=False` checks only the encoder."""
    english = engine.encode(answers.english, "eng_Latn")
    french = engine.encode(answers.french, "fra_Latn")
    lengths = np.outer(np.linalg.norm(english, axis=1), np.linalg.norm(french, axis=1))
    cosines = (english @ french.T / lengths).astype(float)
    faults = []
    if not np.allclose(cosines, answers.cosines, rtol=0, atol=TOLERANCE):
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
