"""What the report and the terminal say of the labels: their accuracy, and what is amiss."""

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.records import Json
from roundtrip_audit.report.cells import listed, percent
from roundtrip_audit.stats.shapes import HandLabels, Results
from roundtrip_audit.text.identification import language_name


def models_used(judge: Json, setting: str) -> list[Json]:
    """Each NLI model, with its `languages`, its `validation`, and the languages `unmeasured`.

    Its `scope` is such as " in German", or "" if every model read only English.
    """
    if judge["backend"] != "nli":
        return []
    # An earlier release had one model, and measured it in English.
    alone = {"languages": [setting], "unmeasured": [] if setting == ENGLISH else [setting]}
    models = [dict(used) for used in judge.get("by_model") or [judge | alone]]
    english = all(used["languages"] == [ENGLISH] for used in models)
    for used in models:
        used["scope"] = "" if english else f" in {listed(map(language_name, used['languages']))}"
        used["validation"] = used["validation"] and _on_whole_inputs(used["validation"])
    return models


def _on_whole_inputs(figures: Json) -> Json:
    """The figures on whole inputs if there are any, and in `of`, what they were measured on.

    A study decodes whole inputs, whose errors are harder to find than those within a paragraph.
    """
    whole = figures.get("whole_inputs", {})
    chosen = whole | {"of": "whole inputs"} if "kappa" in whole else figures | {"of": "pairs"}
    source = {key: figures[key] for key in ("method", "data", "languages") if key in figures}
    return {"method": "Cross-validated"} | source | chosen


def accuracy(used: Json) -> str:
    """One plain sentence on one of `models_used`."""
    if not (figures := used["validation"]):
        return f"The judge's accuracy with {used['model']} has not been measured."
    found, alarms = (
        f"{percent(share['value'])}% ({share['count']:,} of {share['total']:,})"
        for share in (figures["recall"], figures["false_alarms"])
    )
    return (
        f"{figures['method']} on {figures['pairs']:,} {figures['of']} ({figures['data']}), "
        f"the judge with {used['model']} had a kappa of {figures['kappa']:.2f}, found {found} of "
        f"the fabrications and flagged {alarms} of the faithful non-exact pairs."
    )


def accuracies(results: Results) -> list[str]:
    said = list(map(accuracy, models_used(results["judge"], results["run"]["language"])))
    if edit := results["judge"].get("edit"):
        said.append(
            f"That was under a shipped rubric. {edit['model']} then read the pairs under the "
            f"edited one, which moved the verdict on {edit['moved']:,} distinct pairs."
        )
    return said


def language_notices(results: Results) -> list[tuple[str, str]]:
    """Each finding about the texts' languages or the raters', with advice."""
    judge, second = results["judge"], results["second_judge"]
    notices = [(one["finding"], one["advice"]) for one in judge.get("language_notices", [])]
    if not judge.get("looks_english", True):  # as an earlier release recorded it
        advice = "The nli judge's labels are not to be trusted."
        notices.append(("These pairs don't appear to be in English.", advice))
    raters = [("judge", judge, "Check it with hand labels.")]
    if second and second["pairs"]:
        raters.append(("second rater", second["judge"], "Its kappa says little of the judge."))
    for role, rater, advice in raters:
        for used in models_used(rater, results["run"]["language"]):
            if where := listed(map(language_name, used["unmeasured"])):
                finding = f"The {role}, with {used['model']}, was never measured in {where}."
                notices.append((finding, advice))
    return notices


def rater_warnings(results: Results) -> list[str]:
    """Name each edited rubric that its rater can't read, and then give the language notices."""
    second = results["second_judge"]
    raters = {"judge": results["judge"], "second_judge": second and second["judge"]}
    unread = [
        f"Your wording in {rater['rubric']} had no effect, since the nli judge reads only a "
        f"rubric's `priority`. For a judge that reads all of it, set `backend: auto` under `{key}`."
        for key, rater in raters.items()
        if rater and rater.get("wording_unread")
    ]
    return unread + [" ".join(notice).strip() for notice in language_notices(results)]


def gaps(results: Results) -> list[str]:
    """Sentences on the pairs without a label, and on those that taught the judge."""
    totals, conditions, said = results["totals"], results["conditions"], []
    if missing := totals["failed"]:
        said.append(f"A label is missing for {missing:,} of the {totals['pairs']:,} pairs.")
    for name, result in conditions.items():
        if "bounds" in result["rate"]:
            reason = result["rate"]["reason"]
            alone = reason.replace("the", "The", 1)
            said.append(f"Under {name}, {reason}." if len(conditions) > 1 else f"{alone}.")
    if len(said) > 1:
        said.append(
            "So a rate's two bounds count the missing labels first as faithful and then as "
            "fabricated, and its breakdowns describe the labelled pairs only."
        )
    elif missing:
        said.append("The labelled non-exact pairs of each length are weighted to stand for them.")
    if seen := totals["taught"]:
        said.append(f"The judge was refitted on {seen:,} of the pairs, and is not scored on those.")
    if results["judge"].get("taught_on_unknown"):
        said.append(
            "The judge's coefficients don't record which pairs taught it. If any of these did, "
            "its agreement with them is overstated."
        )
    return said


def clean_figure_advice(hand: HandLabels) -> str | None:
    """How to get labels that are newer than the judge, if its agreement needs some."""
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
