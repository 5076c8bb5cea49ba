import os
import shutil
from importlib.util import find_spec

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from support.project import Project, write_jsonl
from support.servers import ChatServer, serve

WHOLE_RUNS = ("pipeline", "cli", "release")  # folders of tests

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run side by side
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_configure(config):
    config.addinivalue_line("markers", "figures: its reports need their figures")
    config.option.loadscopereorder = False  # xdist would start with the groups of many quick tests


def group_of(item):
    return "sonar" if "small_sonar" in item.fixturenames else item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep a module in one worker, so that its fixtures are built once, and start the long ones."""
    items.sort(
        key=lambda item: (group_of(item) != "sonar", item.path.parent.name not in WHOLE_RUNS)
    )
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group_of(item)))


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAIRSEQ2_CACHE_DIR", str(tmp_path / "fairseq2"))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


@pytest.fixture(autouse=True)
def figures_only_where_needed(request, monkeypatch):
    """Drawing is most of the time that a small study takes in this process."""
    if not (request.path.parent.name in WHOLE_RUNS or request.node.get_closest_marker("figures")):
        monkeypatch.setattr("roundtrip_audit.report.figures.FIGURES", {})


@pytest.fixture(scope="session")
def small_sonar(tmp_path_factory):
    if find_spec("fairseq2") is None:
        pytest.skip("it is trained with the extra `sonar-space`, which is not installed")
    from support.small_sonar import train

    folder = tmp_path_factory.mktemp("small_sonar")
    train(folder)
    return folder


@pytest.fixture
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        pytest.skip("there is no chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def chat():
    server = ChatServer()
    with serve(server) as server.url:
        yield server


@pytest.fixture
def audit_rows(tmp_path):
    """Take labelled rows through every stage in this process, which is quicker than Snakemake."""

    def run(rows, **settings):
        write_jsonl(tmp_path / "pairs.jsonl", rows)
        defaults = {"judge": {"backend": "given"}, "second_judge": None}
        defaults["analysis"] = {"resamples": 200}
        project = Project(tmp_path, **{"pairs": "pairs.jsonl", **defaults, **settings})
        project.stages("roundtrip", "judge", "calibration", "hand_labels", "analysis", "report")
        return project

    return run
