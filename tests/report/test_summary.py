"""The closing summary stays short."""

import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.report.summary import print_summary

LINES = [f"Line {n} is here." for n in range(200)]


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ([*LINES[100:150], "Line 150 is gone.", *LINES[151:]], "150 is [-here-]{+gone+}"),
        ([line.replace("here", "gone") for line in LINES[100:]], "and more changes"),
        (["\x1b漢" * 2000], "漢+}"),
    ],
    ids=["one change", "many changes", "one long change"],
)
def test_long_texts_are_cut_around_what_changed(audit_rows, capsys, ending, expected):
    texts = {"original": "\n".join(LINES), "reconstruction": "\n".join(LINES[:100] + ending)}
    rows = [{side: f"{n} {text}" for side, text in texts.items()} for n in "AB"]
    audit_rows([row | {"label": "dropped"} for row in rows])
    capsys.readouterr()
    print_summary(load_config().layout, is_new=True)
    shown = capsys.readouterr().err
    assert expected in " ".join(shown.split()) and "Line 50 " not in shown
    assert len(shown.splitlines()) < 35 and len(shown) < 2500
