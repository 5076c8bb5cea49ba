"""`audit` in a notebook: the DataFrame that comes back, the progress, and the display."""

import re
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from roundtrip_audit import AuditError, audit, compare, judge, load

QUICK = {"second_judge": None, "analysis": {"resamples": 100}}
MARKUP = "<img src=x onerror=alert(1)>"
RELEASES = Path(__file__).parents[1] / "release"


def by_digits(originals, outputs):
    old, new = ([re.findall(r"\d+", text) for text in side] for side in (originals, outputs))
    return ["faithful" if a == b else "number" for a, b in zip(old, new, strict=True)]


class Sevens:
    def encode(self, texts):
        return [[float(ord(letter)) for letter in text.ljust(40)] for text in texts]

    def decode(self, vectors, strategy):
        texts = ["".join(chr(int(code)) for code in vector).strip() for vector in vectors]
        return texts if strategy == "greedy" else [text.replace("7", "1") for text in texts]


def typed(**columns):
    index = pd.MultiIndex.from_tuples([("b", 2), ("a", 1), ("a", 1)], names=["shop", "week"])
    theirs = {
        "size": pd.Categorical(["S", "L", "S"], ["S", "L"], ordered=True),
        "sold": pd.array([1, None, 3], "Int8"),
        "day": pd.date_range("2024-03-01", periods=3, tz="Europe/Oslo"),
        "month": pd.period_range("2024-03", periods=3, freq="M"),
        "tags": [["x"], [], ["y", "z"]],
        7: [True, False, True],
    }
    return pd.DataFrame(columns | theirs).set_axis(index)


def test_pairs_keep_their_index_and_types():
    texts = {"original": ["Ada has 7 maps.", "Bo has 2 cats.", "Cy has 3 hats."]}
    table = typed(**texts, reconstruction=["Ada has 1 maps.", *texts["original"][1:]], id=[5, 4, 3])
    table["score"] = pd.array([0.5, 0.25, 1], "float32")
    result = audit(table, judge=by_digits, **QUICK)
    kept = result.pairs.drop(columns="score").rename(columns={"your_score": "score"})
    pd.testing.assert_frame_equal(kept[list(table)], table)
    assert list(result.pairs.label) == ["number", "faithful", "faithful"]
    assert compare(result, "out")["shared"] == 3

    totals = pd.DataFrame({"original": ["Ada has 7 maps.", "Total"], "n": [4, 4]}, ["x", "sum"])
    result = audit(totals.assign(output=["Ada has maps.", ""]), judge=by_digits, **QUICK)
    assert result.pairs.n.to_dict() == {"x": 4}
    with pytest.raises(AuditError, match="two columns headed 'size'"):
        audit(table.rename(columns={"sold": "size"}), **QUICK)


def test_texts_keep_theirs_under_each_condition():
    table = typed(text=["Bo has 7 cats.", "Ada has 2 maps.", "Bo has 7 cats."])
    settings = QUICK | {"codec": Sevens, "judge": by_digits}
    settings["decoding"] = {"strategies": ["greedy", "nucleus"]}
    pairs = audit(texts=table, **settings).pairs
    assert list(pairs.condition.value_counts()) == [3, 3] and pairs.original.equals(pairs.text)
    for _, rows in pairs.groupby("condition"):
        pd.testing.assert_frame_equal(rows[list(table)], table)
    assert audit(texts=table.text, **settings).pairs.index.equals(pairs.index)


def test_a_notebook_shows_progress_and_the_first_screen(monkeypatch, capsys):
    shown = []
    handle = SimpleNamespace(update=lambda data, raw: shown.append(data["text/plain"]))
    shell, display = SimpleNamespace(kernel=None), SimpleNamespace(display=lambda *_, **__: handle)
    ipython = SimpleNamespace(get_ipython=lambda: shell, display=display, version_info=(9, 0))
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    pairs = [(f"It costs $7 {MARKUP}.", f"It costs $1 {MARKUP}."), ("Bo is here.", "Bo is here.")]
    result = audit(pairs, judge=by_digits, **QUICK)
    assert any("Judging: 0 of 1" in text for text in shown) and shown[-1] == ""

    assert repr(result) == "Audit of 2 pairs, flagged by the judge:\n  50.0% [9.5, 90.5] (1 of 2)"
    html = result._repr_html_()
    assert "a change of meaning in <strong>50.0%" in html and re.search("<del[^>]*>7</del>", html)
    assert "&lt;img src=x" in html and len(html) < 5000
    assert not re.search("<(img|style|script|a|h2)", html)

    shown.clear()
    judge(pairs, judge=by_digits)
    del shell.kernel  # as in a terminal
    audit(pairs, judge=by_digits, **QUICK)
    assert shown == [] and capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    "study", sorted(RELEASES.glob("*/study.tar.gz")), ids=lambda p: p.parent.name
)
def test_an_earlier_releases_results_are_displayed(study):
    with tarfile.open(study) as archive:
        archive.extractall(filter="data")
    result = load("out")
    assert "the meaning changed in" in result._repr_html_() and result.tables["definitions"].empty
    has_corrected_kinds = any(
        c["corrected_findings"] for c in result.results["conditions"].values()
    )
    assert ("Commonest kind, corrected" in result._repr_html_()) == has_corrected_kinds
