"""Several systems in one study, through real Snakemake."""

import shutil

import pytest

from roundtrip_audit import audit
from roundtrip_audit.errors import AuditError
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
        watch=["my_codec.py"],
        judge={"backend": "my_judge.py:by_rules"},
        second_judge=None,
    )


@pytest.mark.full
def test_each_sonar_system_has_its_own_weights(small_sonar, chat, tmp_path):
    project = Project(
        tmp_path,
        sonar={"weights": str(small_sonar)},
        corpus={"sources": [str(small_sonar / "corpus.txt")], "bins": [[4, 20]], "per_bin": 20},
        decoding={"strategies": ["greedy"], "max_tokens": 30},
        systems={"base": {}, "coarse": {"transforms": [{"quantise": 1}]}},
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
        audit(**settings)


def stored(project):
    return {file: file.stat().st_mtime_ns for file in project.out.glob("kept/round-trips/*")}


@pytest.mark.full
def test_systems_are_compared_with_the_first_and_none_is_made_twice(project):
    assert audit().rates.rate_count.item() == 1  # the long one
    alone = stored(project)
    project.configure(systems={"base": None, "my sevens": SEVENS})
    project.run()
    results = project.read("results.json")
    counts = {name: own["rate"]["count"] for name, own in results["conditions"].items()}
    assert counts == {"base": 1, "my sevens/greedy": 3, "my sevens/nucleus": 3}
    compared = [(c["first"], c["second"], c["only_second"]) for c in results["comparisons"]]
    assert compared == [("base", "my sevens/greedy", 2), ("base", "my sevens/nucleus", 2)]
    assert "my_codec.py:Codec" in project.report and "digits.py:Sevens" in project.report
    assert (both := stored(project)).items() > alone.items() and len(both) == 2
    assert project.pending() == set()
    forced = project.run("-n", "--forcerun", "out/systems/base/pairs.json").stdout
    assert "system=base" in forced and "system=my_sevens" not in forced
    refusal = project.run("mitigations", succeeds=False).stderr
    assert "need one codec in place of `systems`" in refusal

    project.settings["systems"] = {}
    project.configure(systems={"base": SEVENS, "other": {}})
    assert list(audit().rates.rate_count) == [3, 3, 1] and stored(project) == both
