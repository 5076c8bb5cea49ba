"""Reading people's label files."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from roundtrip_audit.checking.label_files import label_rows, owner_of
from roundtrip_audit.checking.merging import contradict, joined, times_of
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.readers.pairs import label_and_subcategory
from roundtrip_audit.readers.rows import AS_HEADED, Row
from roundtrip_audit.readers.spreadsheet import unguard
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import NO_SUBCATEGORIES, UNSURE, Json, Parents, Texts, plain_name

KIND = "hand-labels"
FORMAT_VERSION = 1
HEADER = {"format": KIND, "version": FORMAT_VERSION}
KEY_PREFIX = "k"  # or a spreadsheet would read some keys and digests as numbers
ADJUDICATION = "the adjudication"

log = logging.getLogger(__name__)


class Answer(NamedTuple):
    """What a person said of one pair."""

    label: str | None = None  # one of the eight, or "unsure"
    subcategory: str | None = None
    note: str | None = None
    definitions: str | None = None  # the digest of the definitions that the person was shown


@dataclass
class _Person:
    answers: dict[str, Json] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    unlabelled: int = 0
    not_in_this_run: int = 0

    def add(self, row: Row, key: str | None, answer: Answer) -> None:
        if answer.label is None:
            self.unlabelled += 1
        elif key is None:
            self.not_in_this_run += 1
        new = answer._asdict() | times_of(row)
        if key is None or not any((answer.label, answer.note, *times_of(row).values())):
            return
        if contradict(earlier := self.answers.get(key, new), new):
            raise row.error(
                f"this pair is labelled {answer.label} here, and {earlier['label']} in "
                f"{self.places[key]}; list only a person's newest file, "
                "or name two people in an `annotator` column"
            )
        self.answers[key] = joined(earlier, new)
        if answer.label and answer.label == self.answers[key]["label"]:
            self.places[key] = row.where

    def summary(self) -> Json:
        unsure = [key for key, answer in self.answers.items() if answer["label"] == UNSURE]
        return {
            "labels": sum(bool(answer["label"]) for answer in self.answers.values()) - len(unsure),
            "unlabelled": self.unlabelled,
            "not_in_this_run": self.not_in_this_run,
            "unsure": len(unsure),
            "unsure_keys": unsure,
        }


def read_hand_labels(
    sources: Sequence[str],
    pairs: Mapping[str, Texts],
    parents: Parents = NO_SUBCATEGORIES,
    columns: Mapping[str, str] = AS_HEADED,
) -> tuple[list[Json], list[Json]]:
    """Return the answers that match one of `pairs`, and a count of each person's rows.

    An answer has no label if the person skipped the pair but left a note.
    """
    by_text = {Texts(*map(tidy, texts)): key for key, texts in pairs.items()}
    files = list({f.resolve(): f for source in sources for f in locate(source)}.values())
    people: dict[str, _Person] = defaultdict(_Person)
    spellings: dict[str, str] = {}
    for file in files:
        owner = owner_of(file, files, parents, columns)
        # A row can be empty in our columns, as where definitions run on below a short sample.
        rows = [row for row in label_rows(file, parents, columns) if any(row.cells.values())]
        names = [_annotator(row, owner, spellings) for row in rows]
        everyone = [people[name] for name in dict.fromkeys(names) if name] or [people[owner]]
        unmatched = 0
        for row, name in zip(rows, names, strict=True):
            answer, key = _answer(row, parents), _key(row, pairs, by_text)
            unmatched += bool(answer.label and key is None)
            # A row that nobody took up is unlabelled for everyone, and makes no further person.
            for person in [people[name or owner]] if name or answer.label else everyone:
                person.add(row, key, answer)
        if unmatched:
            log.warning("%s: %d labels match no pair of this run", file, unmatched)
    labels = [
        {"person": name, "key": key, **{part: answer[part] for part in Answer._fields}}
        for name, person in people.items()
        for key, answer in person.answers.items()
        if answer["label"] or answer["note"]
    ]
    return labels, [{"person": name, **person.summary()} for name, person in people.items()]


def read_rulings(
    files: Sequence[str], pairs: Mapping[str, Texts], parents: Parents, columns: Mapping[str, str]
) -> tuple[dict[str, str], list[Json]]:
    """Gather the adjudication's labels by content key, and its rows. `unsure` rules on nothing."""
    rulings: dict[str, tuple[str, str]] = {}
    rows = []
    for file in files:
        for row in read_hand_labels([file], pairs, parents, columns)[0]:
            rows.append(row | {"person": ADJUDICATION})
            key, label = row["key"], row["label"]
            if label not in (None, UNSURE) and rulings.setdefault(key, (label, file))[0] != label:
                raise AuditError(
                    f"The pair {KEY_PREFIX}{key} ({pairs[key].original!r:.60}) is ruled "
                    f"{' in '.join(rulings[key])}, and {label} in {file}. Mend one, or name only "
                    "the newest copy of disputed.csv in `adjudication`: it has the earlier rulings."
                )
    return {key: label for key, (label, _) in rulings.items()}, rows


def _annotator(row: Row, owner: str, spellings: dict[str, str]) -> str:
    """Name a row's labeller. A number holds in one file only, as each tool counts from 1."""
    name = tidy(row["annotator"])
    return f"{owner} {name}" if name.isdigit() else spellings.setdefault(name.casefold(), name)


def _answer(row: Row, parents: Parents) -> Answer:
    note = row["note"].strip() or None
    definitions = row["definitions"].strip().removeprefix(KEY_PREFIX) or None
    if plain_name(row["label"]) == UNSURE:
        return Answer(UNSURE, None, note, definitions)
    return Answer(*label_and_subcategory(row, parents), note, definitions)


def _key(row: Row, pairs: Mapping[str, Texts], by_text: Mapping[Texts, str]) -> str | None:
    if row["version"].strip().isdigit() and int(row["version"]) > FORMAT_VERSION:
        raise row.error("this file is from a newer release; upgrade roundtrip-audit")
    key = row["key"].strip().lower().removeprefix(KEY_PREFIX)
    if not key and not {"original", "reconstruction"} <= row.cells.keys():
        raise row.error(
            "a label needs its pair's `key`, or its `original` and `reconstruction`. Name yours "
            "with `columns: {hand_original: HEADING, hand_reconstruction: HEADING}` in config.yaml"
        )
    texts = Texts(tidy(row["original"]), tidy(row["reconstruction"]))
    found = by_text.get(texts) or by_text.get(Texts(*map(unguard, texts)))
    if key not in pairs:
        return found
    if found not in (None, by_text[Texts(*map(tidy, pairs[key]))]):
        raise row.error("the key and the texts belong to different pairs; was one column sorted?")
    return key
