"""Stage: freeze the predictions, then label every pair."""

from collections.abc import Sequence
from pathlib import Path

from roundtrip_audit.config import Config, JudgeSettings
from roundtrip_audit.files.artifacts import read_pairs_artifact, write_artifact
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.records import Pair


def run(config: Config) -> None:
    pairs = read_pairs_artifact(config.layout.pairs)
    write_labels(config, config.judge, pairs, config.layout.labels)


def write_labels(config: Config, judge: JudgeSettings, pairs: Sequence[Pair], path: Path) -> None:
    ledger = Ledger(config.layout.prediction_ledger)
    if config.hand_labels or any(pair.given_label for pair in pairs):
        ledger.record_labels(came_with_input=True)
    ledger.record(load_predictions(config.predictions))
    ledger.record_labels()
    verdicts, description = label_pairs(pairs, judge, config.cache_path, config.device)
    rows = (
        {"id": pair.id, "condition": pair.condition, "key": pair.key, **vars(verdict)}
        for pair, verdict in zip(pairs, verdicts, strict=True)
    )
    write_artifact(path, "labels", rows, judge=description)
