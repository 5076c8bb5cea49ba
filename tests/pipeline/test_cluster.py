"""A cluster whose nodes are offline, and whose login node has GPUs."""

import json
import os
import re
import subprocess
from hashlib import sha256

import pytest
import yaml
from snakemake.cli import parse_args

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.models import hub
from roundtrip_audit.stages import all_jobs
from roundtrip_audit.stages.downloads import download_for
from support.project import BIN, ROOT, Project, write_jsonl
from support.servers import serve

COMMIT = "c" * 40
ROW = {"original": "The mill burned.", "reconstruction": "The barn burned."}
# An executor that notes what each job asks for, and then runs the command that a node would get.
QUEUE = """
import subprocess
from snakemake_interface_executor_plugins.executors.base import SubmittedJobInfo
from snakemake_interface_executor_plugins.executors.remote import RemoteExecutor
from snakemake_interface_executor_plugins.settings import CommonSettings

common_settings = CommonSettings(
    non_local_exec=True, implies_no_shared_fs=False, job_deploy_sources=False
)

class Executor(RemoteExecutor):
    def run_job(self, job):
        with open("submitted", "a") as file:
            print(job.name, job.resources.get("gpu", 0), file=file)
        failed = subprocess.run(self.format_job_exec(job), shell=True).returncode
        (self.report_job_error if failed else self.report_job_success)(SubmittedJobInfo(job))

    async def check_active_jobs(self, active_jobs):
        for job in active_jobs:
            yield job

    def cancel_jobs(self, active_jobs):
        pass
"""


def tiny_model(folder):
    from transformers import BertConfig, BertModel, BertTokenizerFast

    folder.mkdir()
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nthe\nmill\nbarn\n")
    BertTokenizerFast(str(folder / "vocab.txt"), model_max_length=512).save_pretrained(folder)
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    BertModel(BertConfig(vocab_size=8, intermediate_size=8, **shape)).save_pretrained(folder)
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.full
def test_nodes_ask_the_hub_for_nothing_and_the_queue_for_no_gpu(tmp_path):
    spare = dict.fromkeys(["pytorch_model.bin", "tf_model.h5", "onnx/config.json"], b"spare")
    files, before, after = tiny_model(tmp_path / "model") | spare, [], []

    def models(handler, _):
        (after if (tmp_path / "submitted").exists() else before).append(handler.path)
        if handler.path.startswith("/api/"):
            listed = [{"rfilename": name} for name in files]
            return 200, {}, {"id": "lab/tiny", "sha": COMMIT, "siblings": listed}
        content = files[handler.path.split("/", 5)[5]]
        return 200, {"X-Repo-Commit": COMMIT, "ETag": sha256(content).hexdigest()}, content

    (plugin := tmp_path / "plugins/snakemake_executor_plugin_queue").mkdir(parents=True)
    (plugin / "__init__.py").write_text(QUEUE)
    project = Project(
        tmp_path,
        pairs=write_jsonl(tmp_path / "pairs.jsonl", [ROW]).name,
        gates=["similarity"],
        detectors={"similarity_model": "lab/tiny"},
    )
    with serve(models) as url:
        project.environment = {
            "HF_ENDPOINT": url,
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "CUDA_VISIBLE_DEVICES": "62,63",
            "PYTHONPATH": os.pathsep.join([str(plugin.parent), str(ROOT / "src")]),
        }
        environment = {k: v for k, v in os.environ.items() if k != "HF_HUB_OFFLINE"}
        command = [BIN / "snakemake", "gates", "-s", ROOT / "Snakefile", "--executor", "queue"]
        command += ["--jobs", "2", "--seconds-between-status-checks", "1"]
        subprocess.run(command, env=environment | project.environment, check=True, timeout=300)
    assert (tmp_path / "submitted").read_text() == "roundtrip 0\ngate 0\n"
    assert f"/lab/tiny/resolve/{COMMIT}/model.safetensors" in before
    assert not [path for path in before if path.endswith(tuple(spare))]
    assert after == []


def test_a_dry_run_with_the_profile_ignores_the_login_nodes_gpus(tmp_path):
    profile = yaml.safe_load((ROOT / "workflow/profiles/slurm/config.yaml").read_text())
    del profile["executor"]  # its plugin is an extra
    (tmp_path / "slurm").mkdir()
    (tmp_path / "slurm/config.yaml").write_text(yaml.safe_dump(profile))
    project = Project(tmp_path, shards=4)
    project.environment["CUDA_VISIBLE_DEVICES"] = "2,5"
    plan = project.command("run", "roundtrip", "-n", "--profile", "slurm", "--cores", "16").stdout
    jobs = re.findall(r"(?s)rule roundtrip_shard:.*?threads: (\d+).*?gpu=(\d)", plan)
    assert jobs == [("8", "0")] * 4


@pytest.fixture
def fetched(tmp_path, monkeypatch):
    """The names that are downloaded. Each model has weights in the older format alone."""
    names = set()

    def hf_hub_download(name, file, revision):
        (folder := tmp_path / "cache" / name).mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(json.dumps({"foundation": "lab/t5"}))
        return folder / file

    def snapshot_download(name, revision, allow_patterns, **_):
        names.add(name)
        if "pytorch_model*.bin" in allow_patterns and name != "lab/empty":
            (tmp_path / "cache" / name / "pytorch_model.bin").touch()

    monkeypatch.setattr("huggingface_hub.hf_hub_download", hf_hub_download)
    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    sonar = "roundtrip_audit.stages.downloads.download_missing"
    monkeypatch.setattr(sonar, lambda settings: names.add("SONAR"))
    hub._snapshot.cache_clear()
    yield names
    hub._snapshot.cache_clear()


TRANSLATION = {"forward_model": "lab/out", "backward_model": "lab/back", "encoder": "lab/cosine"}
NLI = "MoritzLaurer/DeBERTa-v3-large-mnli-fever-anli-ling-wanli"
MULTILINGUAL = "MoritzLaurer/mDeBERTa-v3-base-xnli-multilingual-nli-2mil7"


@pytest.mark.parametrize(
    ("job", "settings", "expected"),
    [
        ("weights", {}, {"SONAR"}),
        ("corpus", {"codec": "seq2seq", "seq2seq": {"model": "lab/bart"}}, {"lab/bart"}),
        (
            "corpus",
            {"codec": "translation", "translation": TRANSLATION},
            {"lab/out", "lab/back", "lab/cosine"},
        ),
        ("judge", {}, {NLI}),
        ("judge", {"pairs": "two_languages.jsonl"}, {NLI, MULTILINGUAL}),
        ("second_judge", {"second_judge": {"backend": "local", "model": "lab/chat"}}, {"lab/chat"}),
        ("gate-hhem", {"gates": "hhem", "detectors": {"hhem_model": "lab/h"}}, {"lab/h", "lab/t5"}),
        (
            "gate-consistency",
            {"gates": "consistency", "detectors": {"nli_model": "lab/nli"}},
            {"lab/nli"},
        ),
        ("verifier", {"verifier": {"base": "lab/base"}}, {"lab/base"}),
        ("mitigations", {"mitigations": {"gate": "words"}}, {NLI}),
        ("answers", {"grounding": {"model": "lab/qa", "gate": "words"}}, {"lab/qa"}),
        ("report", {}, set()),
    ],
)
def test_what_a_job_downloads(tmp_path, fetched, job, settings, expected):
    rows = [ROW | {"language": language} for language in ("en", "de")]
    write_jsonl(tmp_path / "two_languages.jsonl", rows)
    config = load_config(overrides=settings)
    download_for(config, next(each for each in all_jobs(config) if each.name == job))
    assert fetched == expected


@pytest.mark.parametrize(("words", "scheduler"), [([], "greedy"), (["--scheduler", "ilp"], "ilp")])
def test_the_scheduler_needs_no_solver_unless_the_user_asks_for_one(words, scheduler):
    _, options = parse_args(["--snakefile", str(ROOT / "Snakefile"), *words])
    assert options.scheduler == scheduler


def test_a_model_without_weights_is_named(fetched):
    with pytest.raises(AuditError, match="lab/empty has no PyTorch weights"):
        hub.model_folder("lab/empty")
