"""The commands and their arguments."""

import atexit
import gc
import json
import logging
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option, Typer

from roundtrip_audit.cli import log_to
from roundtrip_audit.errors import AuditError, one_line
from roundtrip_audit.text.diff import visible

if TYPE_CHECKING:
    from roundtrip_audit.config.settings import Config

app = Typer(
    help="Find what a text autoencoder makes up.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
log = logging.getLogger(__name__)

ConfigFiles = Annotated[
    list[Path] | None,
    Option("--configfile", help="Settings laid over the defaults and ./config.yaml."),
]


def _config(
    files: list[Path] | None, uses: Collection[str] | None = None, **overrides: Any
) -> "Config":
    from roundtrip_audit.config.loading import load_config

    return load_config(files or [], _set(**overrides), uses)


def _set(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _collect_garbage_rarely() -> None:
    """Run the garbage collector rarely, to speed up imports. Not for a process with tensors."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def _collect_only_young_garbage() -> None:
    """Make full garbage collections rare, in a process that keeps its models to the end.

    Not for a process that runs a plugin, whose open files may be flushed only by the last one.
    """
    gc.set_threshold(*gc.get_threshold()[:2], 1_000)
    atexit.register(gc.freeze)


@app.command(
    context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
    add_help_option=False,
)
def run(context: Context) -> None:
    """Run the workflow here, up to the report or another target."""
    if {"--help", "-h"} & set(context.args):
        print(Path(__file__).with_name("run_help.txt").read_text(), end="")
        return
    _collect_garbage_rarely()
    from roundtrip_audit.cli.running import run_workflow

    raise Exit(0 if run_workflow(context.args) else 1)


@app.command()
def init(folder: Annotated[Path, Argument()] = Path()) -> None:
    """Write a short config.yaml, rubrics and predictions to edit."""
    from roundtrip_audit.cli.starter import write_starter_files

    for path in write_starter_files(folder):
        log.info("Wrote %s", path)


@app.command()
def doctor(configfile: ConfigFiles = None) -> None:
    """Check versions, device, weights, disk and the judge, and say how to mend each."""
    from roundtrip_audit.cli.doctor import examine

    healthy = True
    for finding in examine(_config(configfile)):
        print(f"{'FAIL' if finding.mend else 'ok':<6}{finding.subject:<14}{finding.state}")
        if finding.mend:
            print(f"{'':<20}{finding.mend}")
            healthy = False
    raise Exit(0 if healthy else 1)


@app.command()
def judge(
    file: Annotated[str, Argument(help="A table with `original` and `reconstruction`.")],
    configfile: ConfigFiles = None,
    backend: Annotated[
        str | None, Option(help="auto, nli, local, openai, codex, given or FILE.py:NAME.")
    ] = None,
    rubric: Annotated[str | None, Option(help="v1 to v4, or a path.")] = None,
    model: str | None = None,
    base_url: str | None = None,
    language: Annotated[str | None, Option(help="SONAR's code, such as deu_Latn.")] = None,
) -> None:
    """Label each pair, and print its `id` and its verdict as a line of JSON."""
    from roundtrip_audit.judges.labelling import label_pairs
    from roundtrip_audit.judges.rubric import load_rubric
    from roundtrip_audit.readers.pairs import read_pairs

    settings = _set(backend=backend, rubric=rubric, model=model, base_url=base_url)
    uses = {"out", "device", "language", "columns", "judge", "verdict_cache"}
    config = _config(configfile, uses, judge=settings, language=language)
    pairs = read_pairs(file, load_rubric(config.judge.rubric).parents, config.columns)
    verdicts, _ = label_pairs(
        pairs,
        config.judge,
        config.cache_path,
        config.device,
        watch=config.watch,
        language=config.language,
    )
    for pair, verdict in zip(pairs, verdicts, strict=True):
        print(json.dumps({"id": pair.id, **vars(verdict)}))


@app.command()
def check(
    file: Annotated[
        str, Argument(help="Pairs, vectors, or a table with `question`, `context` and `answer`.")
    ],
    gate: Annotated[
        str, Option(help="A gate's name, FILE.py:NAME, or a run's recommended_*.json.")
    ],
    condition: Annotated[str | None, Option(help="Whose recommendation to use.")] = None,
    out: Annotated[Path | None, Option(help="The run with the adapter or blend.")] = None,
    vectors: Annotated[
        Path | None, Option(help="Those of the table's outputs, in place of originals.")
    ] = None,
    configfile: ConfigFiles = None,
) -> None:
    """Score each row. Prints JSON Lines: id, score (higher is more suspect), reason or flagged."""
    from roundtrip_audit.config.gates import settings_used_by
    from roundtrip_audit.gates.applying import check_file

    config = _config(configfile, settings_used_by(gate), out=out)
    for row in check_file(file, gate, config, condition, vectors):
        print(json.dumps(row))


@app.command()
def decode(
    file: Annotated[Path, Argument(help="Vectors, one a row. A .npy file is streamed.")],
    out: Annotated[Path | None, Option(help="The study that sets the threshold.")] = None,
    condition: Annotated[str | None, Option(help="The one most like your vectors.")] = None,
    threshold: Annotated[float | None, Option(help="In place of the study's.")] = None,
    configfile: ConfigFiles = None,
) -> None:
    """Decode, and repair or withhold suspects. Prints JSON Lines: id, text, status, score."""
    from roundtrip_audit.mitigation.decoder import Decoder
    from roundtrip_audit.progress import Progress
    from roundtrip_audit.readers.vectors import VectorBatches

    vectors, layout = VectorBatches(file), _config(configfile, {"out"}).layout
    out = out or (layout.root if layout.meta.exists() else None)
    decoder = Decoder(out, condition, threshold=threshold, configfiles=configfile or ())
    with Progress("" if sys.stdout.isatty() else "Decoding", vectors.shape[0]) as progress:
        for number, row in enumerate(decoder.stream(vectors), 1):
            print(json.dumps({"id": str(number), **row}))
            progress.advance()


@app.command()
def certify(
    file: Annotated[
        str | None, Argument(help="Questions; without it, the held-out fictional ones.")
    ] = None,
    model: Annotated[str | None, Option(help="A local Transformers model.")] = None,
    adapter: Annotated[Path | None, Option(help="One of out/grounding/arthur/.")] = None,
    configfile: ConfigFiles = None,
) -> None:
    """Print a model's Merlin-Arthur certificate as JSON."""
    from roundtrip_audit.grounding.merlin_arthur import certify_alone

    uses = {"seed", "device", "language", "columns", "grounding", "analysis"}
    config = _config(configfile, uses, grounding=_set(file=file, model=model))
    print(json.dumps(certify_alone(config, adapter), indent=1))


@app.command()
def fit(
    files: Annotated[list[str], Argument(help="Labelled pairs; the first is your target.")],
    to: Annotated[Path, Option(help="Where to write the coefficients.")],
    configfile: ConfigFiles = None,
    description: Annotated[str | None, Option(help="What reports call the data.")] = None,
) -> None:
    """Refit the nli judge on labelled pairs, and print its cross-validated figures."""
    from roundtrip_audit.judges.embedded.fitting import fit_files

    config = _config(configfile, {"device", "columns", "judge", "language"})
    print(json.dumps(fit_files(files, to, config, description), indent=1))


@app.command()
def label(
    file: Annotated[
        Path,
        Argument(help="NAME.html for a page, .xlsx or .csv for a sheet, .jsonl to label here."),
    ],
    out: Annotated[Path | None, Option(help="The run's output folder.")] = None,
    configfile: ConfigFiles = None,
    annotator: Annotated[
        str | None, Option(help="Who labels, if not the NAME of the file.")
    ] = None,
) -> None:
    """Label the run's sample by hand, blind to the judge."""
    from roundtrip_audit.cli.label import label_sample

    config = _config(configfile, {"out", "judge", "hand_labels", "columns"}, out=out)
    label_sample(file, annotator, config)


@app.command()
def compare(
    before: Path,
    after: Path,
    as_json: Annotated[bool, Option("--json", help="Print JSON, not Markdown.")] = False,
    fail_if_worse: Annotated[
        float | None,
        Option(
            metavar="POINTS",
            help="Exit 1 if the interval shows that a rate rose by more percentage points than "
            "this. Runs that can't be compared exit 2.",
        ),
    ] = None,
) -> None:
    """Compare the rates and labels of two output folders."""
    from roundtrip_audit.analysis.run_comparison import compare_runs
    from roundtrip_audit.report.markdown import render

    try:
        found = compare_runs(before, after, fail_if_worse)
    except (AuditError, OSError) as error:
        log.info("Error: %s", visible(one_line(error)))
        raise Exit(2) from None
    if as_json:
        print(json.dumps(found, allow_nan=False, indent=1))
    else:
        print(render("comparison.md", **found), end="")
    if found["check"]:
        if unmatched := sum(found["unmatched"]):
            log.warning("The check leaves out %d pairs that one run lacks.", unmatched)
        for rise in (worse := found["check"]["worse"]):
            said = "Worse: in {condition}, the {rate} rate rose by at least {at_least:.1f} points."
            log.info("%s", visible(said.format(**rise)))
        raise Exit(1 if worse else 0)


@app.command()
def recompute(folder: Annotated[Path, Argument(help="An output folder, or a copy.")]) -> None:
    """Check that a run's pairs and labels give its results.json. Needs no model or server."""
    from roundtrip_audit.pipeline import archive

    differences = archive.recompute(folder)
    print("\n".join(map(visible, differences)) or f"The files in {folder} give its results.json.")
    if differences:
        log.info(
            "An earlier release's archive may differ, as skipped pairs now widen intervals, and "
            "causes now follow the score that beam search uses."
        )
    raise Exit(1 if differences else 0)


@app.command()
def stage(
    name: str,
    part: Annotated[str | None, Argument(help="One of its jobs, such as a gate.")] = None,
    inputs: Annotated[list[Path] | None, Argument(hidden=True)] = None,
    configfile: ConfigFiles = None,
    shard: Annotated[
        int | None, Option(help="Only store this share of the work, counted from 0.")
    ] = None,
    log_file: Annotated[
        Path | None, Option("--log", help="Write every message to this file.")
    ] = None,
) -> None:
    """Run one stage without Snakemake, as its rule does."""
    if log_file:
        log_to(log_file)
    if name in ("subsample", "calibration", "hand_labels", "analysis", "report"):
        _collect_garbage_rarely()
    from roundtrip_audit.pipeline.runner import run_stage

    config = _config(configfile)
    if name == "roundtrip" and config.pairs:
        _collect_garbage_rarely()
    rater = {"judge": config.judge, "second_judge": config.second_judge}.get(name)
    if rater and rater.kind != "own":
        _collect_only_young_garbage()
        # Transformers imports these wherever it finds them, which takes seconds. No rater uses one.
        for unused in ("sklearn", "torchvision", "torchaudio"):
            sys.modules.setdefault(unused, None)  # type: ignore[arg-type]
    started = time.monotonic()
    run_stage(name, config, part, shard, inputs or ())
    if inputs:
        job = " ".join(filter(None, [name, part]))
        print(f"{job}: done in {time.monotonic() - started:,.0f} s", file=sys.stderr)
