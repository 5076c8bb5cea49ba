import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from roundtrip_audit import audit, guard
from roundtrip_audit.codecs import codec_fingerprint
from roundtrip_audit.config.codecs import CODECS
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from support.project import ROOT, Project, check_study
from support.servers import serve

LLM = {"backend": "openai", "model": "m", "base_url": "http://127.0.0.1:1/v1"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"jugde": {}}, "unknown key 'jugde'; did you mean 'judge'"),
        ({"corpus": {"perbin": 3}}, "corpus: unknown key 'perbin'; did you mean 'per_bin'"),
        ({"corpus": {"bins": [[8, 16], [16, 25]]}}, "corpus.bins: .*overlap"),
        ({"decoding": {"top_p": 1.5}}, "decoding.top_p"),
        ({"decoding": {"strategies": ["gredy"]}}, "decoding.strategies.*'gredy'"),
        ({"decoding": {"max_tokens": 20}}, "would cut"),
        ({"analysis": {"cosine_bins": [0.95, 0.9]}}, "rising order"),
        ({"language": "french"}, "not one of SONAR's codes"),
        ({"judge": {"backend": "given"}}, "needs a `pairs` file"),
        ({"judge": {"rubric": "v9"}}, "not a file, nor one of v1, v2, v3, v4"),
        ({"judge": LLM | {"base_url": "http://me:secret@127.0.0.1/v1"}}, "credentials"),
        ({"judge": LLM, "second_judge": {"rubric": "v3"}}, "same rater"),
        ({"judge": None}, "judge"),
        ({"codec": "translation", "transforms": [{"noise": 1}]}, "need a codec that decodes"),
        ({"decoding": {"noise": [0.1, 1]}}, r"write `transforms: .noise: 0.1, noise: 1.`"),
        ({"out": "run{1}"}, "placeholders"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(AuditError, match=message):
        check_study(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"corpus": {"sources": ["nowhere/*.txt"]}}, "nowhere/.*does not exist"),
        ({"sonar": {"weights": "."}}, "lacks sentencepiece"),
        ({"hand_labels": ["anna.csv"]}, "anna.csv does not exist"),
    ],
)
def test_a_missing_file_is_named_before_any_download(tmp_path, chat, settings, message):
    with serve(lambda *_: None) as url, pytest.raises(AuditError, match=message):
        Project(tmp_path, sonar={"download_url": url}, judge=chat.settings())
        audit(**settings)


def test_a_repeated_key_is_refused(tmp_path):
    (tmp_path / "config.yaml").write_text("judge: {rubric: v2}\njudge: {backend: nli}\n")
    with pytest.raises(AuditError, match=r"line 2.*'judge' is repeated"):
        load_config()


def test_a_repeated_key_is_refused_in_json_too(tmp_path):
    (file := tmp_path / "mine.json").write_text('{"judge": {"rubric": "v2", "rubric": "v3"}}')
    with pytest.raises(AuditError, match="'rubric' is repeated"):
        load_config([file])


def test_the_noise_in_an_older_runs_record_keeps_its_conditions_names(tmp_path):
    record = load_config().model_dump(mode="json") | {"version": 1, "transforms": [{"quantise": 4}]}
    record["decoding"]["noise"] = [0.1, 1.0]
    record["systems"] = {
        "base": {},
        "calm": {"decoding": {"noise": []}},
        "loud": {"decoding": {"noise": [2]}},
        "coarse": {"transforms": [{"quantise": 2}]},
    }
    (file := tmp_path / "settings.json").write_text(json.dumps(record))
    systems = load_config([file]).each_system
    assert {name: [t.name for t in each.every_transform] for name, each in systems.items()} == {
        "base": ["noise0.1", "noise1", "quantise4"],
        "calm": ["quantise4"],
        "loud": ["noise2", "quantise4"],
        "coarse": ["noise0.1", "noise1", "quantise2"],
    }


def test_strings_from_the_command_line_are_coerced():
    config = load_config(overrides={"second_judge": "null", "corpus": {"filter": "false"}})
    assert (config.second_judge, config.corpus.filter) == (None, False)


def test_the_second_judge_inherits():
    second = load_config(overrides={"judge": LLM | {"batch_size": 9}}).second_judge
    assert (second.model, second.batch_size, second.rubric, second.sample) == ("m", 9, "v4", 150)
    assert load_config().second_judge.model == "cross-encoder/nli-MiniLM2-L6-H768"
    other = load_config(overrides={"judge": LLM, "second_judge": {"backend": "nli"}}).second_judge
    assert (other.model, other.base_url) == (None, None)


@pytest.mark.parametrize("name", ["demo", "paper"])
def test_saved_settings_load_as_they_were(name, tmp_path):
    config = load_config([ROOT / f"workflow/configs/{name}.yaml"])
    (tmp_path / "settings.json").write_text(config.model_dump_json())
    assert load_config([tmp_path / "settings.json"]).model_dump() == config.model_dump()


@pytest.mark.parametrize(("name", "seed"), [("settings.json", 20210802), ("mine.yaml", 7)])
def test_only_a_runs_record_shuts_out_the_local_file(tmp_path, name, seed):
    Project(tmp_path, seed=7)
    (tmp_path / name).write_text('{"version": 1, "shards": 2}')
    config = load_config([tmp_path / name])
    assert (config.shards, config.seed) == (2, seed)


def test_every_command_reads_watch(tmp_path):
    Project(tmp_path, watch="weights", shards=9)
    config = load_config(uses={"judge"})
    assert (config.watch, config.shards) == (["weights"], "auto")


def test_snakemake_shows_a_mistake_as_one_message(tmp_path):
    stderr = Project(tmp_path, sede=1).run(succeeds=False).stderr
    assert stderr.splitlines()[-1] == "Error: Settings: unknown key 'sede'; did you mean 'seed'?"


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("cli.commands", {"torch", "pandas", "pydantic"}),
        ("pipeline.study", {"torch", "pandas", "numpy"}),
        ("analysis.results report.page report.figures readers.pairs api", {"torch"}),
    ],
)
def test_light_paths_stay_light(modules, heavy):
    imports = "".join(f"import roundtrip_audit.{name};" for name in modules.split())
    loaded = subprocess.check_output(
        [sys.executable, "-c", imports + "import sys;print(*sys.modules)"]
    )
    assert not heavy & set(loaded.decode().split())


def test_a_command_reads_only_the_settings_that_it_uses(tmp_path):
    (tmp_path / "p.csv").write_text("original,reconstruction,label\nIt is 5.,It is 6.,number")
    others = {"gates": ["consistency"], "transforms": [{"noise": 1}], "corpus": {"per_bin": "many"}}
    project = Project(tmp_path, judge={"backend": "given"}, **others)
    assert '"label": "number"' in project.command("judge", "p.csv").stdout
    assert "5 \\u2192 6" in project.command("check", "p.csv", "--gate", "words").stdout


@pytest.mark.parametrize(
    "content",
    [
        "database: {port: 5432}\ndevice: scanner\nlog: debug",
        "- a list",
        "key: !ENV KEY",
        "llm: {a: b}",
    ],
)
def test_the_guard_works_beside_an_applications_own_config(tmp_path, content):
    (tmp_path / "config.yaml").write_text(content)
    answers = [guard("Where?", "In Oslo.", a, gate="words", fallback="?") for a in ("Oslo", "Lima")]
    assert answers == ["Oslo", "?"]


def test_the_guard_still_reads_a_studys_config(tmp_path):
    Project(tmp_path, verifier={"adapter": "my-adapter"})
    with pytest.raises(AuditError, match="my-adapter has no training"):
        guard("Where?", "In Oslo.", "Oslo")


@pytest.mark.parametrize("name", CODECS)
def test_a_declared_codec_is_complete(name):
    systems = {"mine": {"codec": name, name: {"batch_size": 3}}}
    first, *_ = load_config(overrides={"systems": systems}).each_system.values()
    settings = first.codec_settings
    assert (type(settings), settings.batch_size) == (CODECS[name], 3)
    assert find_spec(f"roundtrip_audit.codecs.{settings.module}")
    assert settings.caveat and settings.methods and settings.fingerprint()


@pytest.mark.parametrize(
    ("settings", "decides"),
    [
        ({"sonar": {"batch_size": 8}}, False),
        ({"decoding": {"beam_size": 9}}, False),
        ({"device": "cpu", "shards": 3, "seed": 1}, False),
        ({"sonar": {"decoder": "finetuned"}}, True),
        ({"sonar": {"precision": "int8"}}, True),
        ({"decoding": {"top_p": 0.5}}, True),
        ({"transforms": [{"noise": 1}]}, True),
        ({"language": "fra_Latn"}, True),
        ({"codec": "seq2seq"}, True),
    ],
)
def test_only_what_changes_a_round_trip_is_in_its_fingerprint(settings, decides):
    changed = codec_fingerprint(load_config(overrides=settings))
    assert (changed != codec_fingerprint(load_config())) == decides
