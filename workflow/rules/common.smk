# The settings, input functions and resource functions that the rules share.

from functools import cache
from math import ceil

from roundtrip_audit.config.codecs import CODECS
from roundtrip_audit.config.gates import (
    ANSWERS,
    ROUND_TRIPS,
    TRACKS,
    entry_of,
    full_name,
    scored_separately,
    settings_used_by,
)
from roundtrip_audit.config.hardware import free_gpu_bytes, visible_gpus
from roundtrip_audit.config.judges import LOCAL_MODEL
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.judges.rubric import has_shipped_wording, load_rubric
from roundtrip_audit.report.files import FIGURE_FILES, TABLE_FILES
from roundtrip_audit.stages import adapter_files, inputs

SETTINGS_FILE = study.settle(rules.all.input.markdown)
CODEC = "codec", *CODECS, "decoding", "transforms", "language", "watch"
GPU = int("cuda" in settings.device)  # for a cluster's queue
MODEL_MB = 8000
# The second rater's chat model needs 9 GB, which must be left however much the judge has taken.
BOTH_RATERS_BYTES = 24 * 10**9
ENVIRONMENT = "../../envs/environment.yaml"

# `named` makes params of settings. `receipt` is explained in pipeline/receipts.py.
named, receipt = study.settings, study.receipt


# Snakemake would delete a job's outputs before it starts, even one that the user has edited.
outputflags:
    update,


wildcard_constraints:
    shard=r"\d+",
    system="|".join(map(re.escape, settings.each_system)) or "-",


def all_settings(wildcards, threads):
    """A param that gives a stage the path of its settings file, and never triggers a rerun.

    Snakemake leaves a param that takes `threads` out of its comparison, so the named ones decide.
    """
    return str(SETTINGS_FILE)


def files(sources):
    """An input function for the user's files, which `sources` finds in the settings."""
    return study.files(lambda config, _: sources(config))


def gate_files(gate, kind):
    """An input function for a gate's files. `gate` finds its name in the wildcards."""
    return study.files(lambda config, wildcards: inputs.gate_files(config, gate(wildcards), kind))


def gate_settings(gate):
    """A param of the settings that a gate reads. `gate` finds its name in the wildcards."""

    def used(wildcards):
        keys = settings_used_by(gate(wildcards)) - {"out", "device"}
        return settings.model_dump(mode="json", include={*keys, "watch"})

    return used


def subcategories(wildcards):
    """A param of the rubric's sub-categories, the only part of it that labelled files need."""
    return load_rubric(settings.judge.rubric).parents


def weights_of(*slugs):
    """The `weights` rule's outputs, for each of these systems that uses SONAR."""
    using = [slug for slug in slugs if settings.each_system[slug].codec == "sonar"]
    return [settings.each_system[slug].layout.weights for slug in using]


def codec_shards(wildcards):
    slug = wildcards.get("system", "")
    job = f"system-{slug}" if slug else "roundtrip"
    system = settings.each_system[slug]
    return shards_of(job, can_keep=system.watch or not system.own_parts)


def gate_gpu(wildcards):
    return gpu_of_gate(wildcards.gate)


def gpu_of_gate(gate):
    return 0 if entry_of(gate).module in ("measured", "changed_words", "reasoning") else GPU


def gpu_of(rater):
    return GPU if rater and rater.kind in ("nli", "local", "own") else 0


def trained_verifier(gate, folder):
    """The adapter that this study trains, if the gate needs it."""
    return adapter_files(folder) if gate == "verifier" and not settings.verifier.adapter else []


def shards_of(job, can_keep):
    """The markers of a job's scattered shards. There are none unless its work can be stored."""
    count = settings.shard_count if can_keep else 1
    return [out.logs / f"{job}-shard-{n}.done" for n in range(count) if count > 1]


def model_threads(wildcards):
    """The threads of a model's job: all the cores, split evenly if there are several GPUs."""
    return ceil(workflow.cores / max(settings.gpus, 1))


@cache
def raters_share_the_gpu():
    """Whether this machine's one GPU has room for both raters, where their models are known."""
    judge, second = settings.judge, settings.second_judge
    return (
        settings.gpus == 1
        and not workflow.non_local_exec
        and second is not None
        and judge.kind == second.kind == "nli"
        and second.rubric_reader == LOCAL_MODEL
        and has_shipped_wording(load_rubric(judge.rubric))  # or it may load a chat model too
        and free_gpu_bytes(*visible_gpus()) >= BOTH_RATERS_BYTES
    )


def rater_threads(wildcards):
    return max(workflow.cores // 2, 1) if raters_share_the_gpu() else model_threads(wildcards)


def stage(name, part="''", shard=False):
    """The shell command that runs a stage. The rule's first input must be its receipt."""
    command = (
        f"roundtrip-audit stage {name} {part} --configfile {{params.config:q}} --log {{log:q}}"
    )
    return command + (" --shard {wildcards.shard}" if shard else " -- {input:q}")
