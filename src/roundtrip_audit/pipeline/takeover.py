"""Taking over finished work that has no stamp of today's: a release's, or a renamed system's."""

import json
import logging
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.systems import slug
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.pipeline.first_release import first_stamp_name
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.pipeline.outputs import refuse
from roundtrip_audit.pipeline.plan import Plan
from roundtrip_audit.pipeline.stamps import UNKNOWN, Content, Stamp, read_stamps, write_stamp
from roundtrip_audit.plugins.parts import fingerprint, load_part
from roundtrip_audit.plugins.released_code import released_fingerprint
from roundtrip_audit.plugins.usage import recording
from roundtrip_audit.records import digest
from roundtrip_audit.store.artifacts import is_artifact

SLACK_SECONDS = 2  # Snakemake touched a job's files and its stamp one after another
LOAD_PARTS = f"import sys, {__name__} as t; t.print_loaded_files(sys.argv[1], sys.stdin.read())"

log = logging.getLogger(__name__)


def open_plan(config: Config, load_parts: bool = False) -> Plan:
    """The plan, with the stamps that it would have after `take_over`. Nothing is written."""
    plan = Plan(config)
    plan.stamps |= _released_stamps(plan, load_parts)
    plan.stamps |= _renamed_systems(plan)
    return plan


def take_over(config: Config) -> Plan:
    """The plan, once each stamp that it inherits is in the folder. The caller holds the lock."""
    plan, layout = open_plan(config, load_parts=True), config.layout
    if not plan.stamps:  # Snakemake replaces a log without asking
        logs = (layout.logs / f"{job}.{kind}" for job in plan.jobs for kind in ("log", "tsv"))
        refuse([] if any(layout.stamps.glob("*.*")) else list(filter(Path.exists, logs)))
    stored = read_stamps(layout)
    for name, stamp in plan.stamps.items():
        if stamp != stored.get(name):
            if stamp.recipe and (job := plan.jobs.get(name)):
                stamp = plan.stamps[name] = _copied(plan, job, stamp)
            write_stamp(layout, name, stamp)
    return plan


def _released_stamps(plan: Plan, load_parts: bool) -> dict[str, Stamp]:
    """They were made under today's settings, or else under those that the folder records."""
    layout, found = plan.layout, {}
    files = [file for file in layout.stamps.glob("*.*") if file.suffix not in (".stamp", ".json")]
    if plan.stamps and not files:
        return {}
    plans = [plan]
    with suppress(AuditError, OSError):
        plans.insert(0, Plan(load_config([layout.settings], {"out": layout.root})))
    if not plan.stamps and (files or len(plans) > 1):
        for record in (layout.settings, *layout.given_tables.values()):
            found[record.stem] = Stamp(_claims(plan, Job(record.stem, "", print, [record]), files))
    for each in plans:
        for job in each.jobs.values():
            theirs = [file for file in files if file.name.partition(".")[0] == job.name]
            if (plan.stamps | found).get(job.name, Stamp()).recipe:
                continue
            if theirs and (stamp := _finished(each, job)):
                loads = load_parts and job.parts
                found[job.name] = (
                    _with_loaded_files(each, job, stamp, theirs[0]) if loads else stamp
                )
            elif job.name not in plan.stamps | found and (theirs or _has_run(each, job)):
                found[job.name] = Stamp(_claims(plan, job, theirs))
    return found


def _has_run(plan: Plan, job: Job) -> bool:
    """Whether a folder without stamps holds an artifact of this job, or of the one before it."""
    files = (file for each in (job.name, *job.after) for file in plan.jobs[each].outputs)
    return not plan.stamps and any(map(is_artifact, files))


def _claims(plan: Plan, job: Job, stamps: list[Path]) -> dict[str, Content]:
    """A release's files. One that is newer than its stamps, or of another size, may be edited."""
    ended = max((stamp.stat().st_mtime for stamp in stamps), default=0) + SLACK_SECONDS
    sizes = _recorded_sizes(stamps)
    claims = {}
    for file in filter(Path.is_file, job.files):
        name, stat = plan.layout.name(file), file.stat()
        if not sizes or name in sizes or file not in job.optional_outputs:
            as_left = stat.st_mtime <= ended and sizes.get(name, stat.st_size) == stat.st_size
            claims[name] = Content.of(file) if as_left else UNKNOWN
    return claims


def _recorded_sizes(stamps: list[Path]) -> dict[str, int]:
    """Release c17fa28 listed a job's files in its stamp, each with its size and time."""
    sizes: dict[str, int] = {}
    for stamp in stamps:
        with suppress(ValueError):
            sizes |= {name: size for name, (size, _) in json.loads(stamp.read_text()).items()}
    return sizes


def _finished(plan: Plan, job: Job) -> Stamp | None:
    """The stamp that a costly job would have written, if a release finished it as it is now."""
    if job.cheap or not (file := _released_stamp(plan, job)):
        return None
    for earlier in plan.up_to(job.after):  # one of them may have been forced to run again since
        before = not earlier.cheap and _released_stamp(plan, earlier)
        if before and before.stat().st_mtime > file.stat().st_mtime:
            return None

    def result(name: str) -> str:
        return digest(plan.recipe(name), {each: result(each) for each in plan.jobs[name].after})

    outputs = {plan.layout.name(output): UNKNOWN for output in job.outputs} | _claims(
        plan, job, [file]
    )
    for name, size in _recorded_sizes([file]).items():
        if (output := plan.layout.root / name).is_file() and output.stat().st_size < size:
            return None
    used = {path: sha for part in job.parts for path, sha in released_fingerprint(part)[1].items()}
    inputs: dict[str, str | None] = {name: result(name) for name in job.after}
    return Stamp(outputs, plan.recipe(job.name), inputs, used, None, result(job.name))


def _released_stamp(plan: Plan, job: Job) -> Path | None:
    def second_digest(name: str) -> str:
        """Release c17fa28's, which differs only in how it knew users' parts."""
        earlier = plan.jobs[name]
        text = json.dumps(earlier.settings())
        for part in earlier.parts:
            text = text.replace(fingerprint(part), released_fingerprint(part)[0])
        return digest(list(map(second_digest, earlier.after)), json.loads(text), earlier.versions)

    with suppress(AuditError):
        plan.recipe(job.name)
        for name in (
            f"{job.name}.{second_digest(job.name)}.done",
            first_stamp_name(plan, job.name),
        ):
            if name and (plan.layout.stamps / name).exists():
                return plan.layout.stamps / name
    return None


def print_loaded_files(job: str, settings: str) -> None:
    """Load the user's parts that a job runs, and print the files that they read as JSON."""
    config = Config.model_validate_json(settings)
    with recording() as used:
        for part in Plan(config).jobs[job].parts:
            load_part(part, "part")
        if job in ("judge", "second_judge"):  # which also claims the verdicts that it gave then
            label_pairs([], getattr(config, job), config.cache_path, "cpu", watch=config.watch)
    print("", json.dumps(used), sep="\n")


def _with_loaded_files(plan: Plan, job: Job, stamp: Stamp, file: Path) -> Stamp:
    """No release recorded a part's checkpoint, so load the part once to see what it reads."""
    # In a process of its own, since this one would keep the model's memory.
    command, settings = [sys.executable, "-c", LOAD_PARTS, job.name], plan.config.model_dump_json()
    trial = subprocess.run(command, input=settings, capture_output=True, text=True)
    loaded = {} if trial.returncode else json.loads(trial.stdout.splitlines()[-1])
    doubted = [
        path
        for path in loaded.keys() - stamp.used.keys()
        if Path(path).stat().st_mtime > file.stat().st_mtime
    ]
    if doubted or trial.returncode:
        log.warning(
            "The %s job is taken over from an earlier release, which did not record %s. If that "
            "has changed since the job ran, add `--forcerun %s`.",
            *(job.name, ", ".join(doubted) or "the files that your code reads", job.rule),
        )
    return replace(stamp, used=loaded | stamp.used)


def _renamed_systems(plan: Plan) -> dict[str, Stamp]:
    """So that neither renaming a system nor giving a study `systems` repeats a round trip."""
    differences = {f"system-{slug(name)}": entry for name, entry in plan.config.systems.items()}
    recipes: dict[str, str] = {}
    found: dict[str, Stamp] = {}
    for job in differences:
        with suppress(AuditError):
            recipes[job] = plan.recipe(job)
    for job, recipe in recipes.items():
        # Two that are alike but for their `device`, say, are there to be run apart.
        alike = [other for other in recipes if recipes[other] == recipe]
        taken = any((plan.stamps | found).get(other, Stamp()).recipe == recipe for other in alike)
        if job in plan.stamps or taken or (len(alike) > 1 and differences[job]):
            continue
        for stamp in plan.stamps.values():
            if stamp.recipe == recipe and all(
                (plan.layout.root / f).exists() for f in stamp.outputs
            ):
                found[job] = stamp
    return found


def _copied(plan: Plan, job: Job, stamp: Stamp) -> Stamp:
    """The stamp with the job's own files, which are copied if they lie under another's name."""
    places, outputs = {file.name: file for file in job.files}, {}
    for name, content in stamp.outputs.items():
        source, place = plan.layout.root / name, places[Path(name).name]
        if source != place:
            refuse([place] if place.exists() else [])
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, place)
        outputs[plan.layout.name(place)] = content
    return replace(stamp, outputs=outputs)
