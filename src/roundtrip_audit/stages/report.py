"""Stage: results.md, report.html, and their figures and tables."""

from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import read_artifact, write_text
from roundtrip_audit.labelled import read_labelled
from roundtrip_audit.report.figures import write_figures
from roundtrip_audit.report.markdown import results_markdown
from roundtrip_audit.report.page import results_page
from roundtrip_audit.report.tables import write_tables


def run(config: Config) -> None:
    layout = config.layout
    results = read_artifact(layout.results, "results")
    table, _ = read_labelled(layout, results["run"]["length_bins"])
    figures = write_figures(results, table, layout.figures)
    write_tables(results, table, layout.tables)
    write_text(layout.html, results_page(results, table, figures))
    write_text(layout.markdown, results_markdown(results, figures))
