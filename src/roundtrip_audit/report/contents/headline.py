"""The first screen's table of rates, and the examples."""

from dataclasses import replace

from roundtrip_audit.records import ENTITY, Json
from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import FABRICATED, Cell, Row, Rows, fixed, rate
from roundtrip_audit.report.contents.gates import with_cosine
from roundtrip_audit.report.contents.rates import length_cells
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.stats.correction import could_be_commonest
from roundtrip_audit.stats.shapes import ConditionResult


def headline(study: ReportView, narrow: bool = False) -> Rows:
    """`narrow` leaves out the lengths and the share of entities and numbers, for a terminal."""
    suffix = ", corrected" if study.corrected else ""
    several_systems = len({result["system"] for result in study.conditions.values()}) > 1
    for name, result in study.conditions.items():
        real = cells.share(result["corrected"] if study.corrected else None)
        flagged = rate(result["rate"], cells.JUDGED, **FABRICATED)
        row = {"Fabrication rate, corrected": replace(real, strong=True)}
        row[study.flagged_title] = replace(flagged, strong=not study.corrected)
        row["Without a label"] = cells.count(result["failed"], label="failed")
        if result["system"] and several_systems:
            found = (c for c in study.results["comparisons"] if c["second"] == name)
            gaps = (c["corrected"] if study.corrected else c["difference"] for c in found)
            row[f"Difference from the first system{suffix}"] = cells.points(next(gaps, None))
        row |= {} if narrow else length_cells(study, result, study.corrected)
        row["Exact copies"] = rate(result["exact"], {}, exact="yes")
        if name in study.with_errors and not study.is_bounded(result):
            # The first release corrected the rate alone.
            ending = suffix if study.correction(result) else ""
            row |= {title + ending: cell for title, cell in _errors(study, result, narrow).items()}
        yield study.under(name, row)


def _errors(study: ReportView, result: ConditionResult, narrow: bool) -> Row:
    """What kind a condition's errors are of, and how many of them a cosine gate misses."""
    corrected, row = study.correction(result), {}
    if (both := (corrected or result)["entity_or_number"]) and not narrow:
        cell = cells.share(both) if corrected else rate(both, FABRICATED, label="entity or number")
        row[f"Entity or number, of the {'fabrications' if corrected else study.flags}"] = cell
    row["Commonest kind"] = commonest(study, result)
    if gate := study.usual_gate(result):
        edge, scored = gate["threshold"], with_cosine(result) | FABRICATED
        missed = gate["missed"]
        cell = cells.share(missed) if corrected else rate(missed, scored, above=edge)
        row[f"Missed by a cosine gate at {edge:g}"] = cell
    return row


def commonest(study: ReportView, result: ConditionResult) -> Cell:
    corrected = study.correction(result)
    shares = (corrected or result)["by_category"]
    values = {name: part["value"] for name, part in shares.items() if part["value"] is not None}
    if len(values) < len(shares):
        return Cell(missing=next(part["reason"] for part in shares.values() if "reason" in part))
    if corrected:
        kinds = could_be_commonest(shares)
        return Cell(" or ".join(kinds) if len(kinds) < len(shares) else "can't tell")
    counts = {what: part["count"] for what, part in result["by_substituted"].items()}
    total = shares[ENTITY]["count"]
    counts["unclear"] = total - sum(counts.values()) if counts else 0
    split = ", ".join(f"{what} in {count:,}" for what, count in counts.items() if count)
    entity = f"{ENTITY} ({total:,} in all: {split})" if split else ENTITY
    kinds = [name for name in values if values[name] == max(values.values())]
    return Cell(", tied with ".join(entity if kind == ENTITY else kind for kind in kinds))


def kind_of(pair: Json) -> str:
    return " of ".join(filter(None, [pair["label"], pair["substituted"]]))


def telling_examples(study: ReportView) -> Rows:
    return (_example(study, pair) for pair in study.results["telling_examples"])


def further_examples(study: ReportView) -> Rows:
    """No sentence is shown twice, and the first screen's count towards `analysis.examples`."""
    shown = list(study.results["telling_examples"])
    for name, result in study.conditions.items():
        seen = {pair["original"] for pair in shown}
        new = {p["original"]: p for p in result["examples"] if p["original"] not in seen}
        room = study.results["analysis"]["examples"] - sum(p["condition"] == name for p in shown)
        for pair in list(new.values())[:room]:
            shown.append(pair)
            chrf = fixed(pair["chrf"] if pair["cosine"] is None else None, 1)
            yield _example(study, pair) | {"chrF": chrf, "Where they part": Cell(_parting(pair))}


def _example(study: ReportView, pair: Json) -> Row:
    return {
        "What changed": Cell(pair=pair),
        "Kind": Cell(kind_of(pair)),
        "Condition": study.named(pair["condition"]),
        "Cosine": fixed(pair["cosine"], 3),
    }


def _parting(pair: Json) -> str:
    word, rank, shown = pair["parting_word"], pair["parting_rank"], pair["cause"] or ""
    if word is not None:
        shown += f", at \u201c{word}\u201d" if word else ", at the original's end"
    if rank is not None:
        shown += f": probability {pair['parting_probability']:.2g}, rank {rank:,}"
    return shown
