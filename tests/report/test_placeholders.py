"""A user's text that looks like part of a template stays text."""

from html import escape
from pathlib import Path

TEXT = r"Put <contents> or \<contents> after {{ body }} and << title >> on page"


def test_a_text_is_not_taken_for_a_placeholder(audit_rows):
    rows = [
        {"original": f"{TEXT} {n}.", "reconstruction": f"{TEXT} {n}0.", "label": "number"}
        for n in range(1, 4)
    ]
    assert audit_rows(rows).report.count("[Appendix](#appendix)") == 1
    assert escape(TEXT) in Path("out/report.html").read_text()
