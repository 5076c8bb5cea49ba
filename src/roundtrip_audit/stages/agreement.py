"""The stages that gather what the judge is checked against."""

import logging
from contextlib import suppress

from roundtrip_audit.checking.label_ledger import LabelLedger, judge_event, older_than
from roundtrip_audit.checking.sample import draw_sample, judge_record, shortfall
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.notices import collected_notices, quiet
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.records import FAITHFUL, UNSURE, Json, Pair, digest
from roundtrip_audit.store.artifacts import read_artifact, read_pairs_artifact, write_artifact
from roundtrip_audit.store.migrations import notes_by_pair

NO_JUDGE: Json = {"judge": None, "verdicts": {}}

log = logging.getLogger(__name__)


def sample_for_second_rater(config: Config) -> None:
    """Draw distinct non-exact pairs from each condition and length bin in proportion.

    The first judge's labels play no part, so the agreement is that of the whole run, and a
    change of rubric leaves the sample alone.
    """

    def place(pair: Pair) -> tuple[str, int, str]:
        length = sum(low <= (pair.tokens or 0) for low, _ in config.corpus.bins)
        return pair.condition, length, digest("subsample", config.seed, pair.key)

    pairs = read_pairs_artifact(config.layout.pairs)
    ordered = sorted({pair.key: pair for pair in pairs if not pair.exact}.values(), key=place)
    size = min(config.second_judge.sample if config.second_judge else 0, len(ordered))
    drawn = [ordered[(2 * step + 1) * len(ordered) // (2 * size)] for step in range(size)]
    rows = [{"id": pair.id, "condition": pair.condition, "key": pair.key} for pair in drawn]
    write_artifact(config.layout.subsample, "subsample", rows)


def sample_for_people(config: Config) -> None:
    """Draw the sample for hand labelling, or keep the one already drawn."""
    layout = config.layout
    pairs = read_pairs_artifact(layout.pairs)
    texts = {pair.key: pair.texts for pair in pairs if not pair.exact}
    labels = read_artifact(layout.labels, "labels")
    flagged = {r["key"]: r["label"] != FAITHFUL for r in labels["rows"] if r["key"] in texts}
    conditions: dict[str, set[str]] = {}
    for pair in pairs:
        conditions.setdefault(pair.condition, set()).update({pair.key} & texts.keys())
    size, judge = config.hand_sample, judge_record(labels["judge"])
    ledger, taught = layout.sample_ledger, labels["judge"].get("taught_on", ())
    sample = draw_sample(flagged, size, config.seed, ledger, conditions, judge, taught)
    for notice in (notices := shortfall(sample, conditions)):
        log.warning("%s", notice)
    rows = [
        {"key": key, **texts[key]._asdict(), "stratum": name, "inclusion_probability": chance}
        for key, (name, chance) in sample.members().items()
        if key in texts
    ]
    strata = {name: [k for k in keys if k in texts] for name, keys in sample.strata.items()}
    about = {"judges": sample.judges, "extended": sample.draws > 1, "notices": notices}
    write_artifact(layout.calibration_keys, "calibration-keys", rows, strata=strata, **about)


def gather_labels(config: Config) -> None:
    """Match people's labels to this run's pairs, and record under which judge they arrived."""
    write_artifact(config.layout.calibration_hand, "calibration-hand", **_record_labels(config))


def record_new_judge(config: Config) -> None:
    """Put the judge that has just run in the ledger, after any hand labels that it may be tuned on.

    If a label file can't be read, the `hand_labels` stage says why, and records both later.
    """
    LabelLedger(config.layout.label_ledger)  # a damaged one is no mistake in a label file
    with suppress(AuditError), quiet():
        _record_labels(config)


def _record_labels(config: Config) -> Json:
    """Record people's labels and then the judge, and give the fields of calibration_hand.json."""
    from roundtrip_audit.checking.hand_labels import ADJUDICATION, read_hand_labels, read_rulings

    layout, rubric = config.layout, load_rubric(config.judge.rubric)
    pairs = {pair.key: pair.texts for pair in read_pairs_artifact(layout.pairs)}
    files, final = _label_files(config)
    ledger = LabelLedger(layout.label_ledger)
    parents = ledger.parents_beside(rubric.parents)
    with collected_notices() as about_files:
        answered, people = read_hand_labels(files, pairs, parents, config.label_columns)
        rulings, remarks = read_rulings(final, pairs, parents, config.label_columns)
    rows = [row for row in answered if row["label"]]
    ruled = ({"person": ADJUDICATION, "key": k, "label": v} for k, v in rulings.items())
    answers: dict[str, Json] = {}
    for row in (*rows, *ruled):
        answers.setdefault(row["person"], {})[row["key"]] = {"definitions": None} | row

    ledger.record_answers(answers, rubric.definitions)
    judge = NO_JUDGE  # the stage can be run by itself, before any judging
    if layout.labels.exists():
        ledger.record_judge(judge := judge_event(read_artifact(layout.labels, "labels")))
    ledger.record_rubric(rubric.digest, rubric.definitions)
    notices = list(ledger.warnings(answers, rubric.definitions, pairs, config.dropped_labellers))
    for notice in notices:
        log.warning("%s", notice)
    return {
        "rows": [row for row in rows if row["label"] != UNSURE],
        "people": people,
        "rulings": rulings,
        "notes": notes_by_pair([*answered, *remarks]),
        "notices": [*about_files, *notices],
        "older_than_judge": sorted(older_than(judge, ledger.events)),
        "is_first_judge": ledger.is_first(judge),
        "before_first_judge": ledger.began_with_labels(),
    }


def _label_files(config: Config) -> tuple[list[str], list[str]]:
    """List people's label files, and apart from them the adjudication's files."""
    final = [file.resolve() for name in config.adjudication if name for file in locate(name)]
    found = (file for source in config.hand_labels for file in locate(source))
    return [str(file) for file in found if file.resolve() not in final], list(map(str, final))
