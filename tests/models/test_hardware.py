import os
import re
import subprocess
import sys

import pytest
import yaml

from support.project import ROOT, Project


@pytest.mark.parametrize(
    ("visible", "rule", "threads", "count"),
    [("", "roundtrip", 8, 1), ("0", "roundtrip", 8, 1), ("2,5", "roundtrip_shard", 4, 2)],
)
def test_one_model_is_loaded_for_each_gpu(tmp_path, visible, rule, threads, count):
    project = Project(tmp_path)
    project.environment["CUDA_VISIBLE_DEVICES"] = visible
    plan = project.command("run", "roundtrip", "--dry-run", "--cores", "8").stdout
    assert re.findall(rf"(?s)rule {rule}:.*?threads: (\d+)", plan) == [str(threads)] * count
    assert ("roundtrip_shard" in plan) == (count > 1)


@pytest.mark.parametrize(("watch", "shards"), [([], 0), (["config.yaml"], 4)])
def test_a_users_codec_is_sharded_only_if_its_work_is_kept(tmp_path, watch, shards):
    codec = f"{ROOT}/tests/support/mill_codec.py:Codec"
    project = Project(tmp_path, codec=codec, watch=watch, shards=4)
    assert project.run("roundtrip", "--dry-run").stdout.count("rule roundtrip_shard:") == shards


def asked(project, *arguments):
    """Each rule's threads and GPUs in a dry run."""
    plan = project.command("run", *arguments, "--dry-run").stdout
    found = {}
    for name, body in re.findall(r"(?m)^(?:local)?rule (\w+):\n((?: .*\n)*)", plan):
        threads, gpus = re.search(r"threads: (\d+)", body), re.search(r"gpu=(\d)", body)
        if gate := re.search(r"wildcards: gate=(\w+)", body):
            name += f"_{gate[1]}"
        found[name] = int(threads[1]) if threads else 1, int(gpus[1]) if gpus else 0
    return found


@pytest.mark.parametrize(("cores", "at_once"), [(6, {3}), (8, {2, 3})])
def test_three_gpus_never_run_four_jobs(tmp_path, cores, at_once):
    project = Project(tmp_path, shards=4)
    project.environment["CUDA_VISIBLE_DEVICES"] = "0,1,2"
    threads, _ = asked(project, "roundtrip", "--cores", cores)["roundtrip_shard"]
    assert cores // threads in at_once


@pytest.mark.parametrize(("free_mib", "threads"), [("80000", 4), ("15000", 8)])
def test_the_raters_run_at_once_on_a_card_with_room_for_both(tmp_path, free_mib, threads):
    (driver := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {free_mib}\n")
    driver.chmod(0o755)
    project = Project(tmp_path)
    project.environment |= {"CUDA_VISIBLE_DEVICES": "0", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    jobs = asked(project, "--cores", "8")
    assert jobs["judge"][0] == jobs["second_judge"][0] == threads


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
    assert with_gpus == {"weights", "roundtrip", "gate_hhem", "mitigations"}


def test_another_device_is_tried_again_and_redoes_no_round_trip(small_sonar, tmp_path):
    (tmp_path / "texts.txt").write_text("Anna sold 2 maps.")
    sonar = {"weights": str(small_sonar), "engine": "native"}
    project, counts = Project(tmp_path, sonar=sonar, texts="texts.txt"), []
    for settings in ({}, {"device": "cpu"}, {"decoding": {"seed": 1}}):
        project.configure(**settings)
        project.stages("weights", "corpus", "roundtrip")
        counts.append([len(project.kept(kind)) for kind in ("weights", "round-trips")])
    assert counts == [[1, 1], [2, 1], [2, 2]]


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
