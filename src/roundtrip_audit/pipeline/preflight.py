"""Checking, before the first job starts, what later jobs will need."""

import subprocess
import sys
from collections.abc import Sequence

from roundtrip_audit.errors import AuditError
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.store.disk import need_room

LEAST_GB = 0.05
FIND_DEVICE = (
    "import sys; from roundtrip_audit.models.loading import pick_device as p; p(sys.argv[1])"
)


def check_ahead(plan: Plan, due: Sequence[str], on_this_machine: bool) -> None:
    """Raise AuditError for the first thing that one of these jobs would lack.

    For jobs that will run elsewhere, also download their weights and models.
    """
    config, jobs = plan.config, [plan.jobs[name] for name in due]
    need_room(config.out, LEAST_GB, "change `out`")
    recipes = {name: plan.recipe(name) for name in due}
    for check in dict.fromkeys(job.check for job in jobs):  # shards share theirs
        check(recipes)
    if not on_this_machine:  # a cluster's nodes may be offline
        for download in dict.fromkeys(each for job in jobs for each in job.downloads):
            download()
    named_device = config.device not in ("auto", "cpu")
    if on_this_machine and named_device and any(job.loads_model for job in jobs):
        # In a process of its own, since this one would keep the GPU that it claimed.
        command = [sys.executable, "-c", FIND_DEVICE, config.device]
        if (trial := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise AuditError(trial.stderr.strip().splitlines()[-1].partition("Error: ")[2])
