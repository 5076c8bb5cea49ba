"""A run's results as Python shows them: in a few lines, or in a notebook's cell."""

from roundtrip_audit.report.cells import rate
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.report.markdown import results_text
from roundtrip_audit.report.page import as_html
from roundtrip_audit.stats.shapes import Results
from roundtrip_audit.text.diff import visible

MOST_CONDITIONS = 8
# A style sheet would reach the whole notebook. Translucent colours suit light and dark themes.
STYLES = {"del": "background:#f433", "ins": "background:#2b53"}
STYLES |= dict.fromkeys(["th", "td"], "text-align:left")


def in_brief(results: Results) -> str:
    study = ReportView(results)
    rates = [
        f"{visible(study.named(name).text)} {rate(result['rate']).show()}".lstrip()
        for name, result in study.conditions.items()
    ]
    if more := rates[MOST_CONDITIONS:]:
        rates[MOST_CONDITIONS:] = [f"and {len(more):,} more in `rates`"]
    return "\n  ".join([f"Audit of {results['totals']['pairs']:,} pairs, {study.flagged}:", *rates])


def first_screen(results: Results) -> str:
    """The report's first screen as HTML, without the figure."""
    html, _ = as_html(results_text(results, {}, explorer=None, first_screen_only=True))
    for tag, style in STYLES.items():
        html = html.replace(f"<{tag}>", f'<{tag} style="{style}">')
    html = html.replace('<td class="short">', f'<td style="{STYLES["td"]}">')
    # These classes keep MathJax from typesetting what stands between a text's dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">{html}</div>'
