"""Few-shot examples of the rules that a rubric edit adds, written by the chat model itself.

A small model hardly follows a new sentence in a definition, but it does follow solved examples.
"""

import re
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from sentencex import segment

from roundtrip_audit.judges.local.prompt import Solved, Turns
from roundtrip_audit.judges.local.reader import ChatReader
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, Texts, digest
from roundtrip_audit.text.diff import visible

WRITTEN = 3  # examples for each rule
MOST_TOKENS = 30  # of one example
LINE = re.compile(r"(.+?) → (.+?) \| (.+)")
UNWORDED = "This is one more example."
THE_TASK = "the task"

Entails = Callable[[Texts], bool]


class Rule(NamedTuple):
    """A sentence that an edit added to a rubric, with the user's example of it if there is one."""

    under: str
    sentence: str
    given: Solved | None = None

    @property
    def key(self) -> str:
        return digest(self)


def new_rules(before: Rubric, after: Rubric, entails: Entails) -> Iterator[Rule]:
    """Yield the rules that an edit adds. A rewording that the old text entails is no new rule."""
    given = {
        label: [
            (label, Texts(**example.model_dump()))
            for example in category.examples
            if example not in before.categories[label].examples
        ]
        for label, category in after.categories.items()
    }
    for under in (THE_TASK, *after.categories):
        old, new = (_sentences(rubric.definitions[under]) for rubric in (before, after))
        replaces = not set(old) <= set(new)
        for sentence in new:
            if sentence not in old and not (replaces and entails(Texts(" ".join(old), sentence))):
                own = given.get(under)
                yield Rule(under, sentence, own.pop(0) if own else None)
    for label, examples in given.items():
        yield from (Rule(label, UNWORDED, example) for example in examples)


def _sentences(text: str) -> list[str]:
    return [" ".join(sentence.split()) for sentence in segment("en", text) if sentence.strip()]


def writing_prompt() -> Turns:
    """The few-shot prompt that shows the model how to write examples of a rule."""
    shipped = read_yaml(Path(__file__).with_name("rules.yaml"))
    first, *others = (turn for turns in shipped["solved"].items() for turn in turns)
    return f"{shipped['task']}\n\n{first}", *others


def examples_of(rule: Rule, reader: ChatReader) -> list[Solved]:
    """The user's example of a rule, if there is one, and those that the model writes."""
    model, taught = reader.model, reader.after(writing_prompt())
    question = f"Rule under {rule.under}: {visible(rule.sentence)}"
    if rule.given:
        label, pairs = rule.given[0], [rule.given[1]]
    else:
        labels = "Error: yes\nLabel:", [f" {label}\n" for label in FABRICATIONS]
        (no, yes), kinds = model.weigh(taught, question, [("Error:", [" no", " yes"]), labels])
        label, pairs = FAITHFUL if no > yes else FABRICATIONS[kinds.index(max(kinds))], []
    opening = f"Error: {'no' if label == FAITHFUL else 'yes'}\nLabel: {label}\n"
    # The user's example comes first, and so it shows the model what the rule means.
    opening += "".join(f"Edit: one like the first below\n{_as_line(pair)}\n" for pair in pairs)
    lines = WRITTEN - 1 if pairs else WRITTEN + 1
    for line in model.write(taught, question, opening, lines, MOST_TOKENS):
        pair = _as_pair(line)
        pairs += [pair] if pair and pair not in pairs else []
    return [(label, pair) for pair in pairs]


def _as_line(pair: Texts) -> str:
    """Write a pair as "old → new | original", with the stretch of words that differs."""
    old, new = (visible(text).split() for text in pair)
    edits = [code for code in SequenceMatcher(None, old, new).get_opcodes() if code[0] != "equal"]
    if edits:
        (_, start, _, new_start, _), (_, _, end, _, new_end) = edits[0], edits[-1]
        old, new = old[start:end], new[new_start:new_end]
    was, now = (" ".join(words).rstrip(".") or "∅" for words in (old, new))
    return f"{was} → {now} | {visible(pair.original)}"


def _as_pair(line: str) -> Texts | None:
    """Read "old → new | sentence". The model may give the sentence before its edit, or after."""
    if not (found := LINE.fullmatch(line.strip())):
        return None
    old, new, sentence = found.groups()
    if (edited := _replaced(sentence, old, new)) != sentence:
        return Texts(sentence, edited)
    original = _replaced(sentence, new, old)
    return Texts(original, sentence) if original != sentence else None


def _replaced(sentence: str, old: str, new: str) -> str:
    whole_words = rf"(?<!\w){re.escape(old)}(?!\w)"
    return (
        re.sub(whole_words, lambda _: new.strip("∅"), sentence, count=1).replace("  ", " ").strip()
    )
