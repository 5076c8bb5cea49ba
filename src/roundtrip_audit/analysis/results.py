"""results.json and the saved recommendations, from a run's files."""

import pandas as pd

from roundtrip_audit.analysis.definitions import CONTENT, FACT, REWORDED, with_definitions
from roundtrip_audit.analysis.gate_comparison import GateComparison
from roundtrip_audit.analysis.groups import chosen_columns, documents, length_bins
from roundtrip_audit.analysis.labelled import labelled_digest, read_labelled
from roundtrip_audit.analysis.lost_words import WordAnalysis
from roundtrip_audit.analysis.people import People
from roundtrip_audit.analysis.raters import Raters
from roundtrip_audit.analysis.sections import Analysis
from roundtrip_audit.config.gates import BLEND, BLENDS, TRACKS, scored_separately
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.saved_study import GATE_SETTINGS
from roundtrip_audit.gates.scores import measured_gates, read_scored
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.predictions.scoring import Observed, score_predictions
from roundtrip_audit.records import Json
from roundtrip_audit.stats.rates import kinds_of_input
from roundtrip_audit.stats.shapes import ConditionResult, Results
from roundtrip_audit.stats.table import with_length_bins
from roundtrip_audit.store.artifacts import read_artifact, write_artifact


def write_results(config: Config) -> None:
    layout = config.layout
    meta = read_artifact(layout.meta, "meta")
    second = config.second_judge and read_artifact(layout.second_labels, "labels")
    table, judge = read_labelled(layout, [])
    bins, by = length_bins(table, config), chosen_columns(table, config)
    if not table.tokens.count():
        meta["codec"]["unit"] = "words"
    people = People(layout)
    table = people.joined(with_length_bins(table, bins))
    words = WordAnalysis(table, meta["language"], config.seed)
    table = with_definitions(table, words.changed()).assign(substituted=words.substituted())

    predictions = load_predictions(config.predictions)
    ledger = Ledger(layout.prediction_ledger)
    ledger.record_labels()
    ledger.record(predictions)

    gates = measured_gates(table) | {
        name: read_scored(name, layout.scores(name), table.index)
        for name in scored_separately(config.gates)
    }
    listed = {*config.gates, *scored_separately(config.gates)}
    comparison = GateComparison(gates, judge, BLEND in listed, config.analysis, config.seed, listed)
    analysis = Analysis(table, meta["corpus"], comparison, by, words.conditions, config)
    conditions = analysis.conditions()
    identities = {name: gate.identity for name, gate in gates.items()}
    for track in TRACKS:
        _save_recommendation(config, track, conditions, identities)
    raters, observed = Raters(table, people, config), Observed(table, conditions, config.seed)
    del meta["format"], meta["version"]
    meta["notices"] += people.sample["notices"] + people.hand["notices"]
    meta["strata_judges"] = people.strata_judges(table, judge)
    results: Results = {
        "computed_from": labelled_digest(layout),
        "run": meta | {"seed": config.seed, "length_bins": bins},
        "analysis": config.analysis.model_dump(),
        "judge": judge,
        "totals": analysis.totals(),
        "documents": documents(table),
        "gates": identities,
        "conditions": conditions,
        "telling_examples": analysis.telling_examples(),
        "comparisons": analysis.comparisons(),
        "hand_labels": raters.hand_labels(),
        "second_judge": raters.second_rater(second) if second else None,
        "file_labels": None if judge["backend"] == "given" else raters.file_labels(),
        "predictions": score_predictions(predictions, observed, ledger),
    }
    marks: Json = {
        "gates": comparison.rows,
        "raters": raters.labels,
        "compared": raters.compared,
        "input_kinds": _kinds(table),
        "words": words.marks,
        "definitions": {n: table.index[table[n]].tolist() for n in (REWORDED, CONTENT, FACT)},
        "substituted": _rows_by_value(table.substituted),
        "by_column": {name: _rows_by_value(values) for name, values in by.items()},
        "rulings": people.rulings,
        "notes": people.hand["notes"],
    }
    write_artifact(layout.marks, "marks", None, **marks)
    write_artifact(layout.results, "results", None, **results)


def _rows_by_value(values: pd.Series) -> dict[str, list[int]]:
    return {value: rows.index.tolist() for value, rows in values.groupby(values)}


def _kinds(table: pd.DataFrame) -> dict[str, list[int]]:
    """The rows of each kind of input, which the explorer can't tell from the pairs alone."""
    found: dict[str, list[int]] = {}
    for _, rows in table.groupby("condition", sort=False):
        for kind, chosen in kinds_of_input(rows).items():
            found.setdefault(kind, []).extend(rows.index[chosen].tolist())
    return found


def _save_recommendation(
    config: Config, track: str, conditions: dict[str, ConditionResult], identities: Json
) -> None:
    rows = []
    for name, result in conditions.items():
        blended = result["scores"].get(BLENDS[track])
        row = {"condition": name, "system": result["system"], **result["recommended"][track]}
        rows.append(row | {"whole_blend": blended.get("blend") if blended else None})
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
