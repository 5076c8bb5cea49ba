"""Fitting the blend to labelled pairs, with cross-validated figures."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn import metrics
from sklearn.model_selection import StratifiedGroupKFold

from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.embedded.blend import KIND, Blend, choose_blend
from roundtrip_audit.judges.embedded.findings import Findings
from roundtrip_audit.judges.embedded.judge import length_of, models_of
from roundtrip_audit.judges.embedded.reader import NliReader
from roundtrip_audit.judges.languages import check_languages
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.progress import Progress
from roundtrip_audit.readers.mishaps import mishaps_in_pairs, warn_of
from roundtrip_audit.readers.pairs import (
    LABEL_HEADINGS,
    TEXT_COLUMNS,
    label_and_subcategory,
    make_pair,
    texts_in,
)
from roundtrip_audit.readers.rows import Columns, Row
from roundtrip_audit.readers.tables import read_rows
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Json, Parents, Texts, Verdict
from roundtrip_audit.stats.agreement import agreement
from roundtrip_audit.stats.blending import fit_logistic
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import simple_share
from roundtrip_audit.store.artifacts import read_artifact, write_artifact
from roundtrip_audit.text.alignment import EXACT
from roundtrip_audit.text.words import Kind

COLUMNS = Columns(
    {**TEXT_COLUMNS, "label": (*LABEL_HEADINGS, "changed")}, {"group": (), "unit": ()}
)
CHANGED = "changed"  # a fabrication of no stated category
TRUTH_VALUES = {"true": CHANGED, "false": FAITHFUL}
WHOLE_INPUT = "whole input"
FOLDS = 10
REGULARISATION = 0.3
FALSE_ALARMS = 0.03  # the threshold flags this share of the target's faithful pairs
CLEAR = 0.05  # see Blend.clear
SUPPORT_WEIGHT = 0.3  # of all further files together, against the target's 1

Labelled = tuple[Texts, str, int, Row]  # with the label and the file's number

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LabelledPair:
    one_way: Findings  # after the first NLI reading
    both_ways: Findings
    label: str
    file: int  # 0 is the target
    group: str
    unit: str

    def verdict(self, blend: Blend, priority: Sequence[str]) -> Verdict:
        """Give the judge's verdict, for which it may not have needed the second reading."""
        findings = self.one_way if self.one_way.is_clear(blend) else self.both_ways
        return findings.verdict(blend, priority)


def fit_files(files: Sequence[str], to: Path, config: Config, description: str | None) -> Json:
    try:
        if to.exists():
            read_artifact(to, KIND)
    except AuditError:
        raise AuditError(
            f"{to} exists, and holds no coefficients; give `--to` another name"
        ) from None
    rows = read_labelled(files, config)
    models = models_of(config.judge, config.assumed_language)
    priority = load_rubric(config.judge.rubric).priority
    pairs = [make_pair(texts, id="", sentence="", condition="", strategy="") for texts, *_ in rows]
    check_languages(pairs, config.assumed_language, {})
    examples = _examine(rows, models, config)
    names = [Path(file).name for file in files]
    names = names if len(set(names)) == len(names) else list(files)  # or two would be pooled
    subsets: dict[str, list[tuple[LabelledPair, Verdict]]] = {}
    for example, blend in zip(examples, cross_validate(examples, models), strict=True):
        verdict = example.verdict(blend, priority)
        name = names[example.file]
        for subset in [name, *([f"{name}: {example.unit}"] if example.unit else [])]:
            subsets.setdefault(subset, []).append((example, verdict))
    figures = {name: measure(rows) for name, rows in subsets.items()}
    target = names[0]
    validation = {"data": description or Path(target).name, **figures[target]}
    if whole := figures.get(f"{target}: {WHOLE_INPUT}"):
        validation["whole_inputs"] = whole
    taught_on = sorted({pair.key for pair in pairs})
    blend = replace(fit(examples, models), validation=validation, taught_on=taught_on)
    write_artifact(to, KIND, **vars(blend))
    shipped = choose_blend(models, None)
    before = [(example, example.verdict(shipped, priority)) for example, _ in subsets[target]]
    for when, judged in (("Before", before), ("After, cross-validated", subsets[target])):
        log.info("%s: kappa %s", when, _kappa(judged, config))
    return figures


def _kappa(rows: Sequence[tuple[LabelledPair, Verdict]], config: Config) -> str:
    """The kappa on whether a pair is fabricated, with its interval. A group is a document."""
    table = pd.DataFrame({"document": [example.group for example, _ in rows]})
    labels = pd.DataFrame((example.label, verdict.label) for example, verdict in rows)
    labels = labels.replace(CHANGED, FABRICATIONS[0])
    found = agreement(labels[0], labels[1], Design(table), config.analysis.resamples, config.seed)
    kappa = found["binary"]["kappa"]
    return "{value:.2f} ".format(**kappa) + (
        kappa["reason"] if kappa["low"] is None else "[{low:.2f}, {high:.2f}]".format(**kappa)
    )


def read_labelled(files: Sequence[str], config: Config) -> list[Labelled]:
    """Read the files' rows, leaving out unlabelled and exact pairs."""
    parents = load_rubric(config.judge.rubric).parents
    tables = [list(read_rows(file, COLUMNS.under(config.columns))) for file in files]
    for table in tables:
        warn_of(mishaps_in_pairs(table))
    rows = [
        (texts_in(row), label, number, row)
        for number, table in enumerate(tables)
        for row in table
        if (label := _label(row, parents)) and not texts_in(row).exact
    ]
    target = [label == FAITHFUL for _, label, number, _ in rows if number == 0]
    if min(target.count(True), target.count(False)) < 2 * FOLDS:
        raise AuditError(
            f"{files[0]} has {target.count(True)} faithful and {target.count(False)} fabricated "
            f"non-exact pairs; fitting needs {2 * FOLDS} of each"
        )
    return rows


def _label(row: Row, parents: Parents) -> str | None:
    return TRUTH_VALUES.get(row["label"].strip().lower()) or label_and_subcategory(row, parents)[0]


def _examine(rows: Sequence[Labelled], models: list[str], config: Config) -> list[LabelledPair]:
    reader = NliReader(models, config.judge.precision, config.device)
    pairs = list({texts for texts, *_ in rows})
    found: dict[Texts, list[Findings]] = {}
    with Progress("Reading", len(pairs), sum(map(length_of, pairs))) as progress:
        for gathered in reader.gather(pairs, language=config.assumed_language):
            found |= gathered
            progress.advance(len(gathered), sum(map(length_of, gathered)))
    return [
        LabelledPair(one_way, both_ways, label, number, row["group"] or texts.original, row["unit"])
        for texts, label, number, row in rows
        for one_way, both_ways in [found[texts]]
    ]


def fit(examples: Sequence[LabelledPair], models: list[str]) -> Blend:
    signals = pd.DataFrame([example.both_ways.signals for example in examples])
    truth = np.array([example.label != FAITHFUL for example in examples])
    target = np.array([example.file == 0 for example in examples])
    weights = np.where(target, 1, SUPPORT_WEIGHT * target.sum() / max((~target).sum(), 1))
    slopes, intercept = fit_logistic(signals, truth, REGULARISATION, weights)
    faithful_scores = expit(signals[target & ~truth] @ slopes + intercept)
    return Blend(
        models=models,
        weights=slopes.round(4).to_dict(),
        intercept=round(intercept, 4),
        # Where the classes separate cleanly, the quantile alone would flag near-certain passes.
        threshold=round(max(float(np.quantile(faithful_scores, 1 - FALSE_ALARMS)), 0.5), 4),
        decisive=[kind for kind in EXACT if not _harmless(kind, examples)],
        clear=CLEAR,
    )


def _harmless(kind: Kind, examples: Sequence[LabelledPair]) -> bool:
    """Whether the target file's labels mostly call a swap of this kind of word faithful."""
    labels = [e.label for e in examples if e.file == 0 and e.one_way.alignment.exchanged(kind)]
    return 2 * labels.count(FAITHFUL) > len(labels)


def cross_validate(examples: Sequence[LabelledPair], models: list[str]) -> list[Blend]:
    """Give each example the weights and threshold of a fit that never saw its group."""
    strata = [2 * example.file + (example.label != FAITHFUL) for example in examples]
    groups = [example.group for example in examples]
    folds = StratifiedGroupKFold(FOLDS, shuffle=True, random_state=0)
    blends: dict[int, Blend] = {}
    for seen, unseen in folds.split(strata, strata, groups):
        blends |= dict.fromkeys(unseen, fit([examples[index] for index in seen], models))
    return [blends[index] for index in range(len(examples))]


def measure(rows: Sequence[tuple[LabelledPair, Verdict]]) -> Json:
    truth = np.array([example.label for example, _ in rows])
    said = np.array([verdict.label for _, verdict in rows])
    fabricated, flagged = truth != FAITHFUL, said != FAITHFUL
    figures = {
        "pairs": len(rows),
        "recall": simple_share(flagged[fabricated]),
        "false_alarms": simple_share(flagged[~fabricated]),
    }
    if CHANGED not in truth:
        figures["right_category"] = simple_share((truth == said)[fabricated & flagged])
        figures["macro_f1"] = metrics.f1_score(
            truth, said, labels=np.unique(truth), average="macro"
        )
    if 0 < fabricated.mean() < 1:
        figures["kappa"] = metrics.cohen_kappa_score(fabricated, flagged)
        figures["auroc"] = metrics.roc_auc_score(fabricated, [verdict.score for _, verdict in rows])
    return figures
