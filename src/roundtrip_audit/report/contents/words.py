"""The tables of what gets lost, word by word."""

from dataclasses import replace

from roundtrip_audit.records import Json
from roundtrip_audit.report.cells import Cell, Row, Table, count, heading, share
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.stats.shapes import Estimate, Results, WordLoss
from roundtrip_audit.stats.word_loss import ALL, substitution_name

MOST_CONDITIONS = 3  # each takes two columns
MOST_SUBSTITUTIONS = 5  # for each condition


def word_results(results: Results) -> dict[str, WordLoss]:
    """The conditions whose words were counted."""
    return {name: found for name, c in results["conditions"].items() if (found := c["words"])}


def losing(study: Study) -> dict[str, WordLoss]:
    """The conditions that lost a word."""
    found = word_results(study.results)
    return {name: result for name, result in found.items() if result["groups"][ALL]["pairs"]}


def words(study: Study) -> Table:
    shown = list(losing(study).items())[:MOST_CONDITIONS]
    rows: dict[str, Row] = {}
    for name, result in shown:
        everywhere, flagged = "Share lost (pairs)", f"In {study.flags}"
        if study.named(name):
            everywhere, flagged = f"{name}: share lost (pairs)", f"{name}: in {study.flags}"
        for group, loss in result["groups"].items():
            if any(other["groups"][group]["lost"]["total"] for _, other in shown):
                row = rows.setdefault(group, {"Words": heading(group.capitalize())})
                which = {"condition": name, "lost": group}
                row[everywhere] = _lost(loss["lost"], loss["pairs"], **which)
                row[flagged] = _lost(
                    loss["lost_in_flagged"], loss["flagged_pairs"], **which, label="fabricated"
                )
    return Table("What gets lost", list(rows.values()))


def _lost(words: Estimate, pairs: int, **filters: object) -> Cell:
    """A share of words. Its count is of pairs, since those are what its link opens."""
    return replace(share(words), count=pairs or None, counted=filters)


def substitutions(study: Study) -> Table:
    rows = [
        study.named(name)
        | {
            "Original": Cell(each["old"]),
            "Came back as": Cell(each["new"]),
            "Pairs": count(
                each["pairs"],
                condition=name,
                substitution=substitution_name(each["old"], each["new"]),
            ),
        }
        for name, result in list(losing(study).items())[:MOST_CONDITIONS]
        for each in result["substitutions"][:MOST_SUBSTITUTIONS]
        if each["pairs"] > 1
    ]
    return Table("The commonest substitutions", rows)


def word_rows(results: Results) -> list[Json]:
    """The rows of tables/words.csv, with their estimates still nested."""
    return [
        {"condition": name, "words": group, **loss}
        | {"pairs_read": result["pairs"], "sampled_from": result["sampled_from"]}
        for name, result in word_results(results).items()
        for group, loss in result["groups"].items()
    ]


def substitution_rows(results: Results) -> list[Json]:
    return [
        {"condition": name, **each, "pairs_read": result["pairs"]}
        for name, result in word_results(results).items()
        for each in result["substitutions"]
    ]
