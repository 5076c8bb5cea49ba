"""A run's results, with the words that the report uses for them and the figures that it goes by."""

from dataclasses import replace
from functools import cached_property

from roundtrip_audit.analysis.definitions import FACT
from roundtrip_audit.config.gates import SOURCE, VECTOR
from roundtrip_audit.records import CLOSE, CUT, DECODER, SEARCH, TOKENIZER, UNNAMED_CONDITION
from roundtrip_audit.report.cells import Cell, Row, figures, heading
from roundtrip_audit.report.contents.accuracy import rater_warnings
from roundtrip_audit.stats import shapes
from roundtrip_audit.stats.shapes import ConditionResult

FEWEST = 5  # pairs on which a condition's table may rest
FEWEST_OF_A_KIND = 20  # for a kind's own row or column in another table
NEEDS = {VECTOR: "the vector", SOURCE: "the source text"}
CAUSE_TITLES = {
    TOKENIZER: "The tokenizer can't write the original",
    SEARCH: "Search lost it",
    DECODER: "The decoder prefers the wrong text",
    CUT: "Cut at a length limit",
    CLOSE: "Undecided",
}
LOSS_TITLES = {
    "unknown_tokens": "inputs with unknown tokens",
    "input_cut": "inputs cut by the encoder",
    "output_cut": "outputs cut at the limit",
}


class ReportView:
    def __init__(self, results: shapes.Results) -> None:
        self.results = results
        self.conditions = results["conditions"]
        self.given = results["judge"]["backend"] == "given"
        self.flagged = "labelled fabricated" if self.given else "flagged by the judge"
        self.flagged_title = self.flagged.capitalize()
        self.flags = "pairs labelled fabricated" if self.given else "flagged pairs"
        self.unit = results["run"]["codec"]["unit"]
        self.checked = bool(results["hand_labels"]["labelled_in_sample"])
        corrections = (result["corrected"] for result in self.conditions.values())
        self.corrected = any(rate and rate["value"] is not None for rate in corrections)
        # The index of the middle cosine threshold. The best one would flatter the gate.
        self.usual_threshold = len(results["analysis"]["cosine_bins"]) // 2
        self.with_errors = {  # the conditions that have something to break down
            name: result
            for name, result in self.conditions.items()
            if result["rate"]["count"] or (result["corrected"] and result["corrected"]["value"])
        }
        self.with_enough = {  # those with more than a handful of flags, or hand labels to go by
            name: result
            for name, result in self.with_errors.items()
            if self.corrected or result["rate"]["count"] >= FEWEST
        }

    def correction(self, result: ConditionResult) -> shapes.CorrectedFindings | None:
        """A condition's corrected findings, if the report goes by hand labels."""
        return result["corrected_findings"] if self.corrected else None

    def is_bounded(self, result: ConditionResult) -> bool:
        """Whether a condition's first screen has only bounds, since too many labels are missing."""
        return not self.corrected and "bounds" in result["rate"]

    def usual_gate(self, result: ConditionResult) -> shapes.CosineThreshold | None:
        """How the usual threshold does in a condition with cosines, by hand labels if it can."""
        gates = result["cosine_gate"]["thresholds"]
        if gates and (corrected := self.correction(result)):
            gates = corrected["cosine_thresholds"]
        return gates[self.usual_threshold] if gates else None

    @property
    def ranked_rates(self) -> shapes.Estimates:
        """The rates that the report goes by, the highest first, without the undefined ones."""
        each = self.conditions.items()
        rates = ((name, c["corrected"] if self.corrected else c["rate"]) for name, c in each)
        known = [(name, rate) for name, rate in rates if rate and figures(rate)]
        return dict(sorted(known, key=lambda entry: -figures(entry[1])[-1]))

    @property
    def fact_rates(self) -> list[shapes.Estimate]:
        """Every rate of pairs in which a name or number changed."""
        return [each[FACT] for c in self.conditions.values() for each in c["definitions"].values()]

    @property
    def warnings(self) -> list[str]:
        return rater_warnings(self.results)

    @property
    def lone_condition(self) -> str | None:
        """The name of the only condition, if there is just one and it has a real name."""
        first, *others = self.conditions
        return None if others or first == UNNAMED_CONDITION else first

    @cached_property
    def lengths(self) -> dict[str, str]:
        """The title of each length bin that has a rate, unless there is only one."""
        each = [result["by_length"] for result in self.conditions.values()]
        found = {
            name: f"{name} {self.unit}" if name[0].isdigit() else "Other lengths"
            for name in dict.fromkeys(name for rates in each for name in rates)
            if any(name in rates and rates[name]["high"] is not None for rates in each)
        }
        return found if len(found) > 1 else {}

    def named(self, condition: str) -> Cell:
        """The cell that names a row's condition. It is empty if there is only one condition."""
        return heading(condition) if len(self.conditions) > 1 else Cell()

    def under(self, condition: str, row: Row) -> Row:
        """Start a row with its condition, and let its counts open only that condition's pairs."""
        here, cells = {"condition": condition}, {"Condition": self.named(condition)}
        for title, cell in row.items():
            counted = None if cell.counted is None else {**here, **cell.counted}
            among = None if cell.among is None else {**here, **cell.among}
            cells[title] = replace(cell, counted=counted, among=among)
        return cells
