"""The tables, the figure and the text of what gets lost."""

import pytest

from roundtrip_audit.analysis.lost_words import WordAnalysis
from roundtrip_audit.report import markdown
from roundtrip_audit.report.cells import Table
from roundtrip_audit.report.contents import words as contents
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.report.figures.panels import words as draw
from roundtrip_audit.report.tables import word_tables
from support.word_faults import labelled

LOSSY = [(f"We met Okonkwo at gate {n}.", f"We met Okafor at gate {n}.") for n in range(20)]
COPIES = [(original, original) for original, _ in LOSSY]


def reported(**conditions):
    pairs = [pair for each in conditions.values() for pair in each]
    names = [name for name, each in conditions.items() for _ in each]
    table = labelled(pairs, condition=names, label=["number", "faithful"] * (len(pairs) // 2))
    found = WordAnalysis(table, "eng_Latn", 0)
    rates = {"rate": {"count": 1}, "corrected": None}
    results = {
        "conditions": {name: {"words": words} | rates for name, words in found.conditions.items()},
        "analysis": {"cosine_bins": []},
        "judge": {"backend": "nli"},
        "run": {"codec": {"unit": "tokens"}},
        "hand_labels": {"labelled_in_sample": 0},
    }
    return ReportView(results), table, found.marks


def text_of(study):
    tables = {"words": Table("", list(contents.words(study)))}
    shared = {"tables": tables, "images": {}, "show": markdown.table, "verdict": ""}
    return markdown.render("words.md", study=study, conditions=study.conditions, **shared)


def test_each_count_is_the_number_of_pairs_that_its_link_opens():
    study, table, marks = reported(copy=COPIES, one=LOSSY, two=LOSSY[:6] + COPIES[6:])
    marks["label"] = {"fabricated": table.index[table.fabricated]}
    marks["condition"] = table.groupby("condition").groups
    both = *contents.words(study), *contents.substitutions(study)
    linked = [cell for row in both for cell in row.values() if cell.count]
    assert {cell.count for cell in linked} == {20, 10, 6, 3}
    for cell in linked:
        rows = [set(marks[facet][value]) for facet, value in cell.counted.items()]
        assert len(set.intersection(*rows)) == cell.count


def test_the_text_is_short_and_gives_each_pattern():
    study, *_ = reported(copy=COPIES, **{"a*b": LOSSY, "few": LOSSY[:2]})
    study.conditions["a*b"]["words"] |= {"sampled_from": 9000}
    text = text_of(study)
    assert "\n- **a\\*b:** Names are lost in 20 of 20 cases" in text
    assert "\n- **few:** No pattern stands out." in text
    assert "| Names | 100.0% <sub>[83.9, 100.0]</sub> (20) |" in text
    assert "sample of 20 sentences was read. `tables" in text
    assert "copy" not in text
    assert len(" ".join(x for x in text.splitlines() if x[:1] != "|").split()) < 90


def test_a_study_that_lost_nothing_has_no_section_but_has_its_rows():
    study, table, _ = reported(copy=COPIES)
    assert not text_of(study).strip()
    assert draw(study, table) is None
    row = word_tables(study.results)["words"].iloc[0]
    assert (row["words"], row["lost_count"], row["lost_total"]) == ("all words", 0, 80)


def test_the_figure_and_the_flat_rows_hold_the_losses():
    study, table, _ = reported(copy=COPIES, lossy=LOSSY)
    (axes,) = draw(study, table).axes
    names = [label.get_text() for label in axes.get_yticklabels()]
    drawn = dict(zip(names, axes.containers[0][0].get_xdata(), strict=True))
    assert [drawn[n] for n in ("All words", "Names", "Numbers")] == pytest.approx([0.25, 1, 0])
    assert word_tables(study.results)["substitutions"].to_dict("records") == [
        {"condition": "lossy", "old": "Okonkwo", "new": "Okafor", "pairs": 20, "pairs_read": 20}
    ]


def test_a_ratio_comes_with_its_interval():
    both = [(one, other.replace("gate", "door")) for one, other in LOSSY[:2]]
    study, _, _ = reported(greedy=both + LOSSY[2:])
    ratio = study.conditions["greedy"]["words"]["pattern"]["ratio"]
    assert ratio["low"] < ratio["value"] < ratio["high"]
    limits = f"{ratio['low']:.1f} to {ratio['high']:.1f}"
    assert f"(95% interval {limits}, since only 2 of the latter were lost)." in text_of(study)
