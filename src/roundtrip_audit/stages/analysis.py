"""Stage: compute every number that the report shows."""

from roundtrip_audit.analysis import Analysis
from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import read_artifact, write_artifact
from roundtrip_audit.labelled import read_labelled
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.predictions.scoring import score_predictions
from roundtrip_audit.stats.paired import compare_conditions


def run(config: Config) -> None:
    layout = config.layout
    meta = read_artifact(layout.meta, "meta")
    second = config.second_judge and read_artifact(layout.second_labels, "labels")
    hand = read_artifact(layout.calibration_hand, "calibration-hand")
    sample = read_artifact(layout.calibration_keys, "calibration-keys")
    table, judge = read_labelled(layout, config.corpus.bins)

    predictions = load_predictions(config.predictions)
    ledger = Ledger(layout.prediction_ledger)
    ledger.record_labels()
    ledger.record(predictions)

    analysis = Analysis(table, sample, hand, config.analysis, config.seed)
    del meta["format"], meta["version"]
    write_artifact(
        layout.results,
        "results",
        run=meta | {"seed": config.seed, "length_bins": config.corpus.bins},
        analysis=config.analysis.model_dump(),
        judge=judge,
        totals=analysis.totals(),
        conditions=analysis.conditions(meta["corpus"], judge["signals"]),
        comparisons=compare_conditions(table),
        second_judge=second and analysis.second_opinion(second),
        hand_labels=analysis.people(),
        predictions=score_predictions(predictions, table, ledger),
    )
