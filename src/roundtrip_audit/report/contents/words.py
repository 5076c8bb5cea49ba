"""The tables of what gets lost, word by word."""

from collections.abc import Mapping
from dataclasses import replace

from roundtrip_audit.report.cells import FABRICATED, Cell, Filters, Rows, count, heading, share
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.stats.shapes import Estimate, WordLoss
from roundtrip_audit.stats.word_loss import ALL, substitution_name

MOST_CONDITIONS = 3  # each takes two columns
MOST_SUBSTITUTIONS = 5  # for each condition


def losing(study: ReportView, most: int | None = None) -> dict[str, WordLoss]:
    """The conditions that lost a word, or the `most` of them that have the highest rates."""
    each = ((name, result["words"]) for name, result in study.conditions.items())
    found = {name: words for name, words in each if words and words["groups"][ALL]["pairs"]}
    if most is None or len(found) <= most:
        return found
    highest = [name for name in dict.fromkeys([*study.ranked_rates, *found]) if name in found]
    return {name: words for name, words in found.items() if name in highest[:most]}


def groups_found(shown: Mapping[str, WordLoss]) -> list[str]:
    """The groups of which any of these conditions has a word."""
    each = [result["groups"] for result in shown.values()]
    names = each[0] if each else ()
    return [name for name in names if any(groups[name]["lost"]["total"] for groups in each)]


def words(study: ReportView) -> Rows:
    shown = losing(study, MOST_CONDITIONS)
    for group in groups_found(shown):
        row = {"Words": heading(group.capitalize())}
        for name, result in shown.items():
            everywhere, flagged = "Share lost (pairs)", f"In {study.flags}"
            if len(study.conditions) > 1:
                everywhere, flagged = f"{name}: share lost (pairs)", f"{name}: in {study.flags}"
            loss, which = result["groups"][group], {"condition": name, "lost": group}
            row[everywhere] = _lost(loss["lost"], loss["pairs"], which)
            row[flagged] = _lost(loss["lost_in_flagged"], loss["flagged_pairs"], which | FABRICATED)
        yield row


def _lost(words: Estimate, pairs: int, filters: Filters) -> Cell:
    """A share of words. Its count is of pairs, since those are what its link opens."""
    return replace(share(words), count=pairs or None, counted=filters)


def substitutions(study: ReportView) -> Rows:
    for name, result in losing(study, MOST_CONDITIONS).items():
        for each in result["substitutions"][:MOST_SUBSTITUTIONS]:
            if each["pairs"] > 1:
                old, new = each["old"], each["new"]
                pairs = count(each["pairs"], substitution=substitution_name(old, new))
                row = {"Original": Cell(old), "Came back as": Cell(new), "Pairs": pairs}
                yield study.under(name, row)
