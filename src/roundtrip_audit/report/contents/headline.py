"""The first screen's table, and the examples."""

from dataclasses import replace

from roundtrip_audit.records import Json
from roundtrip_audit.report.cells import Cell, Row, Table, fixed, points, rate, share
from roundtrip_audit.report.contents.gates import with_cosine
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.stats.correction import could_be_commonest
from roundtrip_audit.stats.shapes import Estimates


def headline(study: Study) -> Table:
    rows = [study.named(name) | _findings(study, name) for name in study.conditions]
    return Table("Fabrications in each condition", rows)


def _findings(study: Study, name: str) -> Row:
    result, here, row = study.conditions[name], {"condition": name}, {}
    if study.corrected:
        row["Fabrication rate, corrected"] = replace(share(result["corrected"]), strong=True)
    flagged = rate(result["rate"], here | {"label": "judged"}, label="fabricated")
    row[study.flagged_title] = replace(flagged, strong=not study.corrected)
    suffix = ", corrected" if study.corrected else ""
    if result["system"]:
        found = [c for c in study.results["comparisons"] if c["second"] == name]
        if len({each["system"] for each in study.conditions.values()}) > 1:
            gaps = (points(c["corrected"] if study.corrected else c["difference"]) for c in found)
            row[f"Less the first system's{suffix}"] = next(gaps, Cell())
    row["Exact copies"] = rate(result["exact"], here, exact="yes")
    if name in study.with_errors:
        corrected = result["corrected_findings"] if study.corrected else None
        kinds = (corrected or result)["by_category"]
        row[f"Commonest kind{suffix}"] = _commonest(kinds, bool(corrected))
        edges, usual = study.results["analysis"]["cosine_bins"], study.usual_threshold
        title = f"Missed by a cosine gate at {edges[usual]:g}{suffix}"
        if result["cosine_gate"]["thresholds"] and corrected:
            row[title] = share(corrected["cosine_thresholds"][usual]["missed"])
        elif result["cosine_gate"]["thresholds"]:
            among = with_cosine(name, result) | {"label": "fabricated"}
            missed = result["cosine_gate"]["thresholds"][usual]["missed"]
            row[title] = rate(missed, among, above=edges[usual])
    return row


def _commonest(shares: Estimates, corrected: bool) -> Cell:
    values = {name: part["value"] for name, part in shares.items() if part["value"] is not None}
    if len(values) < len(shares):
        return Cell(missing=next(part["reason"] for part in shares.values() if "reason" in part))
    if corrected:
        kinds = could_be_commonest(shares)
        return Cell(" or ".join(kinds) if len(kinds) < len(shares) else "can't tell")
    return Cell(", ".join(name for name in values if values[name] == max(values.values())))


def telling_examples(study: Study) -> Table:
    rows = [_example(study, pair) for pair in study.results["telling_examples"]]
    details = dict.fromkeys(("chrF", "Where they part"), Cell())
    return Table("Examples", [row | details for row in rows])


def further_examples(study: Study) -> Table:
    pairs = [pair for result in study.conditions.values() for pair in result["examples"]]
    shown = study.results["telling_examples"]
    rows = [_example(study, pair) for pair in pairs if pair not in shown]
    return Table(f"The {study.flags} that are hardest to see", rows)


def _example(study: Study, pair: Json) -> Row:
    return {
        "What changed": Cell(pair=pair),
        "Kind": Cell(pair["label"]),
        **study.named(pair["condition"]),
        "Cosine": fixed(pair["cosine"], 3),
        "chrF": fixed(pair["chrf"], 1),
        "Where they part": Cell(_parting(pair)),
    }


def _parting(pair: Json) -> str:
    word, rank, shown = pair["parting_word"], pair["parting_rank"], pair["cause"] or ""
    if word is not None:
        shown += f", at \u201c{word}\u201d" if word else ", at the original's end"
    if rank is not None:
        shown += f": probability {pair['parting_probability']:.2g}, rank {rank:,}"
    return shown
