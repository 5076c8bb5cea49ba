"""What every benchmark shares: where results go, a note of the hardware, and the last release."""

import io
import multiprocessing
import os
import platform
import re
import subprocess
import tarfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from roundtrip_audit.store.artifacts import write_artifact

FOLDER = Path("out/benchmarks")
ROOT = Path(__file__).resolve().parents[1]
RELEASE = "c17fa28"


def apart(work, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments, **options).result()


def release_from_git(folder):
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return Path(folder)


def hardware():
    cpuinfo = Path("/proc/cpuinfo").read_text() if platform.system() == "Linux" else ""
    model = re.search(r"model name\s*: (.*)", cpuinfo)
    return {
        "cpu": model[1] if model else platform.processor(),
        "cores": os.cpu_count(),
        "cpu_has_bf16": "bf16" in cpuinfo,
    }


def report(name, results):
    path = FOLDER / f"{name}.json"
    write_artifact(path, f"{name}-benchmark", hardware=hardware(), **results)
    print(path.read_text())
