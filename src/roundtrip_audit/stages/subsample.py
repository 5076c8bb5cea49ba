"""Stage: draw the pairs for the second rater."""

from roundtrip_audit.checking.subsample import draw_subsample
from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import read_pairs_artifact, write_artifact


def run(config: Config) -> None:
    pairs = read_pairs_artifact(config.layout.pairs)
    size = config.second_judge.sample if config.second_judge else 0
    rows = [
        {"id": pair.id, "condition": pair.condition, "key": pair.key}
        for pair in draw_subsample(pairs, size, config.corpus.bins, config.seed)
    ]
    write_artifact(config.layout.subsample, "subsample", rows)
