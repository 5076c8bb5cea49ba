"""The sentences that open the report: how often, what is lost, the cosine, and what to try."""

from roundtrip_audit.records import CUT, DECODER, SEARCH, TOKENIZER
from roundtrip_audit.report.cells import percent
from roundtrip_audit.report.contents.headline import UNKNOWN, commonest
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.stats.shapes import ConditionResult, Estimate
from roundtrip_audit.stats.word_loss import ALL

REMEDIES = {
    SEARCH: "try a wider beam or reranking, since search lost most of the {}",
    DECODER: "try a better vector or decoder, since the decoder prefers the wrong text in most {}",
    TOKENIZER: "try cleaner input, since the tokenizer can't write the original of most {}",
    CUT: "try shorter texts or a higher limit, since most {} were cut for length",
}


def verdict(study: Study) -> list[str]:
    """After the first, the sentences are about the condition with the highest rate."""
    found = {
        n: c["corrected"] if study.corrected else c["rate"] for n, c in study.conditions.items()
    }
    rates = {name: rate for name, rate in found.items() if rate and _figures(rate)}
    ranked = sorted(rates or found, key=lambda name: -_figures(rates[name])[-1] if rates else 0)
    name, several = ranked[0], len(study.conditions) > 1
    lost = "; ".join(filter(None, [_kind(study, name), _words(study.conditions[name])]))
    lost = f"under {name}, {lost}" if several and lost else lost
    sentences = [
        _how_often(study, {name: rates[name] for name in ranked if rates}),
        lost,
        _cosine(study, name, " there" * several),
        f"Next, {_next(study, name)}",
    ]
    return [f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences if sentence]


def _figures(found: Estimate) -> list[float]:
    return found.get("bounds", []) if found["value"] is None else [found["value"]]


def _share(found: Estimate, interval: str = "") -> str:
    figures, low, high = _figures(found), found["low"], found["high"]
    said = "between " * (len(figures) > 1) + " and ".join(f"{percent(x)}%" for x in figures)
    if low is None or high is None:
        return said
    return f"{said} ({interval}{percent(low)} to {percent(high)})"


def _how_often(study: Study, ranked: dict[str, Estimate]) -> str:
    if not ranked:
        return "No pair has a label, so there is no rate"
    (name, highest), *others = ranked.items()
    said = (
        "By the file's labels, the meaning changed"
        if study.given
        else "The judge found a change of meaning"
    )
    if study.corrected:
        said = "With the rates corrected by hand labels, the meaning changed"
    said += f" in {_share(highest, '95% interval ')} of the pairs"
    said += f" under {name}" * (len(study.conditions) > 1)
    if not others:
        return said
    last, lowest = others[-1]
    if _figures(lowest) == _figures(highest):
        return (
            f"{said}, and in the same share under {f'{len(others)} others' if others[1:] else last}"
        )
    span = f", the highest and lowest of {len(ranked)} rates" * (len(others) > 1)
    return f"{said} and in {_share(lowest)} under {last}{span}"


def _kind(study: Study, name: str) -> str:
    if name not in study.with_errors or study.is_bounded(name):
        return ""
    kind = commonest(study, name).text
    if name in study.with_enough and kind and kind != UNKNOWN:
        return f"the commonest kind of change is {kind}"
    evidence = "hand labels" if study.corrected else study.flags
    return f"there are too few {evidence} to tell which kind of change is commonest"


def _words(result: ConditionResult) -> str:
    if not (words := result["words"]):
        return ""
    if pattern := words["pattern"]:
        return pattern["sentence"][0].lower() + pattern["sentence"][1:-1]
    lost, read = words["groups"][ALL]["lost"], " in a sample" * bool(words["sampled_from"])
    if not lost["count"]:
        return f"no word of substance{read} was lost"
    return (
        f"{_share(lost)} of the words of substance{read} were lost or reworded, in no clear pattern"
    )


def _cosine(study: Study, name: str, there: str) -> str:
    result = study.conditions[name]
    gate, corrected = result["cosine_gate"], study.corrected and result["corrected_findings"]
    if study.is_bounded(name):
        return ""
    if name not in study.with_errors:
        return f"With no {study.flags}, this run can't say what a cosine gate would catch"
    if not gate["thresholds"]:
        return f"The pairs{there} have no cosines, so a cosine gate can't be rated"
    usual = (corrected["cosine_thresholds"] if corrected else gate["thresholds"])[
        study.usual_threshold
    ]
    if usual["missed"]["value"] is None:
        evidence = "hand labels" if corrected else f"{study.flags} with a cosine"
        return f"It would take more {evidence} to say what a cosine gate would catch"
    errors = ("fabrications" if corrected else study.flags) + there
    errors += " that have a cosine" * bool(gate["without_cosine"])
    said = f"A cosine gate at {usual['threshold']:g} would miss "
    said += f"{_share(usual['missed'])} of the {errors}"
    if (others := usual["faithful_flagged"])["value"] is None:
        return said
    return f"{said}, and hold back {_share(others)} of the other pairs"


def _next(study: Study, name: str) -> str:
    remedy, sample = _remedy(study, name), study.results["hand_labels"]["sample"]
    if study.corrected or not sample:
        return remedy
    if study.is_bounded(name):
        return "label the random sample that was drawn for this run, which gives a single rate"
    unchecked = "labels" if study.given else "judge"
    return f"check the {unchecked} by labelling the sample by hand, and then {remedy}"


def _remedy(study: Study, name: str) -> str:
    result = study.conditions[name]
    if name not in study.with_errors:
        return "try more, longer or harder texts" if result["rate"]["total"] else "run again"
    causes = result["causes"]["shares"].get("fabricated", {})
    for cause, remedy in REMEDIES.items():
        if cause in causes and (causes[cause]["low"] or 0) > 0.5:
            return remedy.format(study.flags)
    if any(way["gate"] for way in result["recommended"].values()):
        return "weigh a recommended gate, in the appendix, against the outputs that it holds back"
    return "read the changed pairs in report.html to see what they share"
