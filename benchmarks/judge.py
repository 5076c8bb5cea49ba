"""The default judge's pairs a second, beside those of release c17fa28's on the same pairs.

    python benchmarks/judge.py LABELLED_FILE [--rows N] [--release FOLDER]

Each judge runs in a new process on every core, with its own defaults and an empty cache. Loading
is the imports and the reading of the models. Run it once with few rows to download them.

The shipped judge scores the rows that it was fitted on too well. For its accuracy, take the
held-out figures of training/heads.py.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory


def judge_here(file, rows):
    """The work of a new process, which imports the package from one version's source."""
    start = time.perf_counter()
    readers = "readers" if find_spec("roundtrip_audit.readers") else "files"  # in the release
    names = "config.loading", f"{readers}.pairs", "models.nli", "judges.labelling"
    settings, tables, nli, labelling = (import_module(f"roundtrip_audit.{name}") for name in names)
    import_module("roundtrip_audit.judges.embedded.judge")
    config = settings.load_config()
    loading, load = [time.perf_counter() - start], nli.NliModel.__init__

    def timed_load(*arguments):
        start = time.perf_counter()
        load(*arguments)
        loading.append(time.perf_counter() - start)

    nli.NliModel.__init__ = timed_load
    pairs = [pair for pair in tables.read_pairs(file) if pair.given_label and not pair.exact]
    pairs = random.Random(0).sample(pairs, min(rows, len(pairs)))
    start = time.perf_counter()
    verdicts, _ = labelling.label_pairs(pairs, config.judge, Path("cache"), "cpu")
    return {
        "judging_seconds": time.perf_counter() - start - sum(loading[1:]),
        "loading_seconds": sum(loading),
        "truth": [pair.given_label != "faithful" for pair in pairs],
        "flagged": [verdict.label != "faithful" for verdict in verdicts],
        "scores": [verdict.score for verdict in verdicts],
    }


def measure(checkout, file, rows):
    from sklearn import metrics

    script = Path(__file__).resolve()
    command = [sys.executable, script, file.resolve(), f"--rows={rows}", "--here"]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
    with TemporaryDirectory() as folder:
        found = json.loads(subprocess.check_output(command, cwd=folder, env=environment))
    truth, flagged, scores = map(found.pop, ("truth", "flagged", "scores"))
    return found | {
        "pairs": len(truth),
        "pairs_a_second": len(truth) / found["judging_seconds"],
        "pairs_a_second_with_loading": len(truth) / sum(found.values()),
        "kappa": metrics.cohen_kappa_score(truth, flagged),
        "auroc": metrics.roc_auc_score(truth, scores),
        "faithful_flagged": 1 - metrics.recall_score(truth, flagged, pos_label=False),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--release", type=Path, help="a checkout; by default it is taken from git")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    file, rows = arguments.file, arguments.rows
    if arguments.here:
        return print(json.dumps(judge_here(str(file), rows)))
    from measuring import ROOT, release_from_git, report  # it imports today's package

    with TemporaryDirectory() as folder:
        release = measure(arguments.release or release_from_git(folder), file, rows)
    today = measure(ROOT, file, rows)
    speedups = {
        f"speedup{kind}": today[f"pairs_a_second{kind}"] / release[f"pairs_a_second{kind}"]
        for kind in ("", "_with_loading")
    }
    return report("judge", {"release": release, "today": today, **speedups})


if __name__ == "__main__":
    main()
