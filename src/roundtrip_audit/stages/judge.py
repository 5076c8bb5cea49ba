"""Stage: freeze the predictions, then label every pair."""

from collections.abc import Sequence
from pathlib import Path

from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import read_pairs_artifact, write_artifact
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.records import Pair
from roundtrip_audit.settings import JudgeSettings
from roundtrip_audit.shards import share_of


def run(config: Config) -> None:
    pairs = read_pairs_artifact(config.layout.pairs)
    write_labels(config, config.judge, pairs, config.layout.labels)


def run_shard(config: Config, shard: int) -> None:
    """Fill the verdict cache, from which `gather` then takes every label."""
    pairs = read_pairs_artifact(config.layout.pairs)
    _freeze_predictions(config, pairs)
    distinct = list({pair.key: pair for pair in pairs if not pair.exact}.values())
    if own := share_of(distinct, shard, config.shards):
        label_pairs(own, config.judge, config.cache_path, config.device)


gather = run


def write_labels(config: Config, judge: JudgeSettings, pairs: Sequence[Pair], path: Path) -> None:
    _freeze_predictions(config, pairs)
    verdicts, description = label_pairs(pairs, judge, config.cache_path, config.device)
    rows = (
        {"id": pair.id, "condition": pair.condition, "key": pair.key, **vars(verdict)}
        for pair, verdict in zip(pairs, verdicts, strict=True)
    )
    write_artifact(path, "labels", rows, judge=description)


def _freeze_predictions(config: Config, pairs: Sequence[Pair]) -> None:
    ledger = Ledger(config.layout.prediction_ledger)
    if config.hand_labels or any(pair.given_label for pair in pairs):
        ledger.record_labels(came_with_input=True)
    ledger.record(load_predictions(config.predictions))
    ledger.record_labels()
