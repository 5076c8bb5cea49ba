"""The sections of results.json, each gathered from the statistics."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from roundtrip_audit.analysis.definitions import definitions
from roundtrip_audit.analysis.gate_comparison import GateComparison
from roundtrip_audit.config.settings import Config
from roundtrip_audit.records import (
    CAUSE_FIELDS,
    CAUSES,
    ENTITY_OR_NUMBER,
    FABRICATIONS,
    TOKENIZER,
    Condition,
    Json,
)
from roundtrip_audit.stats import correction, rates
from roundtrip_audit.stats.correction import HandSample, corrected_category, corrected_difference
from roundtrip_audit.stats.cosine import corrected_threshold, cosine_gate
from roundtrip_audit.stats.design import ALPHA, Design, Judged
from roundtrip_audit.stats.intervals import excludes, share, undefined
from roundtrip_audit.stats.paired import compare_conditions
from roundtrip_audit.stats.shapes import Comparison, ConditionResult, CorrectedFindings, WordLoss
from roundtrip_audit.stats.table import OTHER_LENGTHS, bin_name, conditions, records

SHOWN = ["id", "condition", "original", "reconstruction", "label", "reason", "cosine", "chrf"]
EXAMPLE_COLUMNS = [*SHOWN, "substituted", *CAUSE_FIELDS]
MOST_SHOWN_FAILURES = 10
TELLING = 3  # examples
READABLE = 320  # characters in a pair
SURE_QUANTILE = 0.5  # of the judge's scores
PARTING_COLUMNS = ["id", "label", "original", "reconstruction", *CAUSE_FIELDS]


@dataclass(frozen=True)
class Analysis:
    """The figures of a table of pairs that has been joined with people's labels."""

    table: pd.DataFrame
    corpus: Json | None
    gates: GateComparison
    by: Mapping[str, pd.Series]  # each pair's value in each column to group by
    words: Mapping[str, WordLoss | None]  # by condition
    config: Config

    def totals(self) -> Json:
        table = self.table
        failed = table[~table.judged]
        return {
            "pairs": len(table),
            "sentences": table.sentence.nunique(),
            "exact": int(table.exact.sum()),
            "taught": table.key[table.taught].nunique(),  # refitted the judge, so not scored
            "exact_but_labelled_fabricated": int((table.exact & table.fabricated).sum()),
            "without_tokens": int(table.tokens.isna().sum()),
            "failed": len(failed),
            "failure_causes": dict(Counter(failed.reason).most_common()),
            "failure_examples": records(failed.head(MOST_SHOWN_FAILURES), SHOWN),
        }

    def conditions(self) -> dict[str, ConditionResult]:
        return {each.name: self._condition(each) for each in conditions(self.table)}

    def telling_examples(self) -> list[Json]:
        """Likely errors that look close, each of another kind and sentence if there are such."""
        rows = self.table[self.table.fabricated & ~self.table.exact & (self.table.hand_truth != 0)]
        merits = {
            "confirmed": rows.hand_truth == 1,
            "readable": (rows.label != "garbled")
            & (rows.original.str.len() + rows.reconstruction.str.len() < READABLE),
            "sure": rows.score >= rows.score.quantile(SURE_QUANTILE),
        }
        ranked = rows.assign(**merits).sort_values([*merits, "cosine", "chrf"], ascending=False)
        ranked = ranked.drop_duplicates("sentence")
        ranked = ranked.loc[ranked.groupby("label").cumcount().sort_values(kind="stable").index]
        return records(ranked.head(min(TELLING, self.config.analysis.examples)), EXAMPLE_COLUMNS)

    def comparisons(self) -> list[Comparison]:
        """The planned comparisons. `differs` allows for them all, by Bonferroni's rule."""
        table, seed, found = self.table, self.config.seed, compare_conditions(self.table)
        if not table.truth.count():
            return found
        for each in found:
            names = each["first"], each["second"]
            first, second = (HandSample(table[table.condition == name]) for name in names)
            differs = excludes(corrected_difference(first, second, seed, ALPHA / len(found)), 0)
            each["corrected"] = corrected_difference(first, second, seed) | {"differs": differs}
        return found

    def _condition(self, condition: Condition) -> ConditionResult:
        bins = self.corpus["pool"] if self.corpus else ()
        pool = {bin_name(each["low"], each["high"]): each["candidates"] for each in bins}
        rows = self.table[self.table.condition == condition.name]
        design, complete = Judged(rows), Design(rows)
        failed, flagged = int((~rows.judged).sum()), int(rows.fabricated.sum())
        confident = rows[rows.fabricated].sort_values(["cosine", "chrf"], ascending=False)
        groups = {name: rows.groupby(values).groups for name, values in self.by.items()}
        found: ConditionResult = {
            "strategy": condition.strategy,
            "system": condition.system,
            "transform": condition.transform,
            "noise": condition.noise,
            "pairs": len(rows),
            "repeats": int(rows.original.duplicated().sum()),
            "failed": failed,
            "exact": share(rows.exact, complete),
            "rate": rates.fabrication_rate(design),
            # Exact pairs never fail, so the failed ones are no random sample of the rest.
            "rate_bounds_with_failed": [flagged / len(rows), (flagged + failed) / len(rows)],
            "mean_cosine": rates.mean(rows.cosine),
            "mean_chrf": rates.mean_chrf(rows),
            "reweighted": rates.reweighted(design, pool),
            "corrected": None,
            "corrected_findings": None,
            "by_category": rates.by_category(design),
            "entity_or_number": rates.entity_or_number(design),
            "by_substituted": rates.by_substituted(design),
            "words": self.words[condition.name],
            "definitions": definitions(design),
            "by_subcategory": rates.by_subcategory(design),
            "by_column": {name: rates.by_group(design, each) for name, each in groups.items()},
            "by_length": rates.by_length(design),
            "length_effect": rates.length_effect(design),
            "input_kinds": rates.by_group(design, rates.kinds_of_input(rows)),
            "losses": rates.losses(complete),
            "causes": causes(design),
            "cosine_gate": cosine_gate(design, self.config.analysis.cosine_bins),
            "scores": self.gates.scores(design),
            "recommended": self.gates.recommendations(design),
            "examples": records(confident.head(self.config.analysis.examples), EXAMPLE_COLUMNS),
        }
        return _corrected(rows, found, self.config.seed) if self.table.truth.count() else found


def _corrected(rows: pd.DataFrame, found: ConditionResult, seed: int) -> ConditionResult:
    """A condition's result, with each finding added as people's labels correct it."""
    sample = HandSample(rows)
    rate = correction.corrected_rate(sample, seed)
    more = None if rate["value"] is None else correction.labels_to_halve(sample, seed)
    parts = {name: HandSample(rows[rows.length == name]) for name in found["by_length"]}
    bins = [part for name, part in parts.items() if name != OTHER_LENGTHS and len(part.rows)]
    rise = undefined("fewer than two length bins have pairs")
    if len(bins) > 1:
        rise = correction.rate_difference(bins[0], bins[-1], seed)
    edges = [row["threshold"] for row in found["cosine_gate"]["thresholds"]]
    findings: CorrectedFindings = {
        "by_length": {name: correction.corrected_rate(part, seed) for name, part in parts.items()},
        "longest_less_shortest": rise,
        "by_category": {name: corrected_category(sample, [name], seed) for name in FABRICATIONS},
        "entity_or_number": corrected_category(sample, ENTITY_OR_NUMBER, seed),
        "cosine_thresholds": [corrected_threshold(sample, edge, seed) for edge in edges],
    }
    return found | {"corrected": rate | {"labels_to_halve": more}, "corrected_findings": findings}


def causes(design: Design) -> Json:
    """The shares of a condition's losses that are due to the tokenizer, search and decoder."""
    rows = design.rows
    lost = rows[~rows.exact]
    if reason := _why_no_causes(rows, lost):
        return {"reason": reason, "shares": {}, "fabrications": []}
    fabricated = lost[lost.fabricated]
    groups = {"non-exact": Design(lost), "fabricated": design.part(fabricated.index)}
    groups |= {name: design.part(lost.index[lost.label == name]) for name in FABRICATIONS}
    unwritable = lost[lost.cause == TOKENIZER]
    return {
        "reason": None,
        "shares": {  # by group of pairs, then by cause
            name: {cause: share(group.rows.cause == cause, group) for cause in CAUSES}
            for name, group in groups.items()
        },
        "changed_beyond_tokenizer": int((unwritable.reconstruction != unwritable.reachable).sum()),
        "fabrications": records(fabricated, PARTING_COLUMNS),
    }


def _why_no_causes(rows: pd.DataFrame, lost: pd.DataFrame) -> str | None:
    if rows.noise.isna().all():  # every round trip of ours records it
        return "the pairs came from a file, with no decoder to ask"
    if lost.empty:
        return "every pair is exact"
    if lost.predates_causes.any():
        return "the round trip was made by an earlier version, which recorded none"
    return None if lost.cause.count() else "the codec has no `score` method"
