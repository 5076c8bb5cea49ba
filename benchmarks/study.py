"""A whole SONAR study, from nothing to its report, beside a plain script and release c17fa28.

Every time is that of a whole command, in a new folder, on the CPU or on $DEVICE. The judges'
models are downloaded, and the weights hashed, before any clock starts.
"""

import compileall
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

import pandas as pd
import synthetic_sonar
from measuring import ROOT, apart, hardware, release_from_git, report

from roundtrip_audit.store.hashing import folder_digest

DEVICE = os.environ.get("DEVICE", "cpu")
COMMAND = Path(sys.executable).with_name("roundtrip-audit")
WITHOUT_SCORING = """
from functools import partial
from roundtrip_audit import cli
from roundtrip_audit.codecs import round_trip
round_trip.round_trip = partial(round_trip.round_trip, explain=False)
cli.main()
"""


class Study:
    """A user's folder. The studies of one parent folder share their record of passed checks."""

    def __init__(self, folder, texts, checkout=ROOT):
        self.folder, self.checkout = folder, checkout
        self.weights = synthetic_sonar.CHECKPOINT.resolve()
        compileall.compile_dir(checkout / "src", quiet=1)  # as installing does
        folder.mkdir()
        (folder / "texts.txt").write_text("\n".join(texts))
        settings = {"texts": "texts.txt", "device": DEVICE, "sonar": {"weights": str(self.weights)}}
        (folder / "config.yaml").write_text(json.dumps(settings))

    def timed(self, *command):
        places = {"PYTHONPATH": self.checkout / "src", "FAIRSEQ2_CACHE_DIR": self.folder.parent}
        start = time.perf_counter()
        subprocess.run(command, cwd=self.folder, env=os.environ | places, check=True)
        return time.perf_counter() - start

    def run(self, *targets):
        seconds = self.timed(COMMAND, "run", *targets, "--cores", str(hardware()["cores"]))
        stages, peak = Counter(), 0
        for file in sorted(self.folder.glob("out/logs/*.tsv"), key=os.path.getmtime):
            job = pd.read_csv(file, sep="\t", na_values="-").fillna(0).iloc[0]
            stages[file.stem.partition("-")[0]] += job.s
            peak = max(peak, job.max_rss * 2**20 / 1e9)
        return {"seconds": seconds, "stages": dict(stages), "peak_gb": peak}

    def plain_script(self):
        """Its seconds, and the share of its greedy texts that are this study's."""
        script = Path(__file__).with_name("plain_script.py").resolve()
        seconds = self.timed(sys.executable, script, self.weights, "texts.txt", "plain", DEVICE)
        theirs = json.loads((self.folder / "plain").read_text())["greedy"]
        ours = [row["reconstruction"] for row in self.pairs() if row["strategy"] == "greedy"]
        return {"seconds": seconds, "same_greedy_text": agreement(ours, theirs)}

    def pairs(self):
        return json.loads((self.folder / "out/pairs.json").read_text())["rows"]


def agreement(ours, theirs):
    return fmean(one == other for one, other in zip(ours, theirs, strict=True))


def whole_study(folder, texts):
    today = Study(folder / "today", texts)
    (folder / "pair.csv").write_text("original,reconstruction\nIt rained.,It snowed.\n")
    Study(folder / "downloads", texts).run("--config", f"pairs={folder}/pair.csv", "texts=null")
    release = Study(folder / "release", texts, release_from_git(folder / "source"))
    found = {
        "sentences": len(texts),
        "first_check": Study(folder / "first", texts).run("weights"),
        "repeated": today.run(),
        "release": release.run(),
        "plain_script": today.plain_script(),
    }
    return found | {
        "share_of_the_releases_time": found["repeated"]["seconds"] / found["release"]["seconds"],
        "as_the_release": {
            field: agreement(*([row[field] for row in side.pairs()] for side in (today, release)))
            for field in ("reconstruction", "cause", "parting_token", "parting_rank")
        },
    }


def round_trip_job(folder, texts):
    study = Study(folder / "job", texts)
    study.run("corpus")
    unscored = study.timed(sys.executable, "-c", WITHOUT_SCORING, "stage", "roundtrip")
    seconds, plain = study.timed(COMMAND, "stage", "roundtrip"), study.plain_script()
    return {
        "sentences": len(texts),
        "seconds": seconds,
        "share_for_scoring": 1 - unscored / seconds,
        "plain_script": plain,
        "speedup": plain["seconds"] / seconds,
    }


def main():
    texts = sorted(apart(synthetic_sonar.build), key=len)
    folder_digest(synthetic_sonar.CHECKPOINT)
    with TemporaryDirectory() as folder:
        study = whole_study(Path(folder), synthetic_sonar.few(texts))
        job = round_trip_job(Path(folder), texts)
    report("study", {"device": DEVICE, "study": study, "round_trip_job": job})


if __name__ == "__main__":
    main()
