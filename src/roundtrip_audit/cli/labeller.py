"""The terminal labeller. It is given only the two texts, so it can give nothing else away."""

import sys
from collections.abc import Sequence
from pathlib import Path

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from roundtrip_audit.checking.hand_labels import Answer
from roundtrip_audit.checking.saved_answers import read_own_labels, write_own_labels
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.records import Texts
from roundtrip_audit.report.choices import choices_of, precedence
from roundtrip_audit.text.diff import visible, word_diff

NOTE, UNDO, QUIT = "w", "u", "q"
STYLES = {"same": "", "removed": "bold underline red", "added": "bold underline green"}


def label_in_terminal(sample: Sequence[Texts], path: Path, rubric: Rubric) -> None:
    if not sys.stdin.isatty():
        raise AuditError("Labelling needs a terminal; name an .html, .xlsx or .csv file instead")
    console = Console(stderr=True, highlight=False)
    choices = {choice.key: choice for choice in choices_of(rubric) if choice.key}
    answers = read_own_labels(path)
    while True:
        answered = [pair for pair, answer in answers.items() if answer.label and pair in sample]
        pair = next((pair for pair in sample if pair not in answered), None)
        note = answers[pair].note if pair in answers else None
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
            answers[answered[-1]] = Answer(note=answers[answered[-1]].note)
        elif key == NOTE and pair:
            answers[pair] = Answer(note=_next_line(console, note))
        elif key in choices and pair:
            answers.pop(pair, None)  # undoing goes by the order of the answers
            answers[pair] = Answer(choices[key].label, choices[key].subcategory, note)
        else:
            continue
        write_own_labels(path, answers)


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
