"""What the first screen shows: the rates, examples, the reference study, and what has changed."""

from dataclasses import replace

from roundtrip_audit.analysis.history import Changes
from roundtrip_audit.records import ENTITY, UNNAMED_CONDITION, Json
from roundtrip_audit.report import cells
from roundtrip_audit.report.cells import FABRICATED, Cell, Row, Rows, Table, fixed, heading, rate
from roundtrip_audit.report.contents.gates import with_cosine
from roundtrip_audit.report.contents.rates import length_cells
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.stats.correction import could_be_commonest
from roundtrip_audit.stats.intervals import proportion, wilson
from roundtrip_audit.stats.shapes import ConditionResult, Estimate

# The figures of the reference study, which a SONAR study repeats.
SENTENCES, PER_LENGTH, LENGTHS, COSINE = 1500, 500, ("8-15", "16-25", "26-40"), 0.95
# By strategy: the flagged pairs of each length, the share of exact copies, the flagged pairs that
# changed an entity or a number, and those with a cosine above COSINE.
REFERENCE = {"greedy": ((9, 14, 31), 0.573, 39, 35), "nucleus": ((11, 11, 39), 0.531, 46, 43)}
KAPPA, BRIER = 0.885, 0.179  # one model under two rubrics, and the mean of five predictions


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
            row |= {title + suffix: cell for title, cell in _errors(study, result, narrow).items()}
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


def beside_reference(study: ReportView) -> Table:
    """Set our figures beside the reference study's, where SONAR decoded vectors as that did."""
    run, rows = study.results["run"], []
    for name, result in study.conditions.items():
        system = (run.get("systems") or {}).get(result["system"], run)
        untouched = not result["transform"] and not system.get("vectors")
        if system["codec"]["name"] == "sonar" and untouched and result["strategy"] in REFERENCE:
            for title, ours, theirs in _shares(study, result):
                if ours:
                    rows.append((heading(f"{title}, {name}"), rate(ours), rate(theirs)))
    if rows and (second := study.results["second_judge"]) and second["pairs"]:
        kappa = cells.score(second["binary"]["kappa"])
        rows.append((heading("Kappa against the second rater"), kappa, fixed(KAPPA, 3)))
    predictions = study.results["predictions"]
    same = [row["from_reference_study"] and row["brier"] is not None for row in predictions["rows"]]
    if rows and same == [True] * 5:
        brier = fixed(predictions["mean_brier"]["value"], 3)
        rows.append((heading("Brier score of its five predictions"), brier, fixed(BRIER, 3)))
    headings = "Figure", "This run", "The reference study"
    return Table("Beside the reference study", [dict(zip(headings, r, strict=True)) for r in rows])


def _shares(
    study: ReportView, result: ConditionResult
) -> list[tuple[str, Estimate | None, Estimate]]:
    """Each figure's title, its estimate in this run if there is one, and the reference study's."""
    by_length, exact, entity_or_number, missed = REFERENCE[result["strategy"]]
    flags = sum(by_length)
    gates = {gate["threshold"]: gate["missed"] for gate in result["cosine_gate"]["thresholds"]}
    return [
        (study.flagged_title, result["rate"], proportion(flags, SENTENCES)),
        *(
            (f"{length} tokens", result["by_length"].get(length), proportion(count, PER_LENGTH))
            for length, count in zip(LENGTHS, by_length, strict=True)
        ),
        ("Exact copies", result["exact"], wilson(exact, SENTENCES)),
        ("Entity or number", result["entity_or_number"], proportion(entity_or_number, flags)),
        (f"Missed by a cosine gate at {COSINE}", gates.get(COSINE), proportion(missed, flags)),
    ]


def changed_rates(changes: Changes) -> Table:
    rows = []
    flagged, corrected = changes["rates"], changes["corrected"]
    for title, show, rates in ("Flagged", rate, flagged), ("Corrected", cells.share, corrected):
        for name, (before, after) in rates.items():
            named = title if name == UNNAMED_CONDITION else f"{title}, {name}"
            rows.append({"Rate": heading(named), "Before": show(before), "After": show(after)})
    return Table("Rates before and after", rows)


def changed_labels(changes: Changes) -> str:
    """A sentence on how many pairs have another label, and one on what hand labels say of that."""
    moved, outcomes = len(changes["pairs"]), changes["outcomes"]
    text = f"The label changed on {moved:,} of the {changes['shared']:,} pairs that both runs have."
    if outcomes and moved:
        text += " By the hand labels, that mended {mended} and broke {broken}.".format(**outcomes)
    if not changes["edits"]:
        text += " The judge, its settings and its rubric are the same."
    return text
