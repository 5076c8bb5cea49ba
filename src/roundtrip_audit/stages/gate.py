"""Stage: one gate's score for each pair."""

import numpy as np

from roundtrip_audit.codecs.round_trip import add_noise
from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import read_artifact, read_pairs_artifact
from roundtrip_audit.gates import GATES, ROUND_TRIPS, VECTOR, with_own_job
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.scoring import write_scores
from roundtrip_audit.records import Pair


def parts(config: Config) -> list[str]:
    return with_own_job(config.gates)


def run_part(config: Config, name: str) -> None:
    pairs = read_pairs_artifact(config.layout.pairs)
    if GATES[name].track == VECTOR:  # such a gate can't see that a pair is exact
        cases = dict(enumerate(_with_vectors(config, pairs)))
    else:
        cases = {row: Case.of(pair) for row, pair in enumerate(pairs) if not pair.exact}
    write_scores(name, config, ROUND_TRIPS, cases, config.layout.scores(name))


def _with_vectors(config: Config, pairs: list[Pair]) -> list[Case]:
    ids = [row["id"] for row in read_artifact(config.layout.corpus, "corpus")["rows"]]
    clean = dict(zip(ids, np.load(config.layout.vectors)[:, None], strict=True))
    seed = config.decoding.seed
    return [
        Case.of(pair, add_noise(clean[pair.sentence], [pair.original], pair.noise or 0, seed)[0])
        for pair in pairs
    ]
