"""A changed setting reruns each job that it bears on, and repeats no other's costly work."""

import os
import shutil
from functools import reduce
from pathlib import Path

import numpy as np
import pytest
import yaml
from snakemake.api import SnakemakeApi
from snakemake.settings.types import ConfigSettings, DAGSettings, OutputSettings, ResourceSettings

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.sonar_files import FILES
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.scores import scores_entry
from roundtrip_audit.pipeline.old_work import WHOLE
from roundtrip_audit.probes.templates import SHIPPED
from roundtrip_audit.records import Sentence
from roundtrip_audit.stages import adapter_files, all_jobs, roundtrip, sources
from roundtrip_audit.stages.inputs import gate_of
from roundtrip_audit.store import hashing
from roundtrip_audit.store.artifacts import write_artifact
from support.project import ROOT, Project, write_jsonl

LLM = {"backend": "openai", "model": "m", "base_url": "http://127.0.0.1:1/v1"}
STUDIES = {
    "default": {"gates": ["consistency", "similarity", "entailment", "hhem", "verifier"]},
    "greedy": {"decoding": {"strategies": ["greedy"]}},
    "translation": {"codec": "translation"},
    "small": {"codec": "translation", "corpus": {"per_bin": 20}},
    "seq2seq": {"codec": "seq2seq"},
    "llm": {"judge": LLM, "gates": ["cot"]},
    "imported": {"pairs": "pairs.jsonl", "grounding": {"file": "pairs.jsonl"}},
    "labelled": {"verifier": {"labelled": ["pairs.jsonl"]}},
    "systems": {"systems": {"base": {}, "wide": {"decoding": {"strategies": ["beam"]}}}},
    "own": {"codec": f"{ROOT}/examples/my_codec.py:Codec"},
    "codex": {"judge": {"backend": "codex"}},
    "own-corpus": {"corpus": {"sources": ["pairs.jsonl"]}},
    "hand-labelled": {"hand_labels": ["pairs.jsonl"]},
}
ARTHURS = "fine-tuned", "merlin-arthur"
JUDGING = "judge second_judge planted"
TUNED = "arthur-fine-tuned arthur-merlin-arthur"
CERTIFIED = "certificate-untrained certificate-fine-tuned certificate-merlin-arthur"
NLI_GATES = "gate-consistency gate-entailment answer_gate-consistency"
NLI_GATES += " answer_gate-contradiction answer_gate-entailment"
READERS = "answers answer_gate-words answer_gate-reader answer_gate-verifier"
# Each setting: its study, a new value, and the first jobs to rerun. Those after them rerun too.
CHANGES = [
    ("out", "default", "elsewhere", ""),
    ("seed", "default", 1, "corpus questions"),
    ("device", "default", "cpu", "weights"),
    ("shards", "default", 9, ""),
    ("shards", "small", 9, ""),
    ("shards", "seq2seq", 2, ""),
    ("shards", "translation", 2, ""),
    ("language", "llm", "deu_Latn", f"corpus {TUNED} {CERTIFIED} {NLI_GATES} {READERS}"),
    ("pairs", "greedy", "pairs.jsonl", "roundtrip verifier"),
    (
        "pairs",
        "imported",
        {"original": "pairs.jsonl", "reconstruction": "pairs.jsonl"},
        "roundtrip",
    ),
    ("columns", "default", {"original": "target", "answer": "response"}, ""),
    ("columns", "imported", {"original": "target"}, "roundtrip"),
    ("columns", "imported", {"answer": "response"}, "questions"),
    ("columns", "labelled", {"original": "target"}, "verifier"),
    ("columns", "hand-labelled", {"original": "target"}, "hand_labels"),
    ("columns", "hand-labelled", {"hand_label": "verdict"}, "hand_labels"),
    ("columns", "imported", {"hand_label": "verdict", "text": "body"}, ""),
    ("columns", "default", {"text": "body"}, ""),
    ("columns", "own-corpus", {"text": "body"}, "corpus"),
    ("columns", "imported", {"document": "article"}, "roundtrip"),
    ("by", "default", ["source"], "analysis"),
    ("by", "imported", ["domain"], "analysis"),
    ("score_spoilt_input", "imported", True, ""),
    ("vectors", "default", {"file": "pairs.jsonl", "texts": "pairs.jsonl"}, "corpus"),
    ("codec", "default", "translation", "corpus"),
    ("texts", "default", "pairs.jsonl", "corpus"),
    ("transforms", "default", [{"quantise": 4}], "roundtrip"),
    ("systems", "systems", {"third": {"sonar": {"precision": "bf16"}}}, "roundtrip"),
    ("systems", "systems", {"wide": {"decoding": {"beam_size": 9}}}, "system-wide"),
    ("watch", "default", ["pairs.jsonl"], ""),
    ("watch", "own", ["pairs.jsonl"], "roundtrip"),
    ("corpus.sources", "default", ["sotu"], "corpus"),
    ("corpus.filter", "default", False, "corpus"),
    ("corpus.fold_punctuation", "default", True, "corpus"),
    ("corpus.bins", "default", [[1, 9]], "corpus"),
    ("corpus.per_bin", "default", 9, "corpus"),
    ("decoding.strategies", "default", ["greedy"], "roundtrip"),
    ("decoding.seed", "default", 1, "roundtrip"),
    ("decoding.seed", "greedy", 1, "mitigations"),
    ("decoding.top_p", "default", 0.5, "roundtrip"),
    ("decoding.top_p", "greedy", 0.5, "mitigations"),
    ("decoding.temperature", "default", 1, "roundtrip"),
    ("decoding.temperature", "greedy", 1, "mitigations"),
    ("decoding.beam_size", "default", 2, "mitigations"),
    ("decoding.max_tokens", "default", 99, "roundtrip"),
    ("sonar.weights", "default", "weights", "weights corpus"),
    ("sonar.weights", "translation", "weights", "weights"),
    ("sonar.decoder", "default", "finetuned", "weights roundtrip"),
    ("sonar.decoder", "default", "weights/sonar_text_decoder.pt", "weights roundtrip"),
    ("sonar.decoder", "translation", "finetuned", "weights"),
    ("sonar.download_url", "default", "http://127.0.0.1:1", ""),
    ("sonar.engine", "default", "native", "weights roundtrip"),
    ("sonar.precision", "default", "bf16", "roundtrip"),
    ("sonar.precision", "translation", "bf16", ""),
    ("sonar.batch_size", "default", 3, ""),
    ("sonar.ignore_failed_self_check", "default", True, "weights"),
    ("seq2seq.model", "seq2seq", "x", "corpus"),
    ("seq2seq.model", "default", "x", ""),
    ("seq2seq.batch_size", "seq2seq", 3, ""),
    ("translation.forward_model", "translation", "x", "corpus"),
    ("translation.forward_model", "default", "x", ""),
    ("translation.forward_prompt", "translation", "x", "roundtrip"),
    ("translation.backward_model", "translation", "x", "roundtrip"),
    ("translation.backward_prompt", "translation", "x", "roundtrip"),
    ("translation.encoder", "translation", "x", "roundtrip"),
    ("translation.batch_size", "translation", 3, "roundtrip"),
    ("judge.backend", "default", "codex", JUDGING),
    ("judge.rubric", "default", "v2", "judge planted"),
    ("judge.model", "default", "x", "judge planted"),
    ("judge.model", "llm", "x", f"{JUDGING} gate-cot"),
    ("judge.precision", "default", "bf16", JUDGING),
    ("judge.precision", "llm", "bf16", ""),
    ("judge.coefficients", "default", "pairs.jsonl", "judge planted"),
    ("judge.coefficients", "llm", "pairs.jsonl", ""),
    ("judge.rubric_reader", "default", "x", JUDGING),
    ("judge.base_url", "llm", "http://127.0.0.1:2", f"{JUDGING} gate-cot"),
    *(
        change
        for key, value, for_codex in [
            ("max_failed_share", 0.5, JUDGING),
            ("attempts", 9, JUDGING),
            ("reasoning_effort", "low", JUDGING),
            ("temperature", 1, ""),
            ("max_tokens", 9, ""),
            ("max_tokens_field", "max_tokens", ""),
            ("extra_body", {"top_k": 1}, ""),
        ]
        for change in [
            (f"judge.{key}", "llm", value, f"{JUDGING} gate-cot"),
            (f"judge.{key}", "codex", value, for_codex),
            (f"judge.{key}", "default", value, ""),
        ]
    ),
    ("judge.batch_size", "llm", 9, JUDGING),  # a model's answers shift with their neighbours
    ("judge.batch_size", "default", 9, ""),
    ("judge.api_key_env", "llm", "KEY", ""),
    ("judge.concurrency", "llm", 9, ""),
    ("judge.timeout", "llm", 9, ""),
    ("second_judge.rubric", "default", "v1", "second_judge"),
    ("second_judge.sample", "default", 9, "subsample"),
    ("verdict_cache", "default", "shared.sqlite", ""),
    ("hand_labels", "default", ["pairs.jsonl"], "hand_labels"),
    ("adjudication", "default", "pairs.jsonl", "hand_labels"),
    ("dropped_labellers", "default", ["boris"], "hand_labels"),
    ("hand_sample", "default", 9, "calibration"),
    ("gates", "greedy", ["words"], "analysis"),
    ("gates", "greedy", ["chrf"], ""),
    ("detectors.nli_model", "default", "x", NLI_GATES),
    ("detectors.similarity_model", "default", "x", "gate-similarity"),
    ("detectors.hhem_model", "default", "x", "gate-hhem"),
    ("detectors.reader_model", "default", "x", "answer_gate-reader"),
    (
        "detectors.precision",
        "default",
        "bf16",
        f"{NLI_GATES} gate-hhem gate-verifier answers answer_gate-reader answer_gate-verifier",
    ),
    ("detectors.samples", "default", 3, "gate-consistency answer_gate-consistency"),
    ("llm", "llm", {"model": "x"}, "gate-cot"),
    ("llm", "default", LLM, ""),
    ("verifier.base", "default", "x", "verifier answer_verifier"),
    ("verifier.preset", "default", "gpu", "verifier answer_verifier"),
    ("verifier.examples", "default", 99, "verifier"),
    ("verifier.labelled", "default", ["pairs.jsonl"], "verifier"),
    ("verifier.adapter", "default", "adapter", "gate-verifier answers answer_gate-verifier"),
    ("mitigations.candidates", "default", 9, "mitigations"),
    ("mitigations.most_withheld", "default", 0.1, "mitigations"),
    ("mitigations.least_confidence", "default", 0.1, "mitigations"),
    ("mitigations.gate", "default", "words", "mitigations"),
    ("mitigations.most_suspicion", "default", 0.5, "mitigations"),
    ("grounding.file", "default", "pairs.jsonl", "questions"),
    ("grounding.questions", "default", 99, "questions"),
    ("grounding.held_out", "default", 0.5, "questions"),
    ("grounding.model", "default", "x", f"answers answer_gate-consistency {TUNED} {CERTIFIED}"),
    ("grounding.answerer", "llm", "llm", "answers answer_gate-consistency"),
    ("grounding.least_confidence", "default", 0.1, "answers"),
    ("grounding.gate", "default", "words", "answers"),
    ("grounding.most_suspicion", "default", 0.1, "answers"),
    ("grounding.gates", "default", ["words"], "grounding"),
    ("grounding.triplets", "default", 99, "answer_verifier"),
    ("grounding.merlin_arthur.steps", "default", 9, TUNED),
    ("grounding.merlin_arthur.hidden_share", "default", 0.1, f"arthur-merlin-arthur {CERTIFIED}"),
    ("grounding.merlin_arthur.weights", "default", [1, 2, 3], "arthur-merlin-arthur"),
    ("analysis.cosine_bins", "default", [0.5], "analysis"),
    ("analysis.examples", "default", 1, "analysis"),
    ("analysis.resamples", "default", 999, f"analysis mitigations {CERTIFIED}"),
    ("analysis.miss_share", "default", 0.5, "analysis"),
    ("analysis.confidence", "default", 0.5, "analysis mitigations"),
    ("probes", "default", str(SHIPPED), "probes"),
    ("predictions", "default", None, "analysis"),
]


def leaves(settings):
    for key, value in settings.items():
        nested = isinstance(value, dict) and value
        yield from (f"{key}.{leaf}" for leaf in leaves(value)) if nested else [key]


def test_every_setting_is_listed():
    settings = yaml.safe_load((ROOT / "config.yaml").read_text())
    assert {name for name, *_ in CHANGES} == set(leaves(settings))


SENTENCES = [Sentence("s", "It is 5.", 4, "mine")]
ADAPTER = '{"format": "adapter", "version": 1, "purpose": "verifying", "base": "b"}'


def lay_out(study):
    """The user's files, and a stand-in for each output that an entry's place depends on."""
    row = {"original": "a", "target": "c", "reconstruction": "b", "label": "added"}
    write_jsonl(Path("pairs.jsonl"), [row])
    Project(Path.cwd(), **STUDIES[study], mitigations={"candidates": 3})
    out = load_config().layout
    weights = (Path("weights", own.name) for own in FILES.values())
    trained = out.verifier, out.grounding.verifier, *map(out.grounding.arthur, ARTHURS)
    adapters = (file for folder in (Path("adapter"), *trained) for file in adapter_files(folder))
    for file in (*weights, *adapters):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(ADAPTER if file.parent.name != "adapter" else ADAPTER.replace('"b"', '"c"'))
    write_artifact(out.corpus, "corpus", SENTENCES)
    write_artifact(out.pairs, "pairs", [])
    write_artifact(out.grounding.questions, "questions", [], file=None, notices=[])
    np.save(out.vectors, np.zeros(1))


def snakemakes_jobs(overrides, targets):
    """By job: what Snakemake compares from one run to the next, and the jobs before it."""
    with SnakemakeApi(OutputSettings(quiet={"all"})) as api:
        workflow = api.workflow(
            ResourceSettings(cores=1),
            ConfigSettings(config=overrides),
            snakefile=ROOT / "Snakefile",
        )
        workflow.dag(DAGSettings(targets=targets))
        workflow._workflow._prepare_dag(False, True, False, nolock=True)
        workflow._workflow._build_dag()
        dag = workflow._workflow.dag
        names = {job: Path(job.log[0]).stem for job in dag.jobs if job.log}
        return {
            name: (
                (sorted(job.input), list(map(repr, job.non_derived_params))),
                {names[each] for each in dag.dependencies[job]},
            )
            for job, name in names.items()
        }


def entry_of(config, job):
    """The place in the store of a job's costly work, if the jobs before it gave what they gave."""
    if job.function == "roundtrip.make_round_trips":
        return roundtrip.chunk_entry(config.each_system[job.part], SENTENCES, range(1))
    if job.stage in ("gate", "answer_gate"):
        return scores_entry(
            gate_of(config, job)[0], config, gate_of(config, job)[1], [Case("a", "b")]
        )
    if job.stage == "corpus":
        return sources.corpus_entry(next(iter(config.each_system.values())))
    return WHOLE[job.stage](config, *filter(None, [job.part])) if job.stage in WHOLE else None


def entries(overrides):
    config = load_config(overrides=overrides)
    return {job.name: entry.name for job in all_jobs(config) if (entry := entry_of(config, job))}


QUICK_OR_FULL = [
    pytest.param(*change, marks=[pytest.mark.full] * bool(n % 12))
    for n, change in enumerate(CHANGES)
]


@pytest.mark.parametrize(
    ("name", "study", "value", "first"), QUICK_OR_FULL, ids=lambda v: str(v)[:30]
)
def test_a_setting_reruns_what_it_can_change_and_repeats_nothing_else(name, study, value, first):
    lay_out(study)
    change = reduce(lambda inner, key: {key: inner}, reversed(name.split(".")), value)
    targets = ["report", "grounding", "weights"]
    if all(config.assumed_language == "eng_Latn" for config in map(load, ({}, change))):
        targets += ["planted", "verifier"]
    if not any(config.pairs or config.systems for config in map(load, ({}, change))):
        targets += ["mitigations"]
    targets += ["probes"] * (name == "probes")
    before, after = snakemakes_jobs({}, targets), snakemakes_jobs(change, targets)

    def follows(job, causes):
        return job in causes or any(follows(each, causes) for each in after[job][1])

    first = set(first.split()) & after.keys()
    due = {job for job in after if job not in before or before[job][0] != after[job][0]}
    assert {job for job in first if not follows(job, due)} == set()
    if name != "out":
        old, new = entries({}), entries(change)
        shared = old.keys() & new.keys() & before.keys() & after.keys()
        repeated = {job for job in shared if old[job] != new[job]}
        assert repeated >= first & shared
        assert {job for job in repeated if not follows(job, first)} == set()


def load(overrides):
    return load_config(overrides=overrides)


def test_one_changed_byte_of_a_large_local_model_is_seen(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(hashing, "WORTH_REMEMBERING", 1)
    lay_out("default")
    (weights := tmp_path / "model" / "model.safetensors").parent.mkdir()
    weights.write_bytes(bytes(1 << 24))
    settings = {"detectors": {"hhem_model": "model"}}
    before, times = entries(settings), weights.stat()
    with weights.open("r+b") as file:
        file.seek(1 << 19)
        file.write(b"x")
    os.utime(weights, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert {job for job, entry in entries(settings).items() if entry != before[job]} == {
        "gate-hhem"
    }


@pytest.mark.full
def test_an_edit_to_the_package_is_shown_and_costs_no_call(tmp_path, chat):
    write_jsonl(tmp_path / "pairs.jsonl", [{"original": "It is 5.", "output": "It is 6."}])
    project = Project(tmp_path, pairs="pairs.jsonl", judge=chat.settings())
    project.run()
    checkout, calls = tmp_path / "checkout", len(chat.requests)
    for name in ("src", "workflow", "profiles", "envs"):
        shutil.copytree(ROOT / name, checkout / name)
    for name in ("Snakefile", "config.yaml"):
        shutil.copy(ROOT / name, checkout)
    project.environment["PYTHONPATH"] = str(checkout / "src")
    with (checkout / "src/roundtrip_audit/stats/intervals.py").open("a") as file:
        file.write("ALPHA = 0.5\n")
    project.run()
    assert "100.0% [68.7, 100.0] (1 of 1)" in project.report  # Wilson: 1 / (1 + 0.6745 ** 2)
    assert (project.pending(), len(chat.requests)) == (set(), calls)


@pytest.mark.full
def test_a_run_keeps_its_settings_when_they_are_edited(tmp_path, chat):
    write_jsonl(tmp_path / "pairs.jsonl", [{"original": "It is 5.", "output": "It is 6."}])
    project = Project(tmp_path, pairs="pairs.jsonl", judge=chat.settings(), second_judge=None)
    chat.script = lambda *_: (tmp_path / "config.yaml").write_text("half: [saved") and None
    project.run("calibration")
    assert len(project.read("calibration_keys.json")["rows"]) == 1


def test_a_mistake_blocks_only_the_targets_that_it_concerns(tmp_path):
    project = Project(tmp_path, grounding={"file": "absent.csv", "gates": ["cot"]})
    assert "report" in project.pending()
    assert "Error: absent.csv does not exist" in project.run("questions", succeeds=False).stderr
    project = Project(tmp_path, hand_labels="absent.csv", corpus={"sources": "absent.txt"})
    assert "grounding" in project.pending("grounding")
