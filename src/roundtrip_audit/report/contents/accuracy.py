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
    return judge.get("by_model") or [judge | alone]


def accuracy(used: Json) -> str:
    """One plain sentence on one of `models_used`."""
    if not (figures := used["validation"]):
        return f"The judge's accuracy with {used['model']} has not been measured."
    return (
        f"{figures.get('method', 'Cross-validated')} on {figures['pairs']:,} other pairs "
        f"({figures['data']}), the judge with {used['model']} had a kappa of "
        f"{figures['kappa']:.2f}, found {percent(figures['recall']['value'])}% of the fabrications "
        f"and flagged {percent(figures['false_alarms']['value'])}% of the faithful non-exact pairs."
    )
