"""The comparison of gates, the blend and the recommendation, with no model."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import beta, norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from roundtrip_audit import AuditError, check
from roundtrip_audit.analysis.gate_comparison import GateComparison
from roundtrip_audit.analysis.labelled import read_labelled
from roundtrip_audit.analysis.people import People
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.gates.scores import measured_gates
from roundtrip_audit.stats.blending import apply_blend, cross_validated, fit_blend
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.ranking import operating_point, ranking, risk_coverage
from roundtrip_audit.stats.recommendation import conformal_threshold, recommend
from support.designs import design
from support.project import write_jsonl


def table(fabricated, originals=None, weights=1.0, documents=None):
    names = originals if originals is not None else range(len(fabricated))
    rows = pd.DataFrame({"original": list(names), "fabricated": fabricated, "exact": False})
    return Design(rows.assign(document=documents), weights)


def columns(values):
    names = [(f"gate{n}", "score") for n in range(values.shape[1])]
    return pd.DataFrame(values, columns=pd.MultiIndex.from_tuples(names))


def test_weighted_ranking_matches_scikit_learn():
    rng = np.random.default_rng(0)
    truth, weights = rng.random(200) < 0.3, rng.choice([0.5, 7], 200)
    scores = (rng.normal(size=200) + truth).round(1)
    found = ranking(pd.Series(scores), table(truth, weights=weights), 100, 0)
    for name, metric in (("auroc", roc_auc_score), ("average_precision", average_precision_score)):
        assert found[name]["value"] == pytest.approx(metric(truth, scores, sample_weight=weights))


def test_the_operating_point_and_the_risk_curve():
    rows = table([False] * 20 + [True] * 5)
    scores = pd.Series([*range(20), 5, 17, 17.5, 30, 31])
    point = operating_point(scores, rows)
    assert (point["threshold"], point["faithful_flagged"]["count"], point["caught"]["count"]) == (
        17,
        2,
        3,
    )
    risk = risk_coverage(scores, rows)
    assert (risk[9], risk[19], risk[-1]) == (0, 0.1, 0.2)  # the lowest 5, 10 and 25
    assert set(risk_coverage(scores * 0, rows)) == {0.2}


def test_a_saved_blend_scores_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(100, 3)) * [1, 50, 0] + 3
    truth = values[:, 0] + rng.normal(size=100) > 3
    peer = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(values, truth)
    blend = json.loads(json.dumps(fit_blend(columns(values), pd.Series(truth))))
    np.testing.assert_allclose(
        apply_blend(blend, columns(values)), peer.predict_proba(values)[:, 1], atol=1e-4
    )


def test_folds_keep_a_sentence_together():
    """These features only identify the sentence, so a leak would give an AUROC of 1."""
    rng = np.random.default_rng(0)
    sentence = np.repeat(np.arange(60), 5)
    rows = table((rng.random(60) < 0.5)[sentence], sentence)
    scores = cross_validated(columns(rng.normal(size=(60, 80))[sentence]), rows, 0)
    assert roc_auc_score(rows.rows.fabricated, scores) < 0.7


@pytest.mark.parametrize("count", [21, 22, 38, 100, 1000])
def test_the_threshold_is_the_highest_that_keeps_the_promise(count):
    kept = [k for k in range(1, count + 1) if beta.cdf(0.1, k, count + 1 - k) >= 0.9]
    scores = pd.Series(range(count, 0, -1))
    assert conformal_threshold(scores, design(count), 0.1, 0.9) == max(kept, default=None)


@pytest.mark.full
@pytest.mark.parametrize("fabrications", [32, 57, 150])
def test_the_promise_holds_when_the_gate_is_chosen_too(fabrications):
    """Five equally good gates, whose fabrications score N(1, 1): the true miss rate is known."""
    rng, settings = np.random.default_rng(0), load_config().analysis
    rows, misses = table(np.arange(3 * fabrications) < fabrications), []
    for seed in range(200):
        scores = {
            name: rng.normal(size=3 * fabrications) + rows.rows.fabricated for name in "abcde"
        }
        misses.append(
            norm.cdf(recommend(rows, scores, None, True, settings, seed)["threshold"] - 1)
        )
    assert np.mean(np.array(misses) <= 0.1) >= 0.86  # 0.9, less two standard errors
    assert np.mean(misses) > 0.03


def study_rows(count, seed=0):
    """Entropy finds the fabrications, and the cosine is blind."""
    rng = np.random.default_rng(seed)
    return [
        {
            "original": f"Sentence {seed} {n} is here.",
            "reconstruction": f"Sentence {seed} {n} is {'gone' if n % 3 == 0 else 'here now'}.",
            "label": "faithful" if n % 3 else "entity-substitution",
            "cosine": rng.uniform(0.9, 1),
            "mean_entropy": rng.uniform(0, 1) + 0.8 * (n % 3 == 0),
        }
        for n in range(count)
    ]


def test_a_recommendation_carries_over_to_new_outputs(audit_rows, tmp_path):
    rows = study_rows(300)
    project = audit_rows(rows)
    results = project.read("results.json")["conditions"]["all"]
    truth = [row["label"] != "faithful" for row in rows]
    expected = roc_auc_score(truth, [row["mean_entropy"] for row in rows])
    assert results["scores"]["entropy"]["auroc"]["value"] == pytest.approx(expected)
    high = sum(row["cosine"] > 0.95 for row in rows if row["label"] != "faithful")
    assert results["scores"]["entropy"]["operating_point"]["caught_above_cosine"]["total"] == high
    assert "| the vector | **entropy** |" in project.report

    new = pd.DataFrame(study_rows(900, seed=1))
    checked = check(new.drop(columns="label"), "out/recommended_vector.json")
    threshold = results["recommended"]["vector"]["threshold"]
    assert checked.flagged.tolist() == (new.mean_entropy >= threshold).tolist()
    assert (
        checked.flagged[new.label != "faithful"].mean()
        > 0.9
        > 0.3
        > checked.flagged[new.label == "faithful"].mean()
    )

    file = write_jsonl(tmp_path / "new.jsonl", [{"original": "Same.", "reconstruction": "Same."}])
    printed = project.command("check", file, "--gate", "out/recommended_source.json").stdout
    assert json.loads(printed) == {"id": "1", "score": 0, "flagged": False}
    with pytest.raises(AuditError, match="needs a `mean_entropy` column"):
        check(file, "out/recommended_vector.json")


def test_too_few_fabrications_promise_nothing(audit_rows):
    project = audit_rows(study_rows(93))
    assert "too few to promise anything: 31 sentences to catch, and it takes 32" in project.report
    with pytest.raises(AuditError, match="recommends no gate"):
        check("pairs.jsonl", "out/recommended_source.json")


def test_hand_labels_score_the_gates_too(audit_rows, tmp_path):
    rows = study_rows(60)
    mine = [row | {"label": "number" if row["cosine"] < 0.93 else "faithful"} for row in rows]
    write_jsonl(tmp_path / "mine.jsonl", mine)
    project = audit_rows(rows, hand_labels=["mine.jsonl"])
    cosine = project.read("results.json")["conditions"]["all"]["scores"]["cosine"]
    assert cosine["against_hand_labels"]["auroc"]["value"] == 1 > cosine["auroc"]["value"]
    assert "AUROC against hand labels" in project.report


@pytest.mark.full
@pytest.mark.parametrize(("fabrications", "spread"), [(10, 1), (10, 2), (55, 1)])
def test_the_auroc_interval_covers_with_few_fabrications(fabrications, spread):
    rng, rows, covered = np.random.default_rng(0), table(np.arange(300) < fabrications), []
    shift = norm.ppf(0.9) * np.hypot(1, spread)  # for an AUROC of 0.9
    for seed in range(150):
        scores = rng.normal(shift * rows.rows.fabricated, np.where(rows.rows.fabricated, spread, 1))
        found = ranking(pd.Series(scores), rows, 200, seed)["auroc"]
        covered.append(found["low"] <= 0.9 <= found["high"])
    assert np.mean(covered) >= 0.93


@pytest.mark.full
@pytest.mark.parametrize("per_document", [1, 40])
def test_the_intervals_of_a_large_study_cover(per_document):
    """Half of the variance in the fabrications' scores, which are N(1, 1), is their documents'."""
    rng, documents, covered = np.random.default_rng(0), np.arange(6000) // per_document, []
    caught = np.linspace(0, 1, 10_001)[1:]
    precision = np.mean(caught / (caught + 3 * norm.sf(1 + norm.isf(caught))))
    truths = {"auroc": norm.cdf(2**-0.5), "average_precision": precision}
    for seed in range(200):
        rows = table(rng.random(6000) < 0.25, documents=documents)
        own, shared = rng.normal(size=6000), rng.normal(size=6000)[documents]
        scores = pd.Series(np.where(rows.rows.fabricated, 1 + (own + shared) / 2**0.5, own))
        found = ranking(scores, rows, 2000, seed)
        covered.append([found[k]["low"] <= true <= found[k]["high"] for k, true in truths.items()])
    assert np.mean(covered, axis=0) == pytest.approx([0.96, 0.96], abs=0.035)


def test_a_large_study_gets_the_limits_that_the_bootstrap_would_give(monkeypatch):
    rng = np.random.default_rng(0)
    truth = rng.random(8000) < 0.2
    rows = table(truth, np.arange(8000) % 6000, rng.choice([1, 2], 8000))
    scores = pd.Series(rng.normal(1.0 * truth).round(1))
    normal = ranking(scores, rows, 2000, 0)
    monkeypatch.setattr("roundtrip_audit.stats.ranking.MOST_RESAMPLED", 6000)
    resampled = ranking(scores, rows, 2000, 0)
    assert normal != resampled
    for name in ("auroc", "average_precision"):
        width = resampled[name]["high"] - resampled[name]["low"]
        assert normal[name] == pytest.approx(resampled[name], abs=0.06 * width)


@pytest.mark.full
def test_the_promise_and_the_auroc_allow_for_documents():
    """Half of the variance in the fabrications' scores, which are N(1, 1), is their documents'."""
    rng, settings = np.random.default_rng(0), load_config().analysis
    documents, kept, covered = np.arange(2400) // 40, [], []
    rows = table(np.arange(2400) % 4 == 0, documents=documents)
    for seed in range(100):
        own, shared = rng.normal(size=2400), rng.normal(size=60)[documents]
        scores = pd.Series(np.where(rows.rows.fabricated, 1 + (own + shared) / 2**0.5, own))
        found = recommend(rows, {"gate": scores}, None, True, settings, seed)
        kept.append(norm.cdf(found["threshold"] - 1) <= 0.1)
        auroc = ranking(scores, rows, 200, seed)["auroc"]
        covered.append(auroc["low"] <= norm.cdf(2**-0.5) <= auroc["high"])
    assert np.mean(kept) >= 0.86 and np.mean(covered) >= 0.92


def test_a_gate_without_the_source_is_scored_on_exact_copies_too(audit_rows):
    rows = study_rows(300)
    for row in rows:
        row["mean_entropy"] += 1 * (row["label"] != "faithful")
    copies = [
        {"original": f"Copy {n}.", "reconstruction": f"Copy {n}.", "mean_entropy": 3}
        for n in range(100)
    ]
    scores = audit_rows(rows + copies).read("results.json")["conditions"]["all"]["scores"]
    assert scores["entropy"]["auroc"]["value"] == pytest.approx(200 / 300)
    assert (scores["entropy"]["pairs"], scores["chrf"]["pairs"]) == (400, 300)


def test_a_blend_with_too_few_fabrications_says_so_beside_hand_labels(audit_rows, tmp_path):
    rows = study_rows(9)
    audit_rows(rows, hand_labels=[str(write_jsonl(tmp_path / "mine.jsonl", rows))])
    config = load_config()
    pairs, judge = read_labelled(config.layout, [])
    comparison = GateComparison(measured_gates(pairs), judge, True, config.analysis, 0)
    blend = comparison.scores(Design(People(config.layout).joined(pairs)))["vector-blend"]
    assert "a blend needs 5 sentences" in blend["auroc"]["reason"]
    assert blend["against_hand_labels"]["auroc"]["value"] is None


def test_a_listed_gate_that_scored_nothing_says_why(audit_rows, tmp_path):
    rows = study_rows(60)
    labels = str(write_jsonl(tmp_path / "mine.jsonl", rows))
    project = audit_rows(rows, gates=["logprob"], hand_labels=[labels])
    scores = project.read("results.json")["conditions"]["all"]["scores"]
    assert (scores["logprob"]["unscored"], scores["logprob"]["auroc"]["value"]) == (60, None)
    assert "min-logprob" not in scores
    assert "| logprob | the vector |" in project.report
    assert "no pairs with this score" in project.report

    config = load_config()
    pairs, judge = read_labelled(config.layout, [])
    comparison = GateComparison(measured_gates(pairs), judge, True, config.analysis, 0, ["blend"])
    blend = comparison.scores(Design(People(config.layout).joined(pairs)))["blend"]
    assert "a blend needs two gates" in blend["auroc"]["reason"]
