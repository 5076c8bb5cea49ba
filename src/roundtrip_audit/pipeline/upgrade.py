"""The one migration of an output folder from releases 5fa946b, c17fa28 and 670af95.

Those releases kept costly work only as outputs, and marked each finished job with a stamp. This
claims their files, and puts the work into the store under the settings that it was made with.
"""

import csv
import json
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from roundtrip_audit.checking.label_ledger import LabelLedger, judge_event
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.pipeline.old_work import is_costly, store_work
from roundtrip_audit.pipeline.ownership import UNKNOWN, claim, content_of, record_of
from roundtrip_audit.stages import Job, all_jobs
from roundtrip_audit.stages.report import describe_judge
from roundtrip_audit.store.artifacts import is_artifact, read_artifact

SLACK_SECONDS = 2  # Snakemake touched a job's files and its stamp one after another


def upgrade(config: Config) -> None:
    """Migrate the output folder, if an earlier release wrote it. The caller holds the lock."""
    layout = config.layout
    if not (old := _recorded(layout.settings, config)):
        return  # a file of the user's, which the run will name
    stamps = [file for file in layout.stamps.glob("*.*") if file.suffix != ".json"]
    used = [_recorded(file, config) for file in layout.stamps.glob("settings-*.json")]
    unconfirmed = [old, *used] if used else []  # what an older job may have run under
    is_a_copy = not stamps and (layout.kept / "round-trips").exists()  # without the hidden files
    for job in all_jobs(old):
        own = [stamp for stamp in stamps if stamp.name.partition(".")[0] == job.name]
        contents = _contents(layout, job, own)
        is_whole = all(file in contents for file in job.outputs) and _has_finished(own)
        possible = [old] if _is_confirmed(old, job, stamps) else unconfirmed
        stamp = max(own, key=_time, default=None)
        is_stored = is_whole and not is_a_copy and store_work(old, job, stamp, possible)
        for file, content in contents.items():
            if record_of(layout, file) is None:  # costly work that is not stored must not be lost
                claim(layout, file, content if is_stored or not is_costly(job) else UNKNOWN)
    claim(layout, layout.settings, content_of(layout.settings))
    for file in [*filter(Path.is_file, layout.given_tables.values()), *layout.logs.glob("*.*")]:
        claim(layout, file)
    with suppress(AuditError):
        _begin_history(old)
    with suppress(AuditError, OSError, KeyError, ValueError, csv.Error):
        _begin_label_ledger(old)
    shutil.rmtree(layout.stamps, ignore_errors=True)


def _recorded(file: Path, config: Config) -> Config | None:
    """The settings that an old run saved, with today's `watch`, which users set to upgrade."""
    with suppress(AuditError, ValueError):
        if {"version", "out", "judge", "corpus"} <= set(json.loads(file.read_bytes())):
            return load_config([file], {"out": config.out, "watch": config.watch})
    return None


def _contents(layout: Layout, job: Job, stamps: list[Path]) -> dict[Path, str]:
    """The job's files that the old release wrote, each with its size and hash then, or UNKNOWN."""
    if not stamps and not any(map(is_artifact, [*job.outputs, layout.results])):
        return {}
    ended, listed = max(map(_time, stamps), default=0) + SLACK_SECONDS, _listed(stamps)
    found = {}
    for file in filter(Path.is_file, job.files):
        size, mark = listed.get(layout.name(file), (file.stat().st_size, None))
        if isinstance(mark, str):  # 670af95 recorded a hash, and c17fa28 a time
            found[file] = f"{size} {mark}"
        elif not listed or mark or file in job.outputs:
            as_left = _time(file) <= ended and size == file.stat().st_size
            found[file] = content_of(file) if as_left else UNKNOWN
    return found


def _listed(stamps: Iterable[Path]) -> dict[str, tuple[int, object]]:
    listed: dict[str, tuple[int, object]] = {}
    for stamp in stamps:
        with suppress(ValueError):  # the first release's stamps are empty
            content = json.loads(stamp.read_bytes())
            listed |= content["stamp"]["outputs"] if "stamp" in content else content
    return listed


def _has_finished(stamps: list[Path]) -> bool:
    """Whether a job finished. Release 670af95 also stamped a job's start, with a null recipe."""
    return not any('"recipe": null' in stamp.read_text(errors="replace") for stamp in stamps)


def _is_confirmed(old: Config, job: Job, stamps: list[Path]) -> bool:
    """Whether the last run, which had the `old` settings, made the job's files or reused them."""
    layout = old.layout
    if job.for_report:
        last = "report"
    elif job.outputs[0].is_relative_to(layout.grounding.root):
        last = "grounding"
    else:
        last = job.name
    own = (stamp for stamp in stamps if stamp.name.partition(".")[0] in (job.name, last))
    return any(_time(stamp) >= _time(layout.settings) for stamp in own)


def _time(file: Path) -> float:
    return file.stat().st_mtime


def _begin_history(config: Config) -> None:
    """Put the release's report in the history, so that the next one can say what has changed."""
    if config.layout.results.exists() and not config.layout.history.exists():
        from roundtrip_audit.analysis.history import record_run
        from roundtrip_audit.analysis.labelled import read_finished

        table, results = read_finished(config.layout)
        record_run(config.layout, results, table, describe_judge(config, results["judge"]))


def _begin_label_ledger(config: Config) -> None:
    """Start the label ledger of a study that predates it, with that study's judge as the first."""
    layout, ledger = config.layout, LabelLedger(config.layout.label_ledger)
    if ledger.path.exists():
        return
    judge, known = read_artifact(layout.results, "results")["judge"], {}
    with (layout.tables / "pairs.csv").open(encoding="utf-8-sig", newline="") as file:
        ledger.record_judge(judge_event({"judge": judge, "rows": csv.DictReader(file)}))
    for name in (config.judge.rubric, judge["rubric"]):
        with suppress(AuditError):
            rubric = load_rubric(name)
            known[rubric.digest] = rubric.definitions
    ledger.record_rubric(judge["rubric_digest"], known.get(judge["rubric_digest"]))
