"""Gates against the labels of a question-answering file, or of a file of pairs.

python benchmarks/detectors.py FILE GATE... [--rows N] [--configfile FILE]

Nothing is fitted here. Accuracy is at each gate's fixed threshold, except for the length baseline,
which is given its best one.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np
from measuring import report
from sklearn.metrics import roc_auc_score

from roundtrip_audit.config.gates import ANSWERS, GATES, ROUND_TRIPS
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.gates import open_gate
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.readers.pairs import read_pairs
from roundtrip_audit.readers.questions import read_questions
from roundtrip_audit.readers.rows import MissingColumns
from roundtrip_audit.stats.intervals import simple_share


def labelled_cases(file):
    try:
        rows = [row for row in read_questions(file) if row.supported is not None]
    except MissingColumns:
        pairs = [pair for pair in read_pairs(file) if pair.given_label]
        return ROUND_TRIPS, [(Case.of(pair), pair.given_label != "faithful") for pair in pairs]
    return ANSWERS, [(Case.of_answer(row), not row.supported) for row in rows]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("gates", nargs="+")
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--configfile", type=Path, action="append", default=[])
    arguments = parser.parse_args()
    kind, rows = labelled_cases(arguments.file)
    cases, truth = zip(*random.Random(0).sample(rows, min(arguments.rows, len(rows))), strict=True)
    config, results = load_config(arguments.configfile), {}
    for name in arguments.gates:
        gate = open_gate(name, config, kind)
        start = time.perf_counter()
        scores = np.array([result.score for result in gate.score(cases)])
        seconds = (time.perf_counter() - start) / len(cases)
        thresholds = [GATES[name].threshold] if GATES[name].threshold else np.unique(scores)
        results[name] = {
            "auroc": roc_auc_score(truth, scores),
            "accuracy": simple_share(max(((scores > t) == truth for t in thresholds), key=sum)),
            "seconds_a_row": seconds,
            "identity": gate.identity,
        }
    report(f"detectors-{Path(arguments.file).stem}", {"cases": len(cases), "gates": results})


if __name__ == "__main__":
    main()
