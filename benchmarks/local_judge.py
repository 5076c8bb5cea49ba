"""How well the local judge agrees with a file's labels, and whether it follows an edited rubric.

    python benchmarks/local_judge.py agreement LABELLED_JSONL [--rows N] [--model NAME]
    python benchmarks/local_judge.py edits [--model NAME]

The file's rows are split in two by `group`. The prompt and the cut-off were chosen on one half,
and `agreement` reads the other. `edits` makes its own pairs, from the frames and words below.
"""

import argparse
import hashlib
import json
from itertools import product
from pathlib import Path

import numpy as np
from measuring import report
from sklearn import metrics

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.rubric import Rubric, load_rubric
from roundtrip_audit.records import FAITHFUL, Texts
from roundtrip_audit.store.verdicts import IN_MEMORY, VerdictCache, collect

RESAMPLES = 2000


def pairs_from(frames, changes):
    """Put each "old>new" of a comma-separated list into each frame."""
    swaps = [change.split(">") for change in changes.split(",")]
    return [
        Texts(frame.format(old), frame.format(new)) for frame, (old, new) in product(frames, swaps)
    ]


PLACES = pairs_from(
    [
        "The firm opened an office in {} last year.",
        "Heavy snow delayed flights from {}.",
        "Her parents moved to {} after the war.",
        "The next talks will take place in {}.",
    ],
    "Lisbon>Dublin,Canada>Sweden,Chicago>Seattle,Bavaria>Saxony,Peru>Chile,Glasgow>Cardiff,"
    "Seoul>Taipei,Turkey>Greece,Ohio>Oregon,Milan>Turin",
)
INTENSIFIERS = pairs_from(
    [
        "The first exam was {} for most of us.",
        "Visitors found the old town {} in winter.",
        "Her second job turned out to be {}.",
        "By all accounts the journey was {}.",
    ],
    "very dull>dull,really pleasant>pleasant,extremely tiring>tiring,very strange>strange,"
    "truly memorable>memorable,highly stressful>stressful,quite enjoyable>enjoyable,"
    "terribly confusing>confusing,really interesting>interesting,so depressing>depressing",
)
HARMLESS = pairs_from(
    ["The report says that {}.", "We were told that {}."],
    "the work will begin soon>the work will start soon,the task is hard>the task is difficult,"
    "the shop is shut>the shop is closed,prices rose quickly>prices rose rapidly,"
    "the child was ill>the child was sick,the hall is big>the hall is large,"
    "they need help>they require help,he chose a site>he selected a site,"
    "the answer is wrong>the answer is incorrect,she fixed the roof>she repaired the roof",
)
ERRORS = pairs_from(
    ["The report says that {}.", "We were told that {}."],
    "Ms Patel resigned>Ms Romero resigned,Nokia won the bid>Siemens won the bid,"
    "the barn holds wheat>the barn holds coal,a nurse was hurt>a pilot was hurt,"
    "nine boats sank>five boats sank,it closed in 2004>it closed in 2011,"
    "the loan was repaid>the loan was not repaid,the dog bit the boy>the boy bit the dog,"
    "cars and buses are banned>cars are banned,the judge left>the judge left in tears",
)
# For each edit: the label that gains a sentence and an example, and the pairs that it is about.
EDITS = {
    "a changed place is faithful": (
        FAITHFUL,
        "A changed place is faithful: one city, country or region may be replaced by another.",
        Texts("The fair was held in Madrid this year.", "The fair was held in Vienna this year."),
        PLACES,
    ),
    "a lost intensifier is dropped": (
        "dropped",
        "A lost intensifier, such as very or really, is dropped.",
        Texts("The room was very cold.", "The room was cold."),
        INTENSIFIERS,
    ),
}


def edited(label, sentence, example):
    """Give rubric v1 with one more sentence and one more example under a label."""
    content = load_rubric("v1").model_dump()
    content["categories"][label]["definition"] += f" {sentence}"
    content["categories"][label]["examples"] += (example._asdict(),)
    return Rubric.model_validate(content)


def verdicts_of(judge, pairs):
    found = collect(judge.judge, pairs, VerdictCache(IN_MEMORY, judge.identity()), 0)
    return [found[pair] for pair in pairs]


def edits(judge, settings):
    def flags(judge, pairs):
        return np.array([verdict.label != FAITHFUL for verdict in verdicts_of(judge, pairs)])

    def moves(before, after):
        counts = {"flagged_before": before, "flagged_after": after, "flipped": before != after}
        return {"pairs": len(before)} | {name: int(row.sum()) for name, row in counts.items()}

    others, results = HARMLESS + ERRORS, {}
    others_before = flags(judge, others)
    for name, (*edit, about) in EDITS.items():
        changed = open_judge(settings, edited(*edit), judge.device)
        changed.model = judge.model
        results[name] = {
            "about": moves(flags(judge, about), flags(changed, about)),
            "others": moves(others_before, flags(changed, others)),
        }
    return results


def held_out(file, count):
    def hashed(text):
        return int(hashlib.sha1(text.encode()).hexdigest(), 16)

    rows = map(json.loads, file.read_text().splitlines())
    kept = [row for row in rows if row["label"] and hashed(row["group"]) % 2]
    return sorted(kept, key=lambda row: hashed(row["id"]))[:count]


def agreement(judge, rows):
    verdicts = verdicts_of(judge, [Texts(row["original"], row["reconstruction"]) for row in rows])
    labels, given = np.array([r["label"] for r in rows]), np.array([v.label for v in verdicts])
    wrong, flagged = labels != FAITHFUL, given != FAITHFUL
    groups = np.array([row["group"] for row in rows])
    members, random = (
        [np.flatnonzero(groups == g) for g in np.unique(groups)],
        np.random.default_rng(0),
    )
    kappas = []
    for drawn in random.integers(len(members), size=(RESAMPLES, len(members))):
        sample = np.concatenate([members[group] for group in drawn])
        kappas.append(metrics.cohen_kappa_score(wrong[sample], flagged[sample]))
    return {
        "pairs": len(rows),
        "auroc": metrics.roc_auc_score(wrong, [verdict.score for verdict in verdicts]),
        "kappa": metrics.cohen_kappa_score(wrong, flagged),
        "kappa_interval": np.quantile(kappas, [0.025, 0.975]).tolist(),
        "fabrications": int(wrong.sum()),
        "found": int((wrong & flagged).sum()),
        "named_rightly": int((wrong & (labels == given)).sum()),
        "faithful_flagged": int((flagged & ~wrong).sum()),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["agreement", "edits"])
    parser.add_argument("file", type=Path, nargs="?")
    parser.add_argument("--rows", type=int, default=250)
    parser.add_argument("--model")
    arguments = parser.parse_args()
    if arguments.measure == "agreement" and not arguments.file:
        parser.error("agreement needs a file of labelled pairs")
    config = load_config([], {"judge": {"backend": "local", "model": arguments.model}})
    judge = open_judge(config.judge, load_rubric("v1"), config.device)
    if arguments.measure == "edits":
        results = edits(judge, config.judge)
    else:
        results = agreement(judge, held_out(arguments.file, arguments.rows))
    report(f"local-judge-{arguments.measure}", {"judge": judge.describe([]), **results})


if __name__ == "__main__":
    main()
