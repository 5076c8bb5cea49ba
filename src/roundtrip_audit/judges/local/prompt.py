"""The local judge's few-shot prompt, and the answers that its model chooses from."""

from collections.abc import Sequence
from pathlib import Path

from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.judges.local.scale import Answers
from roundtrip_audit.judges.rubric import Rubric
from roundtrip_audit.readers.schema import read_yaml
from roundtrip_audit.records import FABRICATIONS, FAITHFUL, LABELS, Texts
from roundtrip_audit.text.alignment import Alignment
from roundtrip_audit.text.diff import visible

OVERALL = "Overall"
NO_SUBCATEGORY = "other"
LONGEST_CHANGE = 200  # characters, so that a loop is not read twice
ANSWER = "For each pair, label each change of wording, and then the pair overall."
SOLVED = Path(__file__).with_name("solved.yaml")

Turns = tuple[str, ...]  # the user's and the assistant's, in turn
Solved = tuple[str, Texts]  # a label, and a pair that has it


class FewShot:
    """A few-shot prompt: a rubric, its solved examples, and then the `last` examples."""

    def __init__(self, rubric: Rubric, last: Sequence[Solved] = ()) -> None:
        self.turns, self.parents = _turns(rubric, last), rubric.parents
        self.subcategories = {
            label: list(dict.fromkeys([*category.subcategories, NO_SUBCATEGORY]))
            for label, category in rubric.categories.items()
            if category.subcategories
        }

    def endings(self, changes: Sequence[str]) -> list[tuple[str, list[str]]]:
        """The answers to score: each label for the pair and its changes, then sub-categories."""
        labels = [f" {label}\n" for label in LABELS]
        return [(f"{_quoted(subject)}:", labels) for subject in (OVERALL, *changes)] + [
            (f"{OVERALL}: {label} (", [f"{name})" for name in names])
            for label, names in self.subcategories.items()
        ]

    def answers(self, changes: Sequence[str], rows: list[list[float]]) -> Answers:
        """Read the model's answers from the log-probabilities of the `endings`."""
        labels, finer = rows[: 1 + len(changes)], rows[1 + len(changes) :]
        chosen = {}
        for (label, names), row in zip(self.subcategories.items(), finer, strict=True):
            if self.parents.get(name := names[row.index(max(row))]) == label:
                chosen[label] = name
        return Answers(labels, changes, chosen)


def _turns(rubric: Rubric, last: Sequence[Solved]) -> Turns:
    lines = [rubric.task, "", "Labels:"]
    for label in LABELS:
        category = rubric.categories[label]
        lines.append(f"- {label}: {category.definition}")
        lines += [
            f"  - {label} ({name}): {meaning.definition}"
            for name, meaning in category.subcategories.items()
        ]
    lines += ["", f"If several errors apply, give the earliest of: {', '.join(rubric.priority)}."]
    turns = [str(pair[turn]) for pair in read_yaml(SOLVED) for turn in ("question", "answer")]
    for label in (*FABRICATIONS, FAITHFUL):
        category = rubric.categories[label]
        for name, meaning in {"": category, **category.subcategories}.items():
            for example in meaning.examples:
                turns += _solved(Texts(example.original, example.reconstruction), label, name)
    for label, pair in last:
        turns += _solved(pair, label)
    return "\n".join([*lines, ANSWER, "", turns[0]]), *turns[1:]


def _solved(pair: Texts, label: str, subcategory: str = "") -> Turns:
    changes = changes_in(pair)
    # Where an error makes several changes, the rubric doesn't say which is at fault.
    known = changes if label == FAITHFUL or len(changes) == 1 else []
    overall = f"{OVERALL}: {label}" + (f" ({subcategory})" if subcategory else "")
    return question(pair), "\n".join([*(f"{_quoted(one)}: {label}" for one in known), overall])


def question(pair: Texts) -> str:
    return f"Original: {visible(pair.original)}\nReconstruction: {visible(pair.reconstruction)}"


def changes_in(pair: Texts, language: str = ENGLISH) -> list[str]:
    """List each change of more than function words, as "old → new"."""
    alignment = Alignment(*pair, language)
    changed = alignment.removed + alignment.inserted
    return list(dict.fromkeys(alignment.edits(w for w in changed if w.kind != "function")))


def _quoted(change: str) -> str:
    return visible(change[:LONGEST_CHANGE])
