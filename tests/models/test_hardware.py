import os
import re
import subprocess
import sys
from dataclasses import replace
from itertools import accumulate

import pytest
import yaml

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.pipeline.runner import run_job
from support.project import ROOT, Project


@pytest.mark.parametrize(
    ("visible", "threads", "gpu", "shards"),
    [("", 8, 0, ["0123"]), ("0", 8, 1, ["0123"]), ("2,5", 4, 1, ["02", "13"])],
)
def test_one_model_is_loaded_for_each_gpu(tmp_path, visible, threads, gpu, shards):
    project = Project(tmp_path)
    project.environment["CUDA_VISIBLE_DEVICES"] = visible
    plan = project.command("run", "roundtrip", "--dry-run", "-p", "--cores", "8").stdout
    jobs = re.findall(r"(?s)rule roundtrip_shard:.*?threads: (\d+).*?gpu=(\d)", plan)
    assert jobs == [(str(threads), str(gpu))] * len(shards)
    commands = re.findall(r"stage roundtrip (--shard.*)--configfile", plan)
    assert sorted(re.sub(r"\D", "", command) for command in commands) == shards


def test_a_users_codec_gets_a_process_for_each_shard(tmp_path):
    project = Project(tmp_path, codec=f"{ROOT}/tests/support/mill_codec.py:Codec")
    assert project.run("roundtrip", "--dry-run").stdout.count("rule roundtrip_shard:") == 4


def asked(project, *arguments):
    """Each rule's threads and GPUs in a dry run."""
    plan = project.command("run", *arguments, "--dry-run").stdout
    found = {}
    for name, body in re.findall(r"(?m)^(?:local)?rule (\w+):\n((?: .*\n)*)", plan):
        threads, gpus = re.search(r"threads: (\d+)", body), re.search(r"gpu=(\d)", body)
        found[name] = int(threads[1]) if threads else 1, int(gpus[1]) if gpus else 0
    return found


@pytest.mark.parametrize("cores", [["--cores", "8"], ["--cores", "8", "--jobs", "8"]])
def test_three_gpus_never_run_four_jobs(tmp_path, cores):
    (tmp_path / "Snakefile").write_text("""
from roundtrip_audit.pipeline.wiring import model_job_share
THREADS, GPUS = model_job_share("auto", workflow)
rule all:
    input: expand("{n}.done", n=range(4))
rule job:
    output: touch("{n}.done")
    threads: THREADS
    resources: gpu=GPUS
    shell: "echo 1 >> events; sleep 1; echo -1 >> events"
""")
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "0,1,2"}
    subprocess.run([sys.executable, "-m", "snakemake", *cores], env=environment, check=True)
    assert max(accumulate(map(int, (tmp_path / "events").read_text().split()))) == 3


def test_a_cluster_gets_no_idle_gpu_and_not_the_login_nodes_cores(tmp_path):
    profile = yaml.safe_load((ROOT / "workflow/profiles/slurm/config.yaml").read_text())
    del profile["executor"]  # its plugin is an extra
    (tmp_path / "slurm").mkdir()
    (tmp_path / "slurm/config.yaml").write_text(yaml.safe_dump(profile))
    project = Project(
        tmp_path,
        device="cuda",
        judge={"backend": "codex"},
        second_judge={"backend": "codex"},
        gates=["words", "cot", "hhem"],
        mitigations={"gate": "words", "candidates": 2},
        grounding={"answerer": "llm", "gate": "cot", "gates": ["words"], "merlin_arthur": None},
    )
    targets = "all", "planted", "mitigations", "grounding"
    jobs = asked(project, *targets, "--profile", "slurm", "--cores", "128")
    assert {"second_judge", "planted", "gate_cot", "mitigations", "answers"} <= jobs.keys()
    assert max(threads for threads, _ in jobs.values()) == 8
    with_gpus = {name for name, (_, gpus) in jobs.items() if gpus}
    decoding = {name for name in jobs if name.startswith("candidates")}
    assert with_gpus == {"weights", "roundtrip_shard", "gate_hhem", *decoding}


def test_another_device_is_tried_again_and_redoes_no_round_trip(tmp_path):
    project = Project(tmp_path)
    (plan := Plan(load_config())).layout.root.mkdir()
    for job in map(plan.jobs.get, ("weights", "corpus", "roundtrip")):
        run_job(
            plan,
            replace(job, shards=[], run=lambda job=job: [f.write_text("[1]") for f in job.outputs]),
        )
    project.configure(device="cpu")
    assert project.pending("weights", "roundtrip") == {"weights"}
    project.configure(decoding={"seed": 1})
    assert project.pending("roundtrip") == {"weights", "roundtrip"}


def test_jobs_side_by_side_claim_different_gpus(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    monkeypatch.setenv("TMPDIR", str(tmp_path))

    def job():
        code = (
            "import roundtrip_audit.config.hardware as h; print(h.claim_gpu(), flush=True); input()"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        process = subprocess.Popen([sys.executable, "-c", code], **pipes)
        return process, int(process.stdout.readline())

    (first, one), (second, two) = job(), job()
    first.communicate(b"\n")
    third, three = job()
    for process in (second, third):
        process.communicate(b"\n")
    assert (one, two, three) == (0, 1, 0)
