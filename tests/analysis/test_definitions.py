"""The rate under each definition of a fabrication, on pairs that were counted by hand."""

import pandas as pd
import pytest
from scipy.stats import binomtest

from roundtrip_audit.analysis.definitions import _is_reworded

CLEAN = [
    ("The ferry leaves at noon.", "The ferry leaves at noon.", "faithful"),
    ("The NASA probe runs well.", "the nasa probe, runs well", "faithful"),
    ("The baker sold twelve rolls.", "The baker sold 12 rolls.", "faithful"),
    ("The harbour is big.", "The harbour is large.", "faithful"),
    ("The pilot landed the plane.", "The pilot landed the plane in Quito.", "added"),
    ("The clerk counted 40 crates.", "The clerk counted 14 crates.", "number"),
]
MESSY = [
    ("## Opening hours", "Opening hours", "faithful"),
    ("and then we met Okonkwo", "and then we met Okafor", "entity-substitution"),
    ("The road was not open...", "The road was open...", "negation"),
]


def rows(triples, **columns):
    return [{"original": a, "reconstruction": b, "label": c, **columns} for a, b, c in triples]


def definitions(project, condition="all"):
    return project.read("results.json")["conditions"][condition]["definitions"]


def test_each_condition_is_counted_and_split_by_itself(audit_rows):
    project = audit_rows(rows(CLEAN + MESSY, strategy="mixed") + rows(CLEAN[:4], strategy="tidy"))
    table = pd.read_csv(project.out / "tables/definitions.csv")
    groups = table.groupby(["condition", "input"])
    assert {name: (list(g["count"]), *set(g.total)) for name, g in groups} == {
        ("mixed", "all"): ([8, 6, 5, 4, 3], 9),
        ("mixed", "clean"): ([5, 4, 3, 2, 2], 6),
        ("mixed", "messy"): ([3, 2, 2, 2, 1], 3),
        ("tidy", "all"): ([3, 2, 1, 0, 0], 4),
    }
    for row in table.to_dict("records"):
        limits = binomtest(row["count"], row["total"]).proportion_ci(method="wilson")
        assert (row["low"], row["high"]) == pytest.approx(limits)
    assert "| mixed | messy | 100.0% [43.9, 100.0] (3 of 3) | 66.7% " in project.report
    assert "An input is messy if" in project.report and "two bounds, since" not in project.report
    assert "A name or number changed" in (project.out / "report.html").read_text()


@pytest.mark.parametrize(
    ("one", "other", "differs"),
    [
        ("It’s well-known, Bo.", "its well known Bo", False),
        ("„Die Straße“", "DIE STRASSE", False),
        ("今日は、雨です。", "今日は雨です", False),
        ("In 1990–1995.", "In 1990-1995", False),
        ("It is 3.5 wide.", "It is 35 wide.", True),
        ("It is -4 outside.", "It is 4 outside.", True),
        ("Up by 5%.", "Up by 5.", True),
        ("It costs $5.", "It costs €5.", True),
        ("Él está aquí.", "El esta aqui.", True),
    ],
)
def test_case_and_punctuation(one, other, differs):
    assert _is_reworded(one, other) == differs


def test_a_sample_documents_and_missing_labels(audit_rows, monkeypatch):
    monkeypatch.setattr("roundtrip_audit.analysis.lost_words.MOST_PAIRS", 30)
    monkeypatch.setattr("roundtrip_audit.analysis.lost_words.FEWEST_SENTENCES", 30)
    pairs = [
        {"original": f"The farm has {n} goats.", "document": n // 10, "label": label}
        | {"reconstruction": f"The farm has {n + (n < 40)} goats."}
        for n in range(80)
        for label in [None if n % 4 == 0 or n >= 40 else "number"]
    ]
    project = audit_rows(pairs)
    (found,) = definitions(project).values()
    assert found["flagged"] == project.read("results.json")["conditions"]["all"]["rate"]
    assert found["flagged"]["weighted"] and found["flagged"]["value"] == pytest.approx(0.5)
    assert [found["not exact"][key] for key in ("count", "total", "documents")] == [40, 80, 8]
    sampled = found["a name or number changed"]
    assert (sampled["total"], sampled["sampled_from"]) == (30, 80)
    assert sampled["high"] - sampled["low"] > 0.5  # 30 independent pairs would give under 0.35
    assert "are from a random sample" in project.report and "is messy" not in project.report


def test_where_capitals_mark_no_names_the_rate_has_bounds(audit_rows):
    german = [
        ("Wir fahren nach Bremen.", "Wir fahren nach Bonn.", "entity-substitution"),
        ("Der Zug hat 8 Wagen.", "Der Zug hat 9 Wagen.", "number"),
        ("Der Weg ist lang.", "Der Weg ist weit.", "faithful"),
    ]
    chinese = [("他住在北京。", "他住在南京。", "entity-substitution")]
    project = audit_rows(rows(german, language="de") + rows(chinese, language="zh"))
    (found,) = definitions(project).values()
    assert found["a content word changed"]["count"] == 4
    assert found["a name or number changed"]["bounds"] == [0.25, 0.75]
    assert "| 25.0% to 75.0% [" in project.report and "two bounds, since" in project.report
