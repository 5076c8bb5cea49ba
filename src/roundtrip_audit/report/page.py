"""report.html: the findings and every pair, in one file that works offline."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
from markdown_it import MarkdownIt
from markdown_it.token import Token

from roundtrip_audit.analysis.history import Changes
from roundtrip_audit.records import Json
from roundtrip_audit.report.cells import Filters
from roundtrip_audit.report.explorer import explorer_data
from roundtrip_audit.report.markdown import ENVIRONMENT, anchor, results_text
from roundtrip_audit.stats.shapes import Results

EMBEDDED = "data:image/svg+xml;base64,"
EVERY_PAIR = {"label": ""}
KEPT_TAGS = ("<del>", "</del>", "<ins>", "</ins>", '<span dir="rtl">', "</span>", "<br>")
ALLOWED_TAGS = {tag: tag for tag in KEPT_TAGS} | {"<sub>": "<small>", "</sub>": "</small>"}
COUNT = r'<a href="[^"]*">[\d,]+</a>'
FRACTION = re.compile(rf"\({COUNT} of {COUNT}\)|{COUNT} of {COUNT}")
SHORT_CELL = re.compile(r"<td>(?=[^<]{,20}</td>)")


class _Renderer(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Allow only our filters and embedded figures, so the page can load nothing else."""
        return url.startswith(("#", EMBEDDED))


def results_page(
    results: Results,
    table: pd.DataFrame,
    marks: Json,
    figures: Mapping[str, Path],
    changes: Changes | None = None,
) -> str:
    images = {name: EMBEDDED + name for name in figures}
    body, outline = as_html(results_text(results, images, _link, "", changes))
    for name, path in figures.items():  # only now, since the parser is slow over a long address
        svg = base64.b64encode(path.with_suffix(".svg").read_bytes()).decode()
        body = body.replace(f'<img src="{images[name]}"', f'<img src="{EMBEDDED}{svg}"')
    data = explorer_data(results, table, marks)
    # With "<" spelt out, no text can close the script element that holds it.
    pairs = json.dumps(data, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")
    return ENVIRONMENT.get_template("page.html").render(body=body, outline=outline, pairs=pairs)


def _link(count: int, filters: Filters | None) -> str:
    return f"{count:,}" if filters is None else f"[{count:,}](#{urlencode(filters or EVERY_PAIR)})"


def as_html(markdown: str) -> tuple[str, list[Json]]:
    """The report as HTML, and an outline of its headings."""
    parser = _Renderer("commonmark").enable("table").disable("html_block")
    parser.add_render_rule("html_inline", _allowed_tag)
    parser.add_render_rule("table_open", lambda *_: '<div class="table"><table>')
    parser.add_render_rule("table_close", lambda *_: "</table></div>")
    tokens = parser.parse(markdown)
    outline = _name_headings(tokens)
    html = SHORT_CELL.sub('<td class="short">', parser.renderer.render(tokens, parser.options, {}))
    return FRACTION.sub(r'<span class="fraction">\g<0></span>', html), outline


def _allowed_tag(_: object, tokens: Sequence[Token], at: int, *__: object) -> str:
    return ALLOWED_TAGS.get(tokens[at].content) or escape(tokens[at].content)


def _name_headings(tokens: Sequence[Token]) -> list[Json]:
    outline = []
    for at, token in enumerate(tokens):
        if token.type == "heading_open" and token.tag in ("h2", "h3"):
            title = "".join(part.content for part in tokens[at + 1].children or ())
            name = anchor(title) + (f"-{at}" if token.tag == "h3" else "")  # h3s may share a title
            token.attrSet("id", name)
            outline.append({"id": name, "title": title, "level": token.tag})
    return outline
