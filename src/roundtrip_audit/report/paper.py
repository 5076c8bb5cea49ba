"""The write-up: a methods paragraph, its references, the main tables, and a document of them."""

import re
from collections.abc import Iterable
from importlib.resources import files

from roundtrip_audit.config.paths import Layout
from roundtrip_audit.report.contents import accuracy, report_tables
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.report.files import LATEX_TABLES
from roundtrip_audit.report.latex import latex_table, render
from roundtrip_audit.stats.shapes import Results
from roundtrip_audit.store.artifacts import write_text

SOURCES = {"sotu": "State of the Union addresses", "factbook": "the CIA World Factbook"}


def write_paper(results: Results, figures: Iterable[str], layout: Layout) -> None:
    study = ReportView(results)
    tables = {name: table for name, table in report_tables(study, LATEX_TABLES).items() if table}
    for name, table in tables.items():
        write_text(layout.tables / f"{name}.tex", latex_table(table))
    paragraph = methods(results)
    write_text(layout.methods, paragraph)
    write_text(layout.references, references(paragraph))
    write_text(layout.paper, render("paper.tex", tables=tables, figures=figures, study=study))


def methods(results: Results) -> str:
    conditions, corpus = results["conditions"].values(), results["run"]["corpus"]
    scores = [score for result in conditions for score in result["scores"].items()]
    rated = (name for name, gate in scores if gate["auroc"]["value"] is not None)
    return render(
        "methods.tex",
        **results,
        study=ReportView(results),
        accuracy=accuracy,
        sources=[SOURCES.get(name, name) for name in corpus["sources"]] if corpus else [],
        rated_gates=list(dict.fromkeys(rated)),
        calibrated=any(way["gate"] for each in conditions for way in each["recommended"].values()),
    )


def references(paragraph: str) -> str:
    """The BibTeX entries that a paragraph cites. A user's text is escaped, and so can't cite."""
    cited = set(re.findall(r"\\cite\{(\w+)\}", paragraph))
    known = (files("roundtrip_audit.report") / "templates/paper/references.bib").read_text("utf-8")
    entries = re.finditer(r"(?ms)^@\w+\{(\w+),.*?^\}\n", known)
    return "\n".join(entry[0] for entry in entries if entry[1] in cited)
