"""A run's results, with the words that the report uses for them."""

from collections.abc import Iterator

from roundtrip_audit.analysis.definitions import FACT
from roundtrip_audit.config.gates import SOURCE, VECTOR
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.records import CLOSE, CUT, DECODER, SEARCH, TOKENIZER, UNNAMED_CONDITION, Json
from roundtrip_audit.report.cells import Cell, Omission, figures, heading
from roundtrip_audit.report.contents.accuracy import accuracy, models_used, names
from roundtrip_audit.stats.shapes import ConditionResult, CosineThreshold, Estimate, Results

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


class Study:
    def __init__(self, results: Results) -> None:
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
        self.corrections = {  # empty unless the report goes by hand labels
            name: found
            for name, result in self.conditions.items()
            if self.corrected and (found := result["corrected_findings"])
        }

    @property
    def usual_threshold(self) -> int:
        """The index of the middle cosine threshold. The best one would flatter the gate."""
        return len(self.results["analysis"]["cosine_bins"]) // 2

    def usual_gate(self, name: str) -> CosineThreshold | None:
        """How that threshold does in a condition that has cosines, by hand labels if it can."""
        gates = self.conditions[name]["cosine_gate"]["thresholds"]
        if gates and (corrected := self.corrections.get(name)):
            gates = corrected["cosine_thresholds"]
        return gates[self.usual_threshold] if gates else None

    @property
    def ranked_rates(self) -> dict[str, Estimate]:
        """The rates that the report goes by, the highest first, without the undefined ones."""
        each = self.conditions.items()
        rates = ((name, c["corrected"] if self.corrected else c["rate"]) for name, c in each)
        known = [(name, rate) for name, rate in rates if rate and figures(rate)]
        return dict(sorted(known, key=lambda entry: -figures(entry[1])[-1]))

    @property
    def fact_rates(self) -> list[Estimate]:
        """Every rate of pairs in which a name or number changed."""
        return [each[FACT] for c in self.conditions.values() for each in c["definitions"].values()]

    @property
    def lone_condition(self) -> str | None:
        """The name of the only condition, if there is just one and it has a real name."""
        first, *others = self.conditions
        return None if others or first == UNNAMED_CONDITION else first

    def models(self, rater: Json) -> list[Json]:
        """Each of an nli rater's models. Its `scope` is " in German", or "" if all is English."""
        used = models_used(rater, self.results["run"]["language"])
        plain = all(one["languages"] == [ENGLISH] for one in used)
        return [one | {"scope": "" if plain else f" in {names(one['languages'])}"} for one in used]

    @property
    def gaps(self) -> list[str]:
        """Sentences on the pairs without a label, and on those that taught the judge."""
        totals, said = self.results["totals"], []
        if missing := totals["failed"]:
            said.append(f"A label is missing for {missing:,} of the {totals['pairs']:,} pairs.")
        for name, result in self.conditions.items():
            if "bounds" in (rate := result["rate"]):
                where = f"Under {name}, " * (len(self.conditions) > 1)
                reason = rate["reason"] if where else rate["reason"].replace("the", "The", 1)
                said.append(f"{where}{reason}.")
        if len(said) > 1:
            said.append(
                "So a rate's two bounds count the missing labels first as faithful and then as "
                "fabricated, and its breakdowns describe the labelled pairs only."
            )
        elif missing:
            said.append(
                "The labelled non-exact pairs of each length are weighted to stand for them."
            )
        if taught := totals["taught"]:
            said.append(
                f"The judge was refitted on {taught:,} of the pairs, and is not scored on those."
            )
        if self.results["judge"].get("taught_on_unknown"):
            said.append(
                "The judge's coefficients don't record which pairs taught it. If any of these did, "
                "its agreement with them is overstated."
            )
        return said

    def is_bounded(self, name: str) -> bool:
        """Whether a condition's first screen has only bounds, since too many labels are missing."""
        return not self.corrected and "bounds" in self.conditions[name]["rate"]

    @property
    def accuracies(self) -> list[str]:
        judge = self.results["judge"]
        said = list(map(accuracy, self.models(judge)))
        if edit := judge.get("edit"):
            said.append(
                f"That was under a shipped rubric. {edit['model']} then read the pairs under the "
                f"edited one, which moved the verdict on {edit['moved']:,} distinct pairs."
            )
        return said

    @property
    def language_notices(self) -> list[Json]:
        """Each has a `finding` about the texts' languages or the raters', and `advice`."""
        judge, second = self.results["judge"], self.results["second_judge"]
        notices = list(judge.get("language_notices", []))
        if not judge.get("looks_english", True):  # as an earlier release recorded it
            advice = "The nli judge's labels are not to be trusted."
            notices.append(
                {"finding": "These pairs don't appear to be in English.", "advice": advice}
            )
        raters = [("judge", judge, "Check it with hand labels.")]
        if second and second["pairs"]:
            raters.append(("second rater", second["judge"], "Its kappa says little of the judge."))
        for role, rater, advice in raters:
            for used in filter(lambda used: used["unmeasured"], self.models(rater)):
                where = names(used["unmeasured"])
                finding = f"The {role}, with {used['model']}, was never measured in {where}."
                notices.append({"finding": finding, "advice": advice})
        return notices

    @property
    def warnings(self) -> list[str]:
        languages = (f"{one['finding']} {one['advice']}".strip() for one in self.language_notices)
        return [*self.unread_rubrics, *languages]

    @property
    def unread_rubrics(self) -> list[str]:
        """A notice for each rater that was given an edited rubric which it can't read."""
        second = self.results["second_judge"]
        raters = {"judge": self.results["judge"], "second_judge": second and second["judge"]}
        return [
            f"Your wording in {rater['rubric']} had no effect, since the nli judge reads only a "
            "rubric's `priority`. For a judge that reads all of it, set `backend: auto` under "
            f"`{role}`."
            for role, rater in raters.items()
            if rater and rater.get("wording_unread")
        ]

    @property
    def clean_figure_advice(self) -> str | None:
        """How to get labels that are newer than the judge, if its agreement needs some."""
        hand = self.results["hand_labels"]
        tuned = [person for person in hand["people"] if person["possibly_tuned"]]
        if not tuned or any(person["newer"] for person in tuned):
            return None
        left = hand["unreached"] + hand["undecided"]
        label = f"label the {left} sampled pairs that have no label"
        if hand["clean_figure_needs"] == "labels" and left:
            return label
        step = "raise `hand_sample` further, run again, and label the new pairs"
        if hand["clean_figure_needs"] == "sentences":
            step = (
                "add sentences, run again, and label their pairs. A larger `hand_sample` won't do, "
                "since the older labels used up the flagged pairs or the others"
            )
        return f"{label}, and then {step}" if hand["unreached"] else step

    @property
    def with_errors(self) -> dict[str, ConditionResult]:
        """The conditions that have something to break down."""
        return {
            name: result
            for name, result in self.conditions.items()
            if result["rate"]["count"] or (result["corrected"] and result["corrected"]["value"])
        }

    @property
    def with_enough(self) -> dict[str, ConditionResult]:
        """Those of them that have more than a handful of flags, or have hand labels to go by."""
        found = self.with_errors.items()
        return {name: c for name, c in found if self.corrected or c["rate"]["count"] >= FEWEST}

    @property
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

    def omissions(self) -> Iterator[Omission]:
        with_errors, with_enough = self.with_errors, self.with_enough
        for name, result in self.conditions.items():
            if name not in with_errors:
                yield "the breakdowns and gates", f"no pair is {self.flagged}", name
                continue
            if name not in with_enough:
                yield "the tables of kinds and gates", f"under {FEWEST} {self.flags}", name
            if reason := result["cosine_gate"].get("reason"):
                yield "the cosine gate", reason, name
            if reason := result["causes"]["reason"]:
                others = any(other["causes"]["shares"] for other in with_errors.values())
                yield "why it happened", reason, name if others else ""
            reasons = {
                t: way["reason"] for t, way in result["recommended"].items() if not way["gate"]
            }
            alike = len(reasons) == len(NEEDS) and len({*reasons.values()}) == 1
            for track, reason in reasons.items():
                what = "a recommended gate" + ("" if alike else f" with {NEEDS[track]}")
                yield what, reason.replace("`", ""), name
        if not self.results["second_judge"]:
            reason = "the labels are the file's own" if self.given else "it is turned off"
            yield "a second rater", reason, ""
        rows = self.results["predictions"]["rows"]
        if unresolved := [row["id"] for row in rows if row["outcome"] is None]:
            shipped = all(row["from_reference_study"] for row in rows)
            whose = "the reference study's " if shipped else ""
            yield f"{whose}predictions {', '.join(unresolved)}", "this run can't resolve them", ""
