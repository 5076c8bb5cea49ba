"""What is known of the accuracy of the nli judge that ran, in the languages that it read."""

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.records import Json
from roundtrip_audit.report.cells import percent
from roundtrip_audit.text.identification import language_name


def names(languages: list[str]) -> str:
    *most, last = map(language_name, languages)
    return f"{', '.join(most)} and {last}" if most else last


def models_used(judge: Json, setting: str) -> list[Json]:
    """Each NLI model, with its `languages`, its `validation`, and the languages `unmeasured`."""
    if judge["backend"] != "nli":
        return []
    # An earlier release had one model, and measured it in English.
    alone = {"languages": [setting], "unmeasured": [setting] * (setting != ENGLISH)}
    models = judge.get("by_model") or [judge | alone]
    return [used | {"validation": _for_a_study(used["validation"])} for used in models]


def _for_a_study(figures: Json | None) -> Json | None:
    """The figures on whole inputs if there are any, and in `of`, what they were measured on.

    A study decodes whole inputs, whose errors are harder to find than those within a paragraph.
    """
    if not figures:
        return None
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
