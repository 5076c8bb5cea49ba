"""Stage: the judge's recall on known errors, planted in the run's own sentences."""

from roundtrip_audit.checking.planting import plant
from roundtrip_audit.config import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import read_pairs_artifact, write_artifact, write_text
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.languages import ENGLISH
from roundtrip_audit.pairs import make_pair
from roundtrip_audit.report.markdown import render
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.taxonomy import FAITHFUL, LABELS

PER_LABEL = 40


def run(config: Config) -> None:
    if config.judge.backend == "given" or config.language != ENGLISH:
        raise AuditError("Planting errors needs English sentences, and a judge other than `given`")
    layout = config.layout
    sentences = [pair.original for pair in read_pairs_artifact(layout.pairs)]
    planted = plant(sentences, PER_LABEL, config.seed)
    pairs = [
        make_pair(texts, id=texts.key, sentence=texts.key, condition=label, strategy=label)
        for texts, label in planted
    ]
    verdicts, judge = label_pairs(pairs, config.judge, config.cache_path, config.device)
    rows = [
        {"planted": label, **texts._asdict(), **vars(verdict)}
        for (texts, label), verdict in zip(planted, verdicts, strict=True)
    ]
    recall = {}
    for label in LABELS:
        given = [row["label"] for row in rows if row["planted"] == label]
        judged = [answer for answer in given if answer]
        recall[label] = {
            "flagged": share([answer != FAITHFUL for answer in judged], "no sentence allows it"),
            "named": share([answer == label for answer in judged], "no sentence allows it"),
            "failed": len(given) - len(judged),
        }
    write_artifact(layout.planted, "planted", rows, judge=judge, recall=recall)
    write_text(layout.planted_markdown, render("planted.md", judge=judge, recall=recall, rows=rows))
