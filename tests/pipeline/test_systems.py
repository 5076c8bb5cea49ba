"""Several systems in one study, through real Snakemake."""

import shutil

import pytest

from roundtrip_audit import audit
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.pipeline.takeover import open_plan
from support.project import ROOT, Project

TEXTS = [f"Ada sold {n} maps." for n in range(10, 20)] + ["It rained. " * 10 + "It is not over."]
DIGITS = """
from my_codec import Codec

class Sevens(Codec):
    def decode(self, vectors, strategy):
        wrong = "23" if strategy == "greedy" else "34"
        return [text.translate({ord(d): "7" for d in wrong}) for text in super().decode(vectors)]
"""
SEVENS = {"codec": "digits.py:Sevens"}


@pytest.fixture
def project(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    (tmp_path / "digits.py").write_text(DIGITS)
    (tmp_path / "texts.txt").write_text("\n".join(TEXTS))
    return Project(
        tmp_path,
        texts="texts.txt",
        codec="my_codec.py:Codec",
        shards=1,
        judge={"backend": "my_judge.py:by_rules"},
        second_judge=None,
    )


def test_systems_are_compared_with_the_first_and_none_is_made_twice(project):
    project.run()
    assert project.read("results.json")["conditions"]["Codec"]["rate"]["count"] == 1  # the long one

    project.configure(systems={"base": None, "my sevens": SEVENS})
    assert {rule for rule in project.pending() if "system" in rule} == {"system_my_sevens"}
    project.run()
    results = project.read("results.json")
    counts = {name: own["rate"]["count"] for name, own in results["conditions"].items()}
    assert counts == {"base": 1, "my sevens/greedy": 3, "my sevens/nucleus": 3}
    compared = [(c["first"], c["second"], c["only_second"]) for c in results["comparisons"]]
    assert compared == [("base", "my sevens/greedy", 2), ("base", "my sevens/nucleus", 2)]
    assert "my_codec.py:Codec" in project.report
    assert "digits.py:Sevens" in project.report
    assert project.pending() == set()

    project.configure(systems={"pruned": {"transforms": ["my_transform.py:prune"]}})
    assert {rule for rule in project.pending() if "system" in rule} == {"system_pruned"}
    (project.folder / "digits.py").write_text(DIGITS.replace('"7"', '"8"'))
    redone = {rule for rule in project.pending() if "system" in rule}
    assert redone == {"system_pruned", "system_my_sevens"}
    assert (
        "need one codec in place of `systems`" in project.run("mitigations", succeeds=False).stderr
    )


def test_each_sonar_system_has_its_own_weights(small_sonar, chat, tmp_path):
    project = Project(
        tmp_path,
        sonar={"weights": str(small_sonar)},
        corpus={"sources": [str(small_sonar / "corpus.txt")], "bins": [[4, 20]], "per_bin": 20},
        decoding={"strategies": ["greedy"], "max_tokens": 30},
        systems={"base": {}, "coarse": {"transforms": [{"quantise": 1}]}},
        shards=1,
        judge=chat.settings(),
        second_judge=None,
    )
    project.run()
    results = project.read("results.json")
    assert [(c["first"], c["second"]) for c in results["comparisons"]] == [
        ("base", "coarse/greedy"),
        ("base", "coarse/greedy+quantise1"),
    ]
    assert results["comparisons"][0]["difference"]["value"] == 0
    assert results["run"]["systems"]["coarse"]["codec"]["revisions"]["decoder"] in project.report
    assert project.pending() == set()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"systems": ["base"]}, "must map each name"),
        ({"systems": {"a": "sonar"}}, "a must hold settings"),
        ({"systems": {"a": {"judge": {}}}}, "a sets `judge`"),
        ({"systems": {"a b": {}, "A-b": {}}}, "too alike"),
        ({"systems": {"..": {}}}, "needs a letter"),
        ({"systems": {"a": {"sonar": {"precison": 1}}}}, "system a: sonar: unknown key 'precison'"),
        ({"systems": {"a": {}}, "pairs": "p.csv"}, "name them under `strategy`"),
        ({"systems": {"a": {}, "b": {"vectors": {"file": "v", "texts": "t"}}}}, "the same texts"),
        ({"systems": {"a": {}}, "gates": ["consistency"]}, "one codec in place of `systems`"),
    ],
)
def test_systems_that_cannot_be_compared_are_refused(settings, message):
    with pytest.raises(AuditError, match=message):
        Plan(load_config(overrides=settings)).recipe("report")


def test_a_system_that_is_made_again_is_judged_again(project):
    project.configure(systems={"base": {}, "mine": SEVENS}, gates=["my_gate.py:new_words"])
    audit()
    forced = project.pending("all", "--forcerun", "system_mine_shard")
    assert {"system_mine", "judge", "gate_new_words"} <= forced
    assert "system_base" not in forced


def test_a_round_trip_is_kept_under_a_new_name_but_never_stands_for_two_systems(project):
    def made(**systems):
        project.settings["systems"] = {}
        project.configure(systems=systems)
        due = open_plan(load_config()).due(["roundtrip"])
        return {name for name in systems if f"system-{name}" not in due}

    audit()
    assert made(fast={"device": "cpu"}, base={}, mine=SEVENS) == {"base"}
    before = audit().pairs
    assert made(base={}, sevens=SEVENS) == {"base", "sevens"}
    after = audit().pairs
    assert list(after.reconstruction) == list(before.reconstruction[before.condition != "fast"])
    assert made(base=SEVENS, other={}) == {"other"}
    assert made(base={}, again={"device": "cpu"}) == {"base"}
