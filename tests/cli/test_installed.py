"""A researcher's first hour: a wheel, an empty folder, and a notebook."""

import site
import subprocess
import sys
import venv
from pathlib import Path

import pandas as pd
import pytest

import roundtrip_audit
from support.project import ROOT, Project
from support.servers import error, serve

NEWEST = ROOT / ".venv/newest/bin/roundtrip-audit"
PAIRS = pd.DataFrame(
    {"source": ["It is 5.", "It is 6.", "NA"], "output": ["It is 7.", "It was 6.", "NA"]}
)


def test_a_wheel_does_the_whole_job(tmp_path, chat):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    environment = tmp_path / "environment"
    venv.create(environment, symlinks=True)
    python = environment / "bin/python"
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
    ]
    subprocess.run([*install, *tmp_path.glob("*.whl")], check=True)
    # Borrow the dependencies. A .pth file's own .pth files aren't read, so the checkout stays out.
    (packages,) = environment.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(site.getsitepackages()[0])
    where = subprocess.check_output(
        [python, "-c", "import roundtrip_audit as r; print(r.__file__)"]
    )
    assert where.decode().startswith(str(packages))

    (tmp_path / "work").mkdir()
    project = Project(tmp_path / "work")
    project.executable = environment / "bin/roundtrip-audit"
    assert "Nothing was written" in project.command("init", succeeds=False).stderr
    (project.folder / "config.yaml").unlink()
    project.command("init")
    rubric = project.folder / "rubrics/v3.yaml"
    rubric.write_text(rubric.read_text().replace("Judge meaning alone", "My own wording"))
    PAIRS.to_excel(project.folder / "my pairs.xlsx")
    (project.folder / "mine.yaml").write_text(f"pairs: my pairs.xlsx\njudge: {chat.settings()}")
    project.command("run", "--configfile", "mine.yaml")

    assert "33.3% [6.1, 79.2] (1 of 3)" in project.report
    assert (project.out / "report.html").exists()
    wordings = ["My own wording" in request["messages"][0]["content"] for request in chat.requests]
    assert sorted(wordings) == [False, False, True, True]


@pytest.mark.full
@pytest.mark.skipif(not NEWEST.exists(), reason="`make test-newest` installs the newest versions")
def test_the_newest_versions_give_the_same_study(small_sonar, tmp_path, monkeypatch):
    corpus = {"sources": [str(small_sonar / "corpus.txt")], "bins": [[4, 20]], "per_bin": 12}
    pinned, newest = tmp_path / "pinned", tmp_path / "newest"
    pinned.mkdir()
    newest.mkdir()
    settings = {"sonar": {"weights": str(small_sonar)}, "corpus": corpus, "device": "cpu"}
    monkeypatch.delenv("PYTHONPATH", raising=False)

    project = Project(newest, **settings)
    project.executable = NEWEST
    assert "the extra `sonar-space`" in project.command("run", succeeds=False).stderr
    project.configure(sonar=settings["sonar"] | {"engine": "native"})
    project.command("run")

    monkeypatch.chdir(pinned)
    expected = roundtrip_audit.audit(**settings, second_judge=None).pairs
    columns = ["original", "condition", "reconstruction", "label"]
    pd.testing.assert_frame_equal(
        roundtrip_audit.load(project.out).pairs[columns], expected[columns]
    )
    assert expected.label.nunique() > 1


def test_the_python_api(chat):
    result = roundtrip_audit.audit(PAIRS, judge=chat.settings(), second_judge=None)
    assert list(result.pairs.label) == ["number", "faithful", "faithful"]
    assert result.rates[["rate_count", "rate_total"]].to_numpy().tolist() == [[1, 3]]
    Path("out").rename("moved")
    loaded = roundtrip_audit.load("moved").pairs
    assert loaded[["original", "reconstruction"]].to_numpy().tolist() == PAIRS.to_numpy().tolist()
    assert (list(loaded.label), list(loaded.exact)) == (
        list(result.pairs.label),
        [False, False, True],
    )
    with pytest.raises(roundtrip_audit.AuditError, match="did you mean 'judge'"):
        roundtrip_audit.audit(PAIRS, jugde={})
    with pytest.raises(roundtrip_audit.AuditError, match="no column 'reconstruction'"):
        roundtrip_audit.audit(PAIRS[["source"]], judge=chat.settings())


@pytest.mark.full
def test_the_doctor(tmp_path, chat):
    PAIRS.to_csv("pairs.csv")
    project = Project(tmp_path, pairs="pairs.csv", judge=chat.settings())
    assert "answers, and lists scripted" in project.command("doctor").stdout
    with serve(lambda *_: error(401)) as url:
        project.configure(pairs=None, judge={"base_url": url}, sonar={"download_url": url})
        report = project.command("doctor", succeeds=False).stdout
    assert {"weights", "judge"} <= {
        x.split()[1] for x in report.splitlines() if x.startswith("FAIL")
    }
    assert "name that variable in `api_key_env`" in report
    assert "sonar.weights" in report
    assert chat.requests == []
