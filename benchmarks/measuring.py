"""What every benchmark shares: where results go, and a note of the hardware."""

import os
import platform
import re
from pathlib import Path

from roundtrip_audit.files.artifacts import write_artifact

FOLDER = Path("out/benchmarks")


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
