"""The first screen's table, and the examples."""

from dataclasses import replace

from roundtrip_audit.records import ENTITY, Json
from roundtrip_audit.report.cells import Cell, Row, Table, count, fixed, points, rate, share
from roundtrip_audit.report.contents.gates import with_cosine
from roundtrip_audit.report.contents.rates import length_cells
from roundtrip_audit.report.contents.study import Study
from roundtrip_audit.stats.correction import could_be_commonest
from roundtrip_audit.stats.shapes import ConditionResult

UNKNOWN = "can't tell"


def headline(study: Study, narrow: bool = False) -> Table:
    """`narrow` leaves out the lengths and the share of entities and numbers, for a terminal."""
    rows = [study.named(name) | _findings(study, name, narrow) for name in study.conditions]
    return Table("Fabrications in each condition", rows)


def _findings(study: Study, name: str, narrow: bool) -> Row:
    result, here, row = study.conditions[name], {"condition": name}, {}
    if study.corrected:
        row["Fabrication rate, corrected"] = replace(share(result["corrected"]), strong=True)
    flagged = rate(result["rate"], here | {"label": "judged"}, label="fabricated")
    row[study.flagged_title] = replace(flagged, strong=not study.corrected)
    row["Without a label"] = count(result["failed"], **here, label="failed")
    suffix = ", corrected" if study.corrected else ""
    if result["system"]:
        found = [c for c in study.results["comparisons"] if c["second"] == name]
        if len({each["system"] for each in study.conditions.values()}) > 1:
            gaps = (points(c["corrected"] if study.corrected else c["difference"]) for c in found)
            row[f"Difference from the first system{suffix}"] = next(gaps, Cell())
    row |= {} if narrow else length_cells(study, name, study.corrected)
    row["Exact copies"] = rate(result["exact"], here, exact="yes")
    if name in study.with_errors and not study.is_bounded(name):
        corrected = result["corrected_findings"] if study.corrected else None
        if (both := (corrected or result)["entity_or_number"]) and not narrow:
            among = None if corrected else here | {"label": "fabricated"}
            cell = rate(both, among, label="entity or number") if among else share(both)
            row[
                f"Entity or number, of the {'fabrications' if corrected else study.flags}{suffix}"
            ] = cell
        row[f"Commonest kind{suffix}"] = commonest(result, bool(corrected))
        edges, usual = study.results["analysis"]["cosine_bins"], study.usual_threshold
        title = f"Missed by a cosine gate at {edges[usual]:g}{suffix}"
        if result["cosine_gate"]["thresholds"] and corrected:
            row[title] = share(corrected["cosine_thresholds"][usual]["missed"])
        elif result["cosine_gate"]["thresholds"]:
            scored = with_cosine(name, result) | {"label": "fabricated"}
            missed = result["cosine_gate"]["thresholds"][usual]["missed"]
            row[title] = rate(missed, scored, above=edges[usual])
    return row


def commonest(result: ConditionResult, corrected: bool) -> Cell:
    shares = ((corrected and result["corrected_findings"]) or result)["by_category"]
    values = {name: part["value"] for name, part in shares.items() if part["value"] is not None}
    if len(values) < len(shares):
        return Cell(missing=next(part["reason"] for part in shares.values() if "reason" in part))
    if corrected:
        kinds = could_be_commonest(shares)
        return Cell(" or ".join(kinds) if len(kinds) < len(shares) else UNKNOWN)
    split = ", ".join(f"{what} in {n['count']:,}" for what, n in result["by_substituted"].items())
    kinds = [name for name in values if values[name] == max(values.values())]
    return Cell(
        ", tied with ".join(f"{k} ({split})" if k == ENTITY and split else k for k in kinds)
    )


def kind_of(pair: Json) -> str:
    return " of ".join(filter(None, [pair["label"], pair["substituted"]]))


def telling_examples(study: Study) -> Table:
    rows = [_example(study, pair) for pair in study.results["telling_examples"]]
    details = dict.fromkeys(("chrF", "Where they part"), Cell())
    return Table("Examples", [row | details for row in rows])


def further_examples(study: Study) -> Table:
    """No sentence is shown twice, and the first screen's count towards `analysis.examples`."""
    shown, rows = list(study.results["telling_examples"]), []
    for name, result in study.conditions.items():
        seen = {pair["original"] for pair in shown}
        new = {
            pair["original"]: pair for pair in result["examples"] if pair["original"] not in seen
        }
        room = study.results["analysis"]["examples"] - sum(p["condition"] == name for p in shown)
        shown += (more := list(new.values())[:room])
        rows += [_example(study, pair) for pair in more]
    return Table(f"The {study.flags} that are hardest to see", rows)


def _example(study: Study, pair: Json) -> Row:
    return {
        "What changed": Cell(pair=pair),
        "Kind": Cell(kind_of(pair)),
        **study.named(pair["condition"]),
        "Cosine": fixed(pair["cosine"], 3),
        "chrF": fixed(pair["chrf"] if pair["cosine"] is None else None, 1),
        "Where they part": Cell(_parting(pair)),
    }


def _parting(pair: Json) -> str:
    word, rank, shown = pair["parting_word"], pair["parting_rank"], pair["cause"] or ""
    if word is not None:
        shown += f", at \u201c{word}\u201d" if word else ", at the original's end"
    if rank is not None:
        shown += f": probability {pair['parting_probability']:.2g}, rank {rank:,}"
    return shown
