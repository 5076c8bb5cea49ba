"""The tables on which gate would have caught it."""

from roundtrip_audit.gates.measured import MEASURES
from roundtrip_audit.records import HIGH_COSINE
from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import FABRICATED, JUDGED, Cell, Rows, fraction, heading, rate
from roundtrip_audit.report.contents.view import FEWEST_OF_A_KIND, NEEDS, ReportView
from roundtrip_audit.stats.shapes import ConditionResult, CosineThreshold, GateResult

FAITHFUL = {"label": "faithful"}


def with_cosine(result: ConditionResult) -> dict[str, object]:
    """The explorer's filter for those of a condition's pairs that have a cosine."""
    return {"above": -2} if result["cosine_gate"]["without_cosine"] else {}


def cosine_bins(study: ReportView, result: ConditionResult) -> Rows:
    row = {}
    for part in result["cosine_gate"]["bins"]:
        limits = {"above": part["above"], "up_to": part["up_to"]}
        edges = {key: edge for key, edge in limits.items() if edge is not None}
        title = ", ".join(f"{key.replace('_', ' ')} {edge:g}" for key, edge in edges.items())
        cell = rate(part["rate"], JUDGED | edges, **FABRICATED)
        row[f"Cosine {title}"] = cell if part["rate"]["total"] else Cell()
    yield row


def cosine_thresholds(study: ReportView, result: ConditionResult) -> Rows:
    scored = with_cosine(result)
    others, reworded = scored | FAITHFUL, scored | FAITHFUL | {"exact": "no"}
    for at, found in enumerate(result["cosine_gate"]["thresholds"]):
        held = {"up_to": found["threshold"]}
        row = {
            "Threshold": heading(f"{found['threshold']:g}"),
            "Caught": rate(found["caught"], scored | FABRICATED, **held),
            "Other pairs held back": rate(found["faithful_flagged"], others, **held),
            "Other non-exact pairs held back": rate(found["reworded_flagged"], reworded, **held),
            "All pairs held back": rate(found["flagged"], scored | JUDGED, **held),
            "Verdict": _verdict(found),
        }
        if corrected := study.correction(result):
            real = corrected["cosine_thresholds"][at]
            row["Caught, corrected"] = cells.share(real["caught"])
            row["Verdict, corrected"] = _verdict(real)
        yield row


def _verdict(found: CosineThreshold) -> Cell:
    return Cell(found["verdict"]) if found["verdict"] else Cell(missing="too few pairs to rate it")


def gates(study: ReportView, result: ConditionResult) -> Rows:
    for name, found in result["scores"].items():
        row = {
            "Gate": _title(name, found),
            "Needs": heading(NEEDS[found["track"]]),
            "AUROC": cells.score(found["auroc"]),
            "Average precision": cells.score(found["average_precision"]),
        }
        if point := found["operating_point"]:
            errors, others = {"scored_by": name} | FABRICATED, {"scored_by": name} | FAITHFUL
            close, caught = errors | {"above": HIGH_COSINE}, point["caught_above_cosine"]
            row["Holds back"] = Cell(on_its_scale(name, point["threshold"], "<", ">"))
            row["Caught"] = rate(point["caught"], errors, held_by=name)
            row["Others held back"] = fraction(point["faithful_flagged"], others, held_by=name)
            row[f"Caught above cosine {HIGH_COSINE}"] = fraction(caught, close, held_by=name)
            row["Unscored"] = Cell(f"{found['unscored']:,}" if found["unscored"] else "")
            row["Cost a pair"] = Cell("one encode" if name == "cosine" else cost(found["cost"]))
        if people := found["against_hand_labels"]:
            row["AUROC against hand labels"] = cells.score(people["auroc"])
            row["Average precision against hand labels"] = cells.score(people["average_precision"])
        yield row


def _title(name: str, found: GateResult) -> Cell:
    return heading(f"{name} \u2020" if found["shares_signal_with_judge"] else name)


def on_its_scale(gate: str, suspicion: float, below: str, above: str) -> str:
    """A threshold, as a value of the quantity that the gate reads."""
    if not (measure := MEASURES.get(gate)):
        return f"{above} {suspicion:.4g}"
    value = (suspicion - measure.offset) / measure.slope + 0.0  # which turns -0.0 into 0.0
    shown = f"{value:.6f}".rstrip("0").rstrip(".") if abs(value - 1) < 1e-3 else f"{value:.4g}"
    return f"{below if measure.slope < 0 else above} {shown}"


def cost(per_pair: dict[str, float]) -> str:
    parts = []
    if (seconds := per_pair.get("seconds")) is not None:
        parts.append(f"{1000 * seconds:.3g} ms" if seconds < 1 else f"{1000 * seconds:.0f} ms")
    if "calls" in per_pair:
        tokens = f", {per_pair['tokens']:.0f} tokens" if per_pair["tokens"] else ""
        parts.append(f"{per_pair['calls']:g} LLM calls{tokens}")
    return " + ".join(parts) or "none"


def caught_by_kind(study: ReportView, result: ConditionResult) -> Rows:
    kinds = [k for k, part in result["by_category"].items() if part["count"] >= FEWEST_OF_A_KIND]
    for gate, found in result["scores"].items():
        if len(kinds) > 1 and (point := found["operating_point"]):
            row = {"Gate": _title(gate, found)}
            for kind in kinds:
                among = {"scored_by": gate, "label": kind}
                row[kind] = fraction(point["by_category"][kind], among, held_by=gate)
            yield row


def recommended(study: ReportView, result: ConditionResult) -> Rows:
    for track, found in result["recommended"].items():
        if gate := found["gate"]:
            members = f"of {', '.join(found['blend']['weights'])}" if found["blend"] else ""
            alone = "(the only independent one)" if len(found["among"]) == 1 else ""
            promise = "fabrications, by hand labels" if found["labels"] == "people" else study.flags
            yield {
                "Needs": heading(NEEDS[track]),
                "Gate": Cell(gate, members or alone, strong=True),
                "Promise is about": Cell(promise),
                "Holds back": Cell(on_its_scale(gate, found["threshold"], "\u2264", "\u2265")),
                "All pairs held back": cells.share(found["flagged"]),
                "Other pairs held back": cells.share(found["faithful_flagged"]),
            }
