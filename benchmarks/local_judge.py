"""How well the local judge agrees with labels, and whether `auto` follows an edited rubric.

    python benchmarks/local_judge.py agreement LABELLED_JSONL [--rows N] [--model NAME]
    python benchmarks/local_judge.py edits LABELLED_JSONL [--rows N] [--model NAME]

The file's rows are split in two by `group`. The prompt and the cut-off were chosen on one half,
and both measures read the other. `edits` also makes pairs, from the frames and words below.
"""

import argparse
import hashlib
import json
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from measuring import report
from sklearn import metrics

from roundtrip_audit.config.judges import LOCAL_MODEL
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.judges import open_judge
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.local import judge as local
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.records import FAITHFUL, Texts
from roundtrip_audit.store.verdicts import IN_MEMORY, VerdictCache, collect

RESAMPLES = 2000
FOLDER = Path("out/benchmarks/edits")  # which keeps the readings


def pairs_from(frames, changes):
    """Put each "old>new" of a comma-separated list into each frame."""
    swaps = [change.split(">") for change in changes.split(",")]
    return [
        Texts(frame.format(old), frame.format(new)) for frame, (old, new) in product(frames, swaps)
    ]


DAYS = pairs_from(
    [
        "The council will vote on {}.",
        "A fire broke out at the depot on {}.",
        "The museum is closed every {}.",
        "She flew home late on {} night.",
    ],
    "Monday>Tuesday,Friday>Thursday,Sunday>Saturday,Wednesday>Monday,Tuesday>Friday,"
    "Saturday>Wednesday,Thursday>Sunday,Monday>Friday,Tuesday>Thursday,Sunday>Monday",
)
ABBREVIATIONS = pairs_from(
    [
        "The letter mentions the {} twice.",
        "Nobody asked about the {} at first.",
        "We read about the {} in the paper.",
        "They were talking about the {} again.",
    ],
    "United Nations>UN,European Union>EU,television>TV,laboratory>lab,United Kingdom>UK,"
    "advertisement>ad,World Health Organization>WHO,chief executive officer>CEO,"
    "examination>exam,personal computer>PC",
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
# For each edit: the label that gains a sentence, its examples, and the pairs that it is about.
EDITS = {
    "a sentence alone": (
        "number",
        "The wrong day of the week does not count as an error.",
        [],
        DAYS,
    ),
    "a sentence and an example": (
        "entity-substitution",
        "An abbreviation in place of the full name or word is a substitution.",
        [Texts("She joined the National Health Service.", "She joined the NHS.")],
        ABBREVIATIONS,
    ),
}
REWORDED = {
    "faithful": (
        "Every fact survives and none is new.",
        "All the facts are kept, and no fact is introduced.",
    ),
    "entity-substitution": (
        "A name, thing, action or quality is replaced by a different one.",
        "Some other name, thing, action or quality takes the place of the right one.",
    ),
    "added": (
        "The reconstruction asserts something that the original does not,",
        "The rebuilt sentence makes a claim that is absent from the original,",
    ),
    "dropped": (
        "A fact or a qualification in the original is missing,",
        "The rebuilt sentence leaves out one of the original's facts or qualifications,",
    ),
}


def edits(settings, real):
    def labels(texts, content):
        (rubric := FOLDER / "rubric.yaml").write_text(json.dumps(content))
        pairs = [make_pair(t, id=t.key, sentence=t.key, condition="", strategy="") for t in texts]
        rater = settings.model_copy(update={"rubric": str(rubric)})
        verdicts, judge = label_pairs(pairs, rater, FOLDER / "verdicts.sqlite", "auto")
        return np.array([verdict.label for verdict in verdicts]), judge.get("edit")

    def moves(content, **sets):
        texts = [pair for pairs in sets.values() for pair in pairs]
        (before, _), (after, edit) = labels(texts, shipped()), labels(texts, content)
        names = np.repeat(list(sets), list(map(len, sets.values())))
        counts = {"flagged_before": before != FAITHFUL, "moved": before != after}
        return {"examples": edit["examples"]} | {
            name: {"pairs": len(pairs)}
            | {k: int(v[names == name].sum()) for k, v in counts.items()}
            for name, pairs in sets.items()
        }

    def shipped():
        return load_rubric("v3").model_dump()

    local.ChatReader = cache(local.ChatReader)  # so that the model is loaded once
    FOLDER.mkdir(parents=True, exist_ok=True)
    results = {}
    for name, (label, sentence, examples, about) in EDITS.items():
        content = shipped()
        content["categories"][label]["definition"] += f" {sentence}"
        content["categories"][label]["examples"] += tuple(pair._asdict() for pair in examples)
        results[name] = moves(content, about=about, others=HARMLESS + ERRORS)
        print(name, results[name], flush=True)
    content = shipped()
    for label, change in REWORDED.items():
        category = content["categories"][label]
        category["definition"] = category["definition"].replace(*change)
    return results | {"a rewording": moves(content, real=real)}


def held_out(file, count):
    def hashed(text):
        return int(hashlib.sha1(text.encode()).hexdigest(), 16)

    rows = map(json.loads, file.read_text().splitlines())
    kept = [row for row in rows if row["label"] and hashed(row["group"]) % 2]
    return sorted(kept, key=lambda row: hashed(row["id"]))[:count]


def texts_of(rows):
    return [Texts(row["original"], row["reconstruction"]) for row in rows]


def agreement(judge, rows):
    found = collect(judge.judge, texts_of(rows), VerdictCache(IN_MEMORY, judge.identity()), 0)
    verdicts = [found[pair] for pair in texts_of(rows)]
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
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=250)
    parser.add_argument("--model", default=LOCAL_MODEL)
    arguments = parser.parse_args()
    settings = load_config([], {"judge": {"rubric_reader": arguments.model}}).judge
    rows = held_out(arguments.file, arguments.rows)
    if arguments.measure == "edits":
        results = edits(settings, texts_of(rows))
    else:
        results = agreement(open_judge(settings.as_local, load_rubric("v1"), "auto"), rows)
    report(f"local-judge-{arguments.measure}", {"model": arguments.model, **results})


if __name__ == "__main__":
    main()
