"""The stages that load no model, at ten times the usual size and beyond."""

import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import report

from roundtrip_audit.config.sonar_files import FILES
from roundtrip_audit.corpus.sources import paragraphs
from roundtrip_audit.corpus.splitting import split_sentences
from roundtrip_audit.records import FABRICATIONS
from support.small_sonar import train_tokenizer

BIN = Path(sys.executable).parent
LINES, PAIRS = 1_000_000, 100_000


def measure(folder, program, *arguments):
    """Wall time, and the peak memory of the largest process."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [BIN / program, *arguments],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{program} {' '.join(arguments)} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return {"seconds": time.perf_counter() - start, "peak_gb": usage.ru_maxrss * unit / 1e9}


def distinct_sentences(count):
    prose = [s for p in paragraphs("sotu") for s in split_sentences(p, "eng_Latn") if " " in s]
    return (prose[n % len(prose)].replace(" ", f" {n // len(prose)} ", 1) for n in range(count))


def corpus(folder):
    with (folder / "lines.txt").open("w") as file:
        file.writelines(f"{text}\n" for text in distinct_sentences(LINES))
    train_tokenizer(paragraphs("sotu"), folder / FILES["tokenizer"].name, 16_000)
    for role in ("encoder", "decoder"):  # the corpus stage only counts tokens
        (folder / FILES[role].name).touch()
    (folder / "config.yaml").write_text("{corpus: {sources: [lines.txt]}, sonar: {weights: .}}")
    return measure(folder, "roundtrip-audit", "stage", "corpus")


def labelled_pairs(folder):
    rng = random.Random(0)
    with (folder / "pairs.jsonl").open("w") as file:
        for text in distinct_sentences(PAIRS // 2):
            for strategy in ("greedy", "nucleus"):
                words, chance = text.split(), rng.random()
                if chance < 0.45:
                    words[rng.randrange(len(words))] = "something"
                row = {
                    "original": text,
                    "reconstruction": " ".join(words),
                    "strategy": strategy,
                    "tokens": len(words),
                    "cosine": 1 - 0.1 * rng.random() * (chance < 0.45),
                    "label": rng.choice(FABRICATIONS) if chance < 0.04 else "faithful",
                }
                print(json.dumps(row), file=file)
    (folder / "config.yaml").write_text("{pairs: pairs.jsonl, judge: {backend: given}}")
    return measure(folder, "roundtrip-audit", "run")


def nothing_to_do(folder):
    (folder / "empty").mkdir()
    (folder / "empty/Snakefile").write_text("rule all:\n    input: []\n")
    ours = min(measure(folder, "roundtrip-audit", "run")["seconds"] for _ in range(3))
    empty = min(measure(folder / "empty", "snakemake", "-c1")["seconds"] for _ in range(3))
    return {"seconds": ours, "empty_snakefile_seconds": empty}


def main():
    with TemporaryDirectory() as first, TemporaryDirectory() as second:
        results = {
            "corpus": {"lines": LINES, **corpus(Path(first))},
            "labelled_pairs": {"pairs": PAIRS, **labelled_pairs(Path(second))},
            "nothing_to_do": nothing_to_do(Path(second)),
            "help_seconds": measure(first, "roundtrip-audit", "--help")["seconds"],
        }
    report("scale", results)


if __name__ == "__main__":
    main()
