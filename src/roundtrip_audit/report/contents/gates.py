"""The tables on which gate would have caught it."""

from roundtrip_audit.gates.measures import MEASURES
from roundtrip_audit.records import HIGH_COSINE
from roundtrip_audit.report.cells import Cell, Row, Rows, fraction, heading, rate, score, share
from roundtrip_audit.report.contents.study import FEWEST_OF_A_KIND, NEEDS, Study
from roundtrip_audit.stats import shapes


def with_cosine(name: str, result: shapes.ConditionResult) -> dict[str, object]:
    """The explorer's filter for those of a condition's pairs that have a cosine."""
    return {"condition": name, **({"above": -2} if result["cosine_gate"]["without_cosine"] else {})}


def cosine_bins(study: Study) -> Rows:
    for name, result in study.with_enough.items():
        row = {"Condition": study.named(name)}
        for part in result["cosine_gate"]["bins"]:
            limits = {"above": part["above"], "up_to": part["up_to"]}
            edges = {key: edge for key, edge in limits.items() if edge is not None}
            title = ", ".join(f"{key.replace('_', ' ')} {edge:g}" for key, edge in edges.items())
            among = {"condition": name, "label": "judged", **edges}
            cell = rate(part["rate"], among, label="fabricated")
            row[f"Cosine {title}"] = cell if part["rate"]["total"] else Cell()
        yield row


def cosine_thresholds(study: Study) -> Rows:
    for name, result in study.with_enough.items():
        here = with_cosine(name, result)
        for at, found in enumerate(result["cosine_gate"]["thresholds"]):
            held, others = {"up_to": found["threshold"]}, here | {"label": "faithful"}
            reworded = rate(found["reworded_flagged"], others | {"exact": "no"}, **held)
            row = {
                "Condition": study.named(name),
                "Threshold": heading(f"{found['threshold']:g}"),
                "Caught": rate(found["caught"], here | {"label": "fabricated"}, **held),
                "Other pairs held back": rate(found["faithful_flagged"], others, **held),
                "Other non-exact pairs held back": reworded,
                "All pairs held back": rate(found["flagged"], here | {"label": "judged"}, **held),
                "Verdict": _verdict(found),
            }
            if corrected := study.corrections.get(name):
                real = corrected["cosine_thresholds"][at]
                row["Caught, corrected"] = share(real["caught"])
                row["Verdict, corrected"] = _verdict(real)
            yield row


def _verdict(found: shapes.CosineThreshold) -> Cell:
    return Cell(found["verdict"]) if found["verdict"] else Cell(missing="too few pairs to rate it")


def gates(study: Study) -> Rows:
    for name, result in study.with_enough.items():
        for gate, found in result["scores"].items():
            yield {"Condition": study.named(name)} | _gate(name, gate, found)


def _gate(condition: str, name: str, found: shapes.GateResult) -> Row:
    row = {
        "Gate": _title(name, found),
        "Needs": heading(NEEDS[found["track"]]),
        "AUROC": score(found["auroc"]),
        "Average precision": score(found["average_precision"]),
    }
    if point := found["operating_point"]:
        scored, held = {"condition": condition, "scored_by": name}, {"held_by": name}
        errors, others = scored | {"label": "fabricated"}, scored | {"label": "faithful"}
        row |= {
            "Holds back": Cell(on_its_scale(name, point["threshold"], "<", ">")),
            "Caught": rate(point["caught"], errors, **held),
            "Others held back": fraction(point["faithful_flagged"], others, **held),
            f"Caught above cosine {HIGH_COSINE}": fraction(
                point["caught_above_cosine"], errors | {"above": HIGH_COSINE}, **held
            ),
            "Unscored": Cell(f"{found['unscored']:,}" if found["unscored"] else ""),
            "Cost a pair": Cell("one encode" if name == "cosine" else cost(found["cost"])),
        }
    if people := found["against_hand_labels"]:
        row["AUROC against hand labels"] = score(people["auroc"])
        row["Average precision against hand labels"] = score(people["average_precision"])
    return row


def _title(name: str, found: shapes.GateResult) -> Cell:
    return heading(name + " \u2020" * found["shares_signal_with_judge"])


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


def caught_by_kind(study: Study) -> Rows:
    for name, result in study.with_enough.items():
        kinds = [k for k, n in result["by_category"].items() if n["count"] >= FEWEST_OF_A_KIND]
        for gate, found in result["scores"].items():
            if len(kinds) > 1 and (point := found["operating_point"]):
                row = {"Condition": study.named(name), "Gate": _title(gate, found)}
                for kind in kinds:
                    among = {"condition": name, "scored_by": gate, "label": kind}
                    row[kind] = fraction(point["by_category"][kind], among, held_by=gate)
                yield row


def recommended(study: Study) -> Rows:
    for name, result in study.with_errors.items():
        for track, found in result["recommended"].items():
            if not (gate := found["gate"]):
                continue
            members = f"of {', '.join(found['blend']['weights'])}" if found["blend"] else ""
            alone = "(the only independent one)" if len(found["among"]) == 1 else ""
            promise = "fabrications, by hand labels" if found["labels"] == "people" else study.flags
            yield {
                "Condition": study.named(name),
                "Needs": heading(NEEDS[track]),
                "Gate": Cell(gate, members or alone, strong=True),
                "Promise is about": Cell(promise),
                "Holds back": Cell(on_its_scale(gate, found["threshold"], "\u2264", "\u2265")),
                "All pairs held back": share(found["flagged"]),
                "Other pairs held back": share(found["faithful_flagged"]),
            }
