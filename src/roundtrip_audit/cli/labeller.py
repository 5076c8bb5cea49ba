"""The terminal labeller. It is given only the two texts, so it can give nothing else away."""

import sys
import time
from pathlib import Path

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from roundtrip_audit.checking.answers import UNANSWERED, now
from roundtrip_audit.checking.saved_answers import blank_row, write_answers
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.records import Json, Texts
from roundtrip_audit.report.choices import Assignment, choices_of, precedence
from roundtrip_audit.text.diff import visible, word_diff

NOTE, UNDO, QUIT = "w", "u", "q"
FOOTER = f"\n{NOTE}  note    {UNDO}  undo    {QUIT}  quit (every answer is already saved)"
TYPING_SECONDS = 1  # keys that follow each other this closely may be the start of a note
STYLES = {"same": "", "removed": "bold underline red", "added": "bold underline green"}


def label_in_terminal(path: Path, task: Assignment, study: str) -> None:
    if not sys.stdin.isatty():
        raise AuditError("Labelling needs a terminal; name an .html, .xlsx or .csv file instead")
    person, sample, rubric, answers = task
    console = Console(stderr=True, highlight=False)
    choices = {choice.key: choice for choice in choices_of(rubric) if choice.key}
    keys = {texts.key for texts in sample}
    typed, last_key = "", -float("inf")
    while True:
        answered = [row for row in answers.values() if row["label"] and row["key"] in keys]
        pair = next((t for t in sample if not answers.get(t.key, UNANSWERED)["label"]), None)
        row = answers.get(pair.key, blank_row(pair, person)) if pair else UNANSWERED
        console.clear()
        console.print(f"{len(answered)} of {len(sample)} labelled\n", style="bold")
        if pair:
            _show(console, pair, rubric)
        if row["note"]:
            console.print(Text(f"\nNote: {visible(row['note'])}"))
        console.print(FOOTER)
        pressed = _next_key()
        if not typed or time.monotonic() - last_key > TYPING_SECONDS:
            typed, first_row, before = "", row, dict(answers)
        key, typed, last_key = pressed.lower(), typed + pressed, time.monotonic()
        if key == QUIT:
            return
        if key == UNDO and answered:
            cleared = UNANSWERED | {"note": answered[-1]["note"], "labelled_at": now()}
            answers[answered[-1]["key"]] = answered[-1] | cleared
        elif key == NOTE and pair:
            answers[pair.key], typed = _with_note(console, row), ""
        elif key in choices and pair:
            answers.pop(pair.key, None)  # undoing goes by the order of the answers
            given = {"label": choices[key].label, "subcategory": choices[key].subcategory}
            given |= {"definitions": rubric.definitions_digest, "labelled_at": now()}
            answers[pair.key] = row | given
        elif key != UNDO and typed.isprintable() and typed.strip() and "key" in first_row:
            # No key of the menu, so the keys just before it began a note and were no answers.
            write_answers(path, answers := before, study)
            start = f"{first_row['note'] or ''} {typed}".lstrip()
            answers[str(first_row["key"])], typed = _with_note(console, first_row, start), ""
        else:
            typed = typed if pressed.isprintable() else ""
            continue
        write_answers(path, answers, study)


def _with_note(console: Console, row: Json, start: str = "") -> Json:
    """Ask for the note of `row`, or for its rest if `start` is typed already."""
    try:
        note = start + console.input(Text(f"Note: {visible(start)}"))
    except (KeyboardInterrupt, EOFError):
        return row
    return row | {"note": note.strip() or None, "noted_at": now()}


def _next_key() -> str:
    try:
        return typer.getchar()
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
