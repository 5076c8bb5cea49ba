"""What a run says last: what it found, or why it stopped."""

import sys
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from roundtrip_audit.config.paths import Layout
from roundtrip_audit.store.disk import free_gb

VANISHED = (
    "A job that vanishes without a message has most likely run out of memory. Try a lower "
    "`batch_size` or `precision`. On a cluster, read its own log first."
)


def summarise(layout: Layout, workflow: Any, ran: Collection[str]) -> None:
    """Print the findings if the report was a target, and name the files of any other target."""
    files = {Path(file) for job in workflow.dag.targetjobs for file in job.output or job.input}
    if layout.markdown in files:
        from roundtrip_audit.report.summary import print_summary

        print_summary(layout, is_new="report" in ran)
        files -= {layout.markdown, layout.html}
        files = {file for file in files if file.suffix == ".md"}
    kept = sorted(file for file in files if file.parent != layout.stamps and file.exists())
    if named := [file for file in kept if file.suffix == ".md"] or kept:
        print("See", ", ".join(map(str, named)), file=sys.stderr)


def cause_outside_the_jobs(layout: Layout, interrupted: bool) -> str | None:
    """An interrupt or a full disk, which no job's log can be relied on to show."""
    if interrupted:
        return "Interrupted. The same command carries on from here."
    if free_gb(layout.root) < 0.001:
        return f"Error: The disk of {layout.root} is full. Make room, and run again."
    return None


def cause_in(log: Sequence[str]) -> list[str]:
    """A failed job's error, below the traceback of a user's own code; or a crash's last line."""
    errors = [at for at, line in enumerate(log) if line.startswith("Error: ")]
    tracebacks = [at for at, line in enumerate(log) if line.startswith("Traceback")]
    if errors:
        start = errors[-1]
        if tracebacks:
            start = min(start, tracebacks[0])
        return [line for line in log[start : errors[-1] + 1] if line]
    if tracebacks:
        unindented = (line for line in log[tracebacks[-1] + 1 :] if line[:1].strip())
        return [f"Error: A job crashed. {next(unindented, '')}"]
    return [VANISHED]
