"""results.json and the saved recommendations, from a run's files."""

from roundtrip_audit.analysis.corrected import forecast
from roundtrip_audit.analysis.gate_comparison import GateComparison
from roundtrip_audit.analysis.labelled import read_labelled
from roundtrip_audit.analysis.marks import marks
from roundtrip_audit.analysis.people import People
from roundtrip_audit.analysis.sections import Analysis
from roundtrip_audit.config.gates import BLEND, BLENDS, TRACKS, with_own_job
from roundtrip_audit.config.settings import Config
from roundtrip_audit.files.artifacts import read_artifact, write_artifact
from roundtrip_audit.gates.applying import GATE_SETTINGS
from roundtrip_audit.gates.scores import measured_gates, read_scored
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.predictions.scoring import score_predictions
from roundtrip_audit.records import Json


def write_results(config: Config) -> None:
    layout = config.layout
    meta = read_artifact(layout.meta, "meta")
    second = config.second_judge and read_artifact(layout.second_labels, "labels")
    table, judge = read_labelled(layout, config.corpus.bins)
    people = People(layout)
    table, given = people.joined(table), judge["backend"] == "given"

    predictions = load_predictions(config.predictions)
    ledger = Ledger(layout.prediction_ledger)
    ledger.record_labels()
    ledger.record(predictions)

    analysis = Analysis(table, config.analysis, config.seed)
    gates = measured_gates(table) | {
        name: read_scored(name, layout.scores(name), table.index)
        for name in with_own_job(config.gates)
    }
    blended = BLEND in config.gates
    comparison = GateComparison(gates, judge, blended, config.analysis, config.seed)
    conditions = analysis.conditions(meta["corpus"], comparison)
    identities = {name: gate.identity for name, gate in gates.items()}
    for track in TRACKS:
        _save_recommendation(config, track, conditions, identities)
    behind = marks(table, people, second or None, given)
    write_artifact(layout.marks, "marks", gates=comparison.rows, **behind)
    del meta["format"], meta["version"]
    write_artifact(
        layout.results,
        "results",
        run=meta | {"seed": config.seed, "length_bins": config.corpus.bins},
        analysis=config.analysis.model_dump(),
        judge=judge,
        totals=analysis.totals(),
        gates=identities,
        conditions=conditions,
        telling_examples=analysis.telling_examples(),
        comparisons=analysis.comparisons(),
        second_judge=second and analysis.second_opinion(second),
        file_labels=None if given else analysis.against_file_labels(),
        hand_labels=people.section(table, config.analysis.resamples, config.seed)
        | {"forecast": forecast(table, config.seed)},
        predictions=score_predictions(predictions, table, ledger, config.seed),
    )


def _save_recommendation(config: Config, track: str, conditions: Json, identities: Json) -> None:
    rows = (
        {"condition": name, "system": own["system"], **own["recommended"][track]}
        | {"whole_blend": own["scores"].get(BLENDS[track], {}).get("blend")}
        for name, own in conditions.items()
    )
    write_artifact(
        config.layout.recommended(track),
        "recommendation",
        rows,
        track=track,
        miss_share=config.analysis.miss_share,
        confidence=config.analysis.confidence,
        identities=identities,
        settings=config.model_dump(mode="json", include=GATE_SETTINGS),
    )
