"""Markdown from templates. Users' text goes through `text`, so that it stays text."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from roundtrip_audit.analysis.history import Changes
from roundtrip_audit.config.codecs import KINDS
from roundtrip_audit.records import FILE, Json
from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import Cell, Filters, Table
from roundtrip_audit.report.changes import overview, rates_table
from roundtrip_audit.report.contents import left_out, report_tables
from roundtrip_audit.report.contents.checking import confusion, raters
from roundtrip_audit.report.contents.gates import cost
from roundtrip_audit.report.contents.headline import commonest
from roundtrip_audit.report.contents.reference import beside_reference
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.report.contents.words import MOST_CONDITIONS, losing
from roundtrip_audit.stats.shapes import Results
from roundtrip_audit.text.diff import Change, in_lines, page_diff, right_to_left
from roundtrip_audit.text.identification import language_name

SPECIAL = re.compile(
    r"[\\`*\[\]|~&$#]|[<>](?! )|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\."
)
CONTENTS = re.compile(r"(?<!\\)<contents>")  # in a user's text, a backslash comes before it
FIGURE = re.compile(r"[\d,]+ of [\d,]+|[\d.,]+ times")
Number = Callable[[int, Filters | None], str]
TAGS = {"removed": "del", "added": "ins"}  # ~~ and ** fail beside punctuation and within Chinese


def text(value: object) -> str:
    return SPECIAL.sub(r"\\\g<0>", in_lines(str(value))).replace("\n", "<br>")


def diff(pair: Json) -> str:
    parts = page_diff(pair["original"], pair["reconstruction"])
    shown = "".join(_marked(*part) for part in parts).replace("</del><ins>", "</del> <ins>").strip()
    return f'<span dir="rtl">{shown}</span>' if right_to_left(pair["original"]) else shown


def _marked(change: Change, words: str) -> str:
    if change == "same":
        return text(words)
    before, inner, after = words.partition(words.strip() or words)
    return f"{text(before)}<{TAGS[change]}>{text(inner)}</{TAGS[change]}>{text(after)}"


def unlinked(count: int, filters: Filters | None = None) -> str:
    return f"{count:,}"


def cell(content: Cell, number: Number = unlinked) -> str:
    if content.pair:
        return diff(content.pair)
    strong = "**" if content.strong else ""
    return content.show(lambda words: f"{strong}{text(words)}{strong}", _quiet, number)


def _quiet(interval: str) -> str:
    return f"<sub>{interval if interval.startswith('[') else text(interval)}</sub>"


def in_prose(content: Cell, number: Number = unlinked) -> str:
    return f"undefined ({text(content.missing)})" if content.missing else cell(content, number)


def table(content: Table, number: Number = unlinked) -> str:
    if not content:
        return ""
    names = {row.get("Condition", Cell()).text for row in content.rows}
    if len(names) == 1 and (name := names.pop()):
        rows = [{key: row[key] for key in row if key != "Condition"} for row in content.rows]
        return f"Under {text(name)}:\n\n{table(Table(content.title, rows), number)}"
    body = ([cell(each, number) for each in row] for row in content.body)
    heading, *lines = (f"| {' | '.join(row)} |" for row in (map(text, content.columns), *body))
    return "\n".join(
        [heading, "|" + "---|" * len(content.columns), *lines, "", text(content.note), ""]
    )


def link(page: str | None, words: str, **filters: object) -> str:
    """A link to the explorer's view of some pairs, or nothing if there is no `page` to open."""
    return "" if page is None else f"[{words}]({page}#{urlencode(filters)})"


def finding(lines: str) -> str:
    """One item of the first screen's findings. Its "*" keeps them apart from the list above."""
    return "* " + re.sub(r"\n\s*", " ", lines.strip()) + "\n" if lines.strip() else ""


def anchor(heading: str) -> str:
    """The anchor that GitHub gives this heading."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


ENVIRONMENT = Environment(
    loader=PackageLoader("roundtrip_audit.report"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
ENVIRONMENT.globals.update(
    CODECS=KINDS,
    commonest=commonest,
    raters=raters,
    in_words_table=partial(losing, most=MOST_CONDITIONS),
    beside_reference=beside_reference,
    overview=overview,
)
ENVIRONMENT.filters.update(
    text=text,
    diff=diff,
    cost=cost,
    language=language_name,
    finding=finding,
    bold_figure=lambda words: FIGURE.sub(r"**\g<0>**", words, count=1),
    counted=lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    figures=cells.figures,
    p_value=cells.p_value,
    rate=lambda estimate: in_prose(cells.rate(estimate)),
    points=lambda estimate: in_prose(cells.points(estimate)),
    score=lambda estimate, decimals=2: in_prose(cells.score(estimate, decimals)),
    percent=lambda value: f"{cells.percent(value)}%",
    fixed=lambda value, decimals: "n/a" if value is None else f"{value:.{decimals}f}",
    number="{:,}".format,
)


def render(template: str, **values: Any) -> str:
    rendered = ENVIRONMENT.get_template(template).render(**values)
    return re.sub(r"\n{3,}", "\n\n", rendered).strip() + "\n"


def results_text(
    results: Results,
    images: Mapping[str, str],
    number: Number = unlinked,
    explorer: str = "report.html",
    changes: Changes | None = None,
) -> str:
    """The report in Markdown.

    `number` writes a count of pairs, given the filters for them. `explorer` is the page that the
    findings link to, and `changes` adds a line on what has moved since an earlier run.
    """
    study, tables = Study(results), report_tables(results)
    rendered = render(
        "results.md",
        **results,
        images=images,
        changes=changes,
        see=partial(link, explorer),
        study=study,
        tables=tables,
        confusions={name: confusion(name, rater) for name, rater in raters(study).items()},
        left_out=left_out(study, tables),
        show=partial(table, number=number),
        pairs=lambda count, **filters: number(count, filters),
        of_the_file=lambda found, among, **which: in_prose(
            cells.rate(found, {"compared": FILE, **among}, **which), number
        ),
    )
    links = (f"[{title}](#{anchor(title)})" for title in re.findall(r"(?m)^## (.*)", rendered))
    return CONTENTS.sub(lambda _: " \u00b7 ".join(links), rendered, count=1)


def first_screen_text(results: Results) -> str:
    study, tables = Study(results), report_tables(results, ["headline", "telling_examples"])
    shared = {
        "study": study,
        "tables": tables,
        "show": table,
        "pairs": lambda count, **_: unlinked(count),
    }
    shared |= {"see": partial(link, None), "changes": None}
    return render("results.md", **results, **shared, images={}, first_screen_only=True)


def results_markdown(results: Results, figures: Mapping[str, Path]) -> str:
    images = {name: f"{path.parent.name}/{path.name}" for name, path in figures.items()}
    return results_text(results, images)


def changes_markdown(changes: Changes) -> str:
    rates = table(rates_table(changes))
    return render("changes.md", **changes, changes=changes, rates_table=rates)
