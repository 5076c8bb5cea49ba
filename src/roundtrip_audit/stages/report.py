"""The stages from labels to results.json, and from that to what people read."""

from contextlib import suppress

from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.records import Json
from roundtrip_audit.store.artifacts import read_artifact, write_artifact, write_text


def analyse(config: Config) -> None:
    """Compute every number that the report shows."""
    from roundtrip_audit.analysis.results import write_results

    write_results(config)


def write_report(config: Config) -> None:
    """Write results.md, report.html, their figures and tables, and the write-up."""
    from roundtrip_audit.analysis.history import record_run
    from roundtrip_audit.analysis.labelled import read_finished
    from roundtrip_audit.report import figures, markdown, page, paper, tables
    from roundtrip_audit.stats.table import with_substituted

    layout = config.layout
    table, results = read_finished(layout)
    marks = read_artifact(layout.marks, "marks")
    if changes := record_run(layout, results, table, describe_judge(config, results["judge"])):
        write_artifact(layout.changes, "changes", **changes)
        write_text(layout.changes_markdown, markdown.changes_markdown(changes))
    marks["changed"] = changes["pairs"] if changes else []
    table = with_substituted(table, marks["substituted"])
    drawn = figures.write_figures(results, table, layout.figures)
    tables.write_tables(results, table, layout.tables, keep=list(layout.tables.glob("*")))
    paper.write_paper(results, drawn, layout)
    write_text(layout.html, page.results_page(results, table, marks, drawn, changes))
    images = {name: layout.name(path) for name, path in drawn.items()}
    write_text(layout.markdown, markdown.results_text(results, images))


def describe_judge(config: Config, judge: Json) -> dict[str, str]:
    """Describe the judge and its rubric in the form that the run history records."""
    from roundtrip_audit.analysis.history import judge_parts

    rubric = None
    with suppress(AuditError):  # an archive may lack the file, or it may have been edited since
        if (found := load_rubric(config.judge.rubric)).digest == judge.get("rubric_digest"):
            rubric = found
    return judge_parts(judge, rubric)
