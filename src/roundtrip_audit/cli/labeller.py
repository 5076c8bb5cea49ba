"""The terminal labeller. It is given only the two texts, so it can give nothing else away."""

import sys
from collections.abc import Sequence
from pathlib import Path

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from roundtrip_audit.checking.saved_answers import UNANSWERED, Answers, blank_row, write_answers
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.records import Texts
from roundtrip_audit.report.choices import choices_of, precedence
from roundtrip_audit.text.diff import visible, word_diff

NOTE, UNDO, QUIT = "w", "u", "q"
STYLES = {"same": "", "removed": "bold underline red", "added": "bold underline green"}


def label_in_terminal(
    path: Path, sample: Sequence[Texts], rubric: Rubric, person: str, answers: Answers
) -> None:
    if not sys.stdin.isatty():
        raise AuditError("Labelling needs a terminal; name an .html, .xlsx or .csv file instead")
    console = Console(stderr=True, highlight=False)
    choices = {choice.key: choice for choice in choices_of(rubric) if choice.key}
    pairs = {texts.key: texts for texts in sample}
    while True:
        answered = [row for row in answers.values() if row["label"] and row["key"] in pairs]
        pair = next(
            (pairs[key] for key in pairs if not answers.get(key, UNANSWERED)["label"]), None
        )
        row = answers.get(pair.key, blank_row(pair, person)) if pair else UNANSWERED
        note = row["note"]
        console.clear()
        console.print(f"{len(answered)} of {len(sample)} labelled\n", style="bold")
        if pair:
            _show(console, pair, rubric)
        if note:
            console.print(Text(f"\nNote: {visible(note)}"))
        console.print(
            f"\n{NOTE}  note    {UNDO}  undo    {QUIT}  quit (every answer is already saved)"
        )
        key = _next_key()
        if key == QUIT:
            return
        if key == UNDO and answered:
            answered[-1].update(UNANSWERED, note=answered[-1]["note"])
        elif key == NOTE and pair:
            answers[pair.key] = row | {"note": _next_line(console, note)}
        elif key in choices and pair:
            answers.pop(pair.key, None)  # undoing goes by the order of the answers
            given = {"label": choices[key].label, "subcategory": choices[key].subcategory}
            answers[pair.key] = row | given | {"definitions": rubric.definitions_digest}
        else:
            continue
        write_answers(path, answers)


def _next_line(console: Console, if_cancelled: str | None) -> str | None:
    try:
        return console.input("Note: ").strip() or None
    except (KeyboardInterrupt, EOFError):
        return if_cancelled


def _next_key() -> str:
    try:
        return typer.getchar().lower()
    except (KeyboardInterrupt, EOFError):
        return QUIT


def _show(console: Console, pair: Texts, rubric: Rubric) -> None:
    parts = word_diff(*pair)
    for title, hidden in (("Original", "added"), ("Reconstruction", "removed")):
        shown = [Text(words, STYLES[change]) for change, words in parts if change != hidden]
        console.print(title, style="dim")
        console.print(Text().join(shown) or Text("(empty)", "italic"), end="\n\n")
    menu = Table.grid(padding=(0, 2))
    for choice in choices_of(rubric):
        name = f"  {choice.name}" if choice.subcategory else choice.name
        menu.add_row(Text(choice.key, "bold"), name, Text(choice.definition, "dim"))
    console.print(menu)
    console.print(precedence(rubric), style="dim")
