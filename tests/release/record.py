"""Records what a release wrote, for the tests in this folder.

With a checkout of release NAME in CHECKOUT:

    PYTHONPATH=CHECKOUT/src:CHECKOUT/tests python tests/release/record.py NAME

The scripted rule of `support.servers` stands in for the paid judge and for the people who label.
"""

import csv
import os
import shutil
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
import yaml

from support import servers, small_sonar
from support.project import Project, write_jsonl

HERE = Path(__file__).parent.absolute()
# The address is part of the verdict cache's key, so it is fixed, and the server acts as its proxy.
LLM = {"backend": "openai", "model": "scripted", "base_url": "http://127.0.0.1:47311/v1"}
COMMON = {
    "sonar": {"weights": "weights"},
    "judge": LLM,
    "hand_sample": 40,
    "analysis": {"resamples": 200, "miss_share": 0.3},
}
CORPUS = {"sources": ["corpus.txt"], "bins": [[4, 8], [9, 20]]}


def train_sonar():
    (folder := Path("weights")).mkdir()
    texts = small_sonar.sentences(300)
    small_sonar.train_tokenizer(texts, folder / "sentencepiece.source.256000.model", 220)
    tokenizer = small_sonar.load_tokenizer(folder)
    torch.manual_seed(0)
    models = small_sonar.build_models(tokenizer.vocab_info.size, 64, 64, 1, 1)
    for step, loss in enumerate(small_sonar.training_steps(*models, tokenizer, texts, 3e-3)):
        if loss < 0.2 or step > 600:
            break
    for role, model in zip(("encoder", "decoder"), models, strict=True):
        torch.save({"model": model.state_dict()}, folder / f"sonar_text_{role}.pt")
    Path("corpus.txt").write_text("\n".join(texts))


def fill_in(sheet, filled, overruled_every):
    """Label a sheet by the scripted rule, but for some rows, which are called `added`."""
    with Path(sheet).open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for number, row in enumerate(rows):
        row["label"] = servers.verdict_on(row)["label"] if number % overruled_every else "added"
    with Path(filled).open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def label_by_hand(project, overruled_every):
    for sheet, every in overruled_every.items():
        project.command("label", sheet)
        fill_in(sheet, sheet, every)
    project.configure(hand_labels=list(overruled_every))
    project.run()


def sonar_study():
    train_sonar()
    project = Project(
        Path.cwd(),
        **COMMON,
        corpus=CORPUS | {"per_bin": 50},
        decoding={"max_tokens": 30},
        second_judge={"sample": 12},
        gates=["words"],
    )
    project.run()
    label_by_hand(project, {"labels.csv": 7})


def borrow_weights_and_parts():
    """The weights are the first study's, and later archives leave them out."""
    unpack("5fa946b", lambda name: name.startswith(("./weights", "./corpus.txt")))
    shutil.copytree(HERE / "parts", "parts", ignore=shutil.ignore_patterns("__pycache__"))
    Path("parts/scales.txt").write_text("".join(f"{1 + n % 4}\n" for n in range(80)))


def study_of_systems():
    borrow_weights_and_parts()
    project = Project(
        Path.cwd(),
        **COMMON,
        corpus=CORPUS | {"per_bin": 30},
        decoding={"max_tokens": 30, "strategies": ["greedy"]},
        systems={"base": {}, "mine": {"codec": "parts/byte_codec.py:Codec"}},
        second_judge={"backend": "parts/raters.py:by_length", "sample": 12},
        gates=["words", "parts/raters.py:lost_words"],
    )
    project.run()
    label_by_hand(project, {"first.csv": 7, "second.csv": 5})
    fill_in("out/tables/disputed.csv", "rulings.csv", overruled_every=3)
    project.configure(adjudication="rulings.csv")
    project.run()
    shutil.rmtree("weights")


def study_with_a_transform():
    borrow_weights_and_parts()
    result = {"name": "rate", "condition": "base/greedy"}
    guess = {"id": "few", "statement": "Most outputs are faithful.", "probability": 0.7}
    predictions = {"predictions": [guess | {"result": result, "below": 0.5}]}
    Path("predictions.yaml").write_text(yaml.safe_dump(predictions))
    project = Project(
        Path.cwd(),
        **COMMON,
        corpus=CORPUS | {"per_bin": 20},
        decoding={"max_tokens": 30},
        systems={
            "base": {"transforms": [{"noise": 0.3}]},
            "mine": {"codec": "parts/byte_codec.py:Codec", "decoding": {"strategies": ["greedy"]}},
        },
        second_judge={"sample": 12},  # the LLM at first, which pays under both default rubrics
        predictions="predictions.yaml",
        gates=["words", "parts/raters.py:lost_words"],
    )
    project.run()
    project.configure(second_judge={"backend": "parts/raters.py:by_length"})
    label_by_hand(project, {"labels.csv": 7})
    shutil.rmtree("weights")


STUDIES = {"5fa946b": sonar_study, "c17fa28": study_of_systems, "670af95": study_with_a_transform}


def unpack(release, is_wanted=bool):
    with tarfile.open(HERE / release / "study.tar.gz") as archive:
        archive.extractall(members=[m for m in archive if is_wanted(m.name)], filter="data")


def without_traces(member):
    """Leave out the owner, and the folders that hold this machine's paths."""
    member.uname = member.gname = ""
    skipped = {".snakemake", "logs", "__pycache__", "calls.log"}
    return None if skipped & set(Path(member.name).parts) else member


def record_study(release):
    with servers.serve(servers.ChatServer()) as url:
        os.environ.update(http_proxy=url, no_proxy="")
        STUDIES[release]()
    write_jsonl(Path("pairs.jsonl"), [{"original": "a", "output": "b", "label": "added"}])
    with tarfile.open(HERE / release / "study.tar.gz", "w:gz") as archive:  # it keeps files' times
        archive.add(".", filter=without_traces)


if __name__ == "__main__":
    (HERE / sys.argv[1]).mkdir(exist_ok=True)
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        record_study(sys.argv[1])
