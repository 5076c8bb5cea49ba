"""Markdown from templates. Users' text goes through `text`, so that it stays text."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from roundtrip_audit.analysis.history import Changes
from roundtrip_audit.config.codecs import KINDS
from roundtrip_audit.records import FILE, Json
from roundtrip_audit.report import cells, contents
from roundtrip_audit.report.cells import Cell, Number, Table, unlinked
from roundtrip_audit.report.contents import accuracy, checking, headline
from roundtrip_audit.report.contents.changes import changed_labels, changed_rates
from roundtrip_audit.report.contents.gates import cost
from roundtrip_audit.report.contents.reference import beside_reference
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.report.contents.words import MOST_CONDITIONS, losing
from roundtrip_audit.stats.shapes import Results
from roundtrip_audit.text.diff import Change, in_lines, page_diff, right_to_left
from roundtrip_audit.text.identification import language_name

SPECIAL = re.compile(
    r"[\\`*\[\]|~&$#]|[<>](?! )|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\."
)
CONTENTS = re.compile(r"(?<!\\)<contents>")  # in a user's text, a backslash comes before it
FIGURE = re.compile(r"[\d,]+ of [\d,]+|[\d.,]+ times")
FIRST_TABLES = ("headline", "telling_examples")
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
    accuracy=accuracy,
    checking=checking,
    headline=headline,
    beside_reference=beside_reference,
    changed_labels=changed_labels,
    changed_rates=changed_rates,
    in_words_table=partial(losing, most=MOST_CONDITIONS),
)
ENVIRONMENT.filters.update(
    text=text,
    diff=diff,
    cost=cost,
    language=language_name,
    finding=finding,
    bold_figure=lambda words: FIGURE.sub(r"**\g<0>**", words, count=1),
    counted=cells.counted,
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
    explorer: str | None = "report.html",
    changes: Changes | None = None,
    first_screen_only: bool = False,
) -> str:
    """The report in Markdown.

    `number` writes a count of pairs, given the filters for them. `explorer` is the page that the
    findings link to, and `changes` adds a line on what has moved since an earlier run.
    """
    study, wanted = ReportView(results), FIRST_TABLES if first_screen_only else contents.TABLES
    rendered = render(
        "results.md",
        **results,
        images=images,
        changes=changes,
        see=partial(link, explorer),
        study=study,
        first_screen_only=first_screen_only,
        tables=contents.report_tables(study, wanted),
        left_out=contents.left_out,
        show=partial(table, number=number),
        pairs=lambda count, **filters: number(count, filters),
        of_the_file=lambda found, among, **which: in_prose(
            cells.rate(found, {"compared": FILE, **among}, **which), number
        ),
    )
    links = (f"[{title}](#{anchor(title)})" for title in re.findall(r"(?m)^## (.*)", rendered))
    return CONTENTS.sub(lambda _: " \u00b7 ".join(links), rendered, count=1)


def changes_markdown(changes: Changes) -> str:
    return render("changes.md", **changes, changes=changes, show=table)
