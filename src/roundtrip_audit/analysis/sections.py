"""The sections of results.json, each gathered from the statistics."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from roundtrip_audit.analysis.corrected import corrected_comparison, corrected_condition
from roundtrip_audit.analysis.definitions import definitions
from roundtrip_audit.analysis.gate_comparison import GateComparison
from roundtrip_audit.config.studies import AnalysisSettings
from roundtrip_audit.records import CAUSE_FIELDS, CAUSES, FABRICATIONS, TOKENIZER, Condition, Json
from roundtrip_audit.stats import rates
from roundtrip_audit.stats.cosine import cosine_gate
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.missing import Judged
from roundtrip_audit.stats.paired import compare_conditions
from roundtrip_audit.stats.shapes import Comparison, ConditionResult, WordLoss
from roundtrip_audit.stats.table import bin_name, conditions, records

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
    settings: AnalysisSettings
    seed: int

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
        return records(ranked.head(min(TELLING, self.settings.examples)), EXAMPLE_COLUMNS)

    def comparisons(self) -> list[Comparison]:
        found = compare_conditions(self.table)
        for each in found if self.table.truth.count() else ():
            each["corrected"] = corrected_comparison(self.table, each, len(found), self.seed)
        return found

    def _condition(self, condition: Condition) -> ConditionResult:
        bins = self.corpus["pool"] if self.corpus else ()
        pool = {bin_name(each["low"], each["high"]): each["candidates"] for each in bins}
        rows = self.table[self.table.condition == condition.name]
        design, complete = Judged(rows), Design(rows)
        failed, flagged = int((~rows.judged).sum()), int(rows.fabricated.sum())
        confident = rows[rows.fabricated].sort_values(["cosine", "chrf"], ascending=False)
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
            "by_column": {name: rates.by_value(design, by) for name, by in self.by.items()},
            "by_length": rates.by_length(design),
            "length_effect": rates.length_effect(design),
            "input_kinds": rates.input_kinds(design),
            "losses": rates.losses(complete),
            "causes": causes(design),
            "cosine_gate": cosine_gate(design, self.settings.cosine_bins),
            "scores": self.gates.scores(design),
            "recommended": self.gates.recommendations(design),
            "examples": records(confident.head(self.settings.examples), EXAMPLE_COLUMNS),
        }
        return corrected_condition(rows, found, self.seed) if self.table.truth.count() else found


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
