"""The stages from labels to results.json, and from that to what people read."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from roundtrip_audit.config.gates import BLEND, TRACKS, scored_separately
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.pipeline.stamps import Stamp, read_stamps
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.records import Json
from roundtrip_audit.report.files import FIGURE_FILES, TABLE_FILES
from roundtrip_audit.store.artifacts import read_artifact, write_artifact, write_text


def analysis(config: Config) -> Iterator[Job]:
    """Compute every number that the report shows."""
    layout, after = config.layout, ["judge", "calibration", "hand_labels"]
    after += [f"gate-{gate}" for gate in scored_separately(config.gates)]
    after += ["second_judge"] if config.second_judge else []

    def settings() -> object:
        predictions = [prediction.digest for prediction in load_predictions(config.predictions)]
        blends = BLEND in config.gates
        if not config.pairs and {name.strip().lower() for name in config.by} - {"source"}:
            raise AuditError(
                f"`by` is {config.by}, but without `pairs` its only choice is 'source'"
            )
        groups = config.corpus.bins, config.by
        return [config.analysis.model_dump(), groups, config.seed, blends, predictions]

    yield Job(
        "analysis",
        "Compute the results",
        partial(_write_results, config),
        [layout.results, layout.marks, *map(layout.recommended, TRACKS)],
        after=after,
        requires=["corpus"] if config.by and not config.pairs else [],  # for the sentences' sources
        settings=settings,
        cheap=True,
    )


def report(config: Config) -> Iterator[Job]:
    """Write results.md, report.html, their figures and tables, and the write-up."""
    layout = config.layout
    figures = [layout.figures / name for name in FIGURE_FILES]
    tables = [layout.tables / name for name in TABLE_FILES]
    yield Job(
        "report",
        "Write the report",
        partial(_write_report, config),
        [layout.markdown, layout.html, layout.paper, layout.methods, layout.references],
        optional_outputs=[*figures, *tables, layout.changes, layout.changes_markdown],
        after=["analysis"],
        requires=["analysis"],
        cheap=True,
    )


def _write_results(config: Config) -> None:
    from roundtrip_audit.analysis.results import write_results

    write_results(config)


def _write_report(config: Config) -> None:
    from roundtrip_audit.analysis.history import record_run
    from roundtrip_audit.analysis.labelled import read_finished
    from roundtrip_audit.report.figures import write_figures
    from roundtrip_audit.report.markdown import changes_markdown, results_markdown
    from roundtrip_audit.report.page import results_page
    from roundtrip_audit.report.paper import write_paper
    from roundtrip_audit.report.tables import write_tables
    from roundtrip_audit.stats.table import with_substituted

    layout = config.layout
    table, results = read_finished(layout)
    marks = read_artifact(layout.marks, "marks")
    if changes := record_run(layout, results, table, _judge_parts(config, results["judge"])):
        write_artifact(layout.changes, "changes", **changes)
        write_text(layout.changes_markdown, changes_markdown(changes))
    marks["changed"] = changes["pairs"] if changes else []
    table = with_substituted(table, marks["substituted"])
    figures = write_figures(results, table, layout.figures)
    write_tables(results, table, layout.tables, keep=list(layout.tables.glob("*")))
    write_paper(results, figures, layout)
    write_text(layout.html, results_page(results, table, marks, figures))
    write_text(layout.markdown, results_markdown(results, figures))


def begin_history(config: Config) -> None:
    """Before a run replaces a report that an earlier release made, put that one in the history."""
    if config.layout.results.exists() and not config.layout.history.exists():
        from roundtrip_audit.analysis.history import record_run
        from roundtrip_audit.analysis.labelled import read_finished

        with suppress(AuditError):
            table, results = read_finished(config.layout)
            record_run(config.layout, results, table, _judge_parts(config, results["judge"]))


def _judge_parts(config: Config, judge: Json) -> dict[str, str]:
    from roundtrip_audit.analysis.history import judge_parts

    rubric = None
    with suppress(AuditError):  # an archive may lack the file, or it may have been edited since
        if (found := load_rubric(config.judge.rubric)).digest == judge.get("rubric_digest"):
            rubric = found
    return judge_parts(judge, rubric, read_stamps(config.layout).get("judge", Stamp()).used)
