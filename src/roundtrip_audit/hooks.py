"""Starting Snakemake, and what the Snakefile does around the rules."""

import os
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from roundtrip_audit.config import load_config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import write_text
from roundtrip_audit.hardware import usable_cores, visible_gpus
from roundtrip_audit.paths import BUNDLE
from roundtrip_audit.plan import Plan

STARTED = time.time()


def snakemake_command(arguments: Sequence[str]) -> list[str]:
    return [sys.executable, "-m", "snakemake", "--snakefile", str(BUNDLE / "Snakefile"), *arguments]


def make_plan(overrides: Mapping[str, Any]) -> Plan:
    # Rules find `roundtrip-audit` beside this Python, even when its environment is not activated.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    try:
        return Plan(load_config(overrides=overrides))
    except AuditError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)  # Snakemake would add a traceback to any exception, SystemExit included


def model_job(plan: Plan, cores: int | None) -> tuple[int, int]:
    """The threads and GPUs of a job that loads a model.

    Its threads are an even share of the cores, so that one job runs for each GPU, or one in all.
    """
    device = plan.config.device
    gpus = len(visible_gpus()) if device in ("auto", "cuda") else 0
    return max((cores or usable_cores()) // max(gpus, 1), 1), int(bool(gpus) or "cuda" in device)


def save_settings(plan: Plan) -> None:
    write_text(plan.config.layout.settings, plan.config.model_dump_json(indent=1) + "\n")


def explain_failure(plan: Plan) -> None:
    """Repeat the cause below Snakemake's own account, where the user will look for it."""
    logs = [log for log in plan.config.layout.logs.glob("*.log") if log.stat().st_mtime > STARTED]
    lines = [line for log in logs for line in log.read_text(errors="replace").splitlines()]
    if causes := [line for line in lines if line.startswith("Error: ")]:
        print("", *dict.fromkeys(causes), sep="\n", file=sys.stderr)
    elif not any(line.startswith("Traceback") for line in lines):
        advice = "A job that vanishes without a message has most likely run out of memory."
        mend = "Try a lower `batch_size` or `precision`. On a cluster, read its own log first."
        print(f"\n{advice} {mend}", file=sys.stderr)
