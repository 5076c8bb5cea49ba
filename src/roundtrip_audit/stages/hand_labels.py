"""Stage: match people's labels to this run's pairs."""

from roundtrip_audit.checking.hand_labels import read_hand_labels
from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import read_pairs_artifact, write_artifact


def run(config: Config) -> None:
    pairs = {pair.key: pair.texts for pair in read_pairs_artifact(config.layout.pairs)}
    labels, people = read_hand_labels(config.hand_labels, pairs)
    write_artifact(config.layout.calibration_hand, "calibration-hand", labels, people=people)
