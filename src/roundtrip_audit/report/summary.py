"""What a finished run says in the terminal."""

import shlex
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from roundtrip_audit.analysis.history import Changes
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.report.cells import Cell, Table
from roundtrip_audit.report.contents.accuracy import accuracies, clean_figure_advice, gaps
from roundtrip_audit.report.contents.changes import changed_labels, changed_rates
from roundtrip_audit.report.contents.headline import headline, kind_of
from roundtrip_audit.report.contents.view import ReportView
from roundtrip_audit.stats.shapes import Results
from roundtrip_audit.store.artifacts import read_artifact
from roundtrip_audit.text.diff import Change, visible, word_diff

EXAMPLES, MOST_LINES, LOG_WIDTH = 2, 8, 120
EXAMPLE_ROOM, EDIT_ROOM = 400, 160  # characters of a diff
CONTEXT = 30  # characters that a cut leaves at each end of a passage
MANY_UNDECIDED = 0.05  # of the sampled pairs that people reached
STYLES = {"same": "", "removed": "red", "added": "green"}
BRACKETS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}  # as in git's word diff


def print_summary(layout: Layout, is_new: bool) -> None:
    """`is_new` says whether this run wrote the report, rather than finding it up to date."""
    results: Results = read_artifact(layout.results, "results")
    console = Console(stderr=True, highlight=False, markup=False, emoji=False)
    if not console.is_terminal:
        console.width = LOG_WIDTH
    study = ReportView(results)
    console.print(_grid(Table("", headline(study, narrow=True))))
    for pair in results["telling_examples"][:EXAMPLES]:
        cosine = "" if pair["cosine"] is None else f", at cosine {pair['cosine']:.3f}"
        diff = _diff(pair["original"], pair["reconstruction"], EXAMPLE_ROOM)
        console.print(Text.assemble((f"{kind_of(pair)}{cosine}: ", "bold"), diff), end="\n\n")
    if is_new and layout.changes.exists():
        _print_changes(console, read_artifact(layout.changes, "changes"), layout)
    warnings = [f"Warning: {line}" for line in (*results["run"].get("spoilt", ()), *study.warnings)]
    report = f"Report: {layout.html}, or {layout.markdown}"
    caveats = [*gaps(results), *accuracies(results), *warnings]
    for line in (*caveats, report, _next_step(study, layout)):
        console.print(visible(line), soft_wrap=True)


def _print_changes(console: Console, changes: Changes, layout: Layout) -> None:
    if not changes["is_last_run"]:
        return
    console.print("Since the last run", style="bold")
    for name, before, after in changes["edits"][:MOST_LINES]:
        console.print(Text.assemble(f"  {visible(name)}: ", _diff(before, after, EDIT_ROOM)))
    if more := changes["edits"][MOST_LINES:]:
        console.print(f"  and {len(more)} more")
    console.print(_grid(changed_rates(changes)))
    console.print(changed_labels(changes))
    for before, after, count in changes["moves"][:MOST_LINES]:
        console.print(f"  {count:,} from {before} to {after}")
    console.print(visible(f"All the changes: {layout.changes_markdown}"), end="\n\n")


def _grid(table: Table) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in table.columns:
        grid.add_column(Text(name), overflow="fold")
    for row in table.body:
        grid.add_row(*map(_cell, row))
    return grid


def _cell(cell: Cell) -> Text:
    """A cell's value, interval and counts, each on a line, since a terminal is narrow."""
    if not cell.text:
        return Text(cell.show())
    below = (Text(part, "dim") for part in (cell.interval, cell.counts()) if part)
    return Text("\n").join([Text(visible(cell.text), "bold" if cell.strong else ""), *below])


def _diff(before: str, after: str, room: int) -> Text:
    """The diff. If it is longer than `room`, only its first changes, with the words around them."""
    parts = word_diff(before, after)
    is_long, shown = sum(len(words) for _, words in parts) > room, Text()
    for place, (kind, words) in enumerate(parts):
        if is_long and len(shown) > room and (kind != "same" or parts[place + 1 :]):
            shown.append(" … and more changes", "dim")
            break
        if is_long:
            words = _cut(words, kind, place == 0, place == len(parts) - 1)
        shown.append(BRACKETS[kind].format(words), STYLES[kind])
    return shown


def _cut(words: str, kind: Change, is_first: bool, is_last: bool) -> str:
    """A passage's two ends, or of an unchanged one, the ends that touch a change."""
    start = "" if kind == "same" and is_first else words[:CONTEXT]
    end = "" if kind == "same" and is_last else words[-CONTEXT:]
    return min(words, f"{start}…{end}", key=len)


def _next_step(study: ReportView, layout: Layout) -> str:
    hand = study.results["hand_labels"]
    sample, undecided = hand["sample"], hand["undecided"]
    who = ["YOUR_NAME.html"]
    if hand["people"]:
        name = max(hand["people"], key=lambda person: person["in_sample"])["person"]
        who = [f"{Path(name).stem}.html", "--annotator", name]
    command = shlex.join(["roundtrip-audit", "label", *who, "--out", str(layout.root)])
    if undecided > MANY_UNDECIDED * (sample - hand["unreached"]):
        harm = "may bias the corrected rate" if study.corrected else "leave no corrected rate"
        return (
            f"Next: the sample's skipped or unsure pairs, {undecided} in all, {harm}. "
            f"Rule on them in `adjudication`, or answer them: {command}"
        )
    if advice := clean_figure_advice(hand):
        return (
            "Next: the judge is newer than the hand labels, and may be tuned on them. For a clean "
            f"figure of its agreement, {advice}."
        )
    if study.checked and (left := hand["unreached"]):
        return f"Next: label the rest of the sample, {left} in all: {command}"
    if study.corrected or not sample:
        return (
            f"Next: for a paper, take the tables and figures from {layout.root}. "
            "Read the report's warnings and limits first."
        )
    if study.checked:
        return "Next: label more of the sample, from its top, to get a corrected rate."
    return f"Next: to correct these rates for the labels' errors, label {sample} pairs: {command}"
