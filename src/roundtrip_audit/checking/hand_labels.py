"""Reading people's label files."""

import logging
from collections.abc import Mapping, Sequence

from roundtrip_audit.checking.answers import (
    FORMAT_VERSION,
    KEY_PREFIX,
    UNANSWERED,
    Placed,
    answer_in,
    is_touched,
    merged,
    pair_in,
)
from roundtrip_audit.checking.label_files import label_rows, owner_of
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.readers.rows import AS_HEADED, Row
from roundtrip_audit.readers.text import tidy
from roundtrip_audit.records import NO_SUBCATEGORIES, UNSURE, Json, Parents, Texts

ADJUDICATION = "the adjudication"
CONTRADICTION = (
    "this pair is labelled {new[label]} here, and {old[label]} in {place}; "
    "list only a person's newest file, or name two people in an `annotator` column"
)

log = logging.getLogger(__name__)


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
    people: dict[str, list[Placed]] = {}
    spellings: dict[str, str] = {}
    for file in files:
        owner = owner_of(file, files, parents, columns)
        # A row can be empty in our columns, as where definitions run on below a short sample.
        rows = [row for row in label_rows(file, parents, columns) if any(row.cells.values())]
        names = [_annotator(row, owner, spellings) for row in rows]
        everyone = [name for name in dict.fromkeys(names) if name] or [owner]
        people |= {name: [] for name in everyone if name not in people}
        answers = [answer_in(row, parents) | {"key": _key(row, pairs, by_text)} for row in rows]
        for row, name, answer in zip(rows, names, answers, strict=True):
            answer["named"] = row["key"], row["original"], row["reconstruction"]
            # A row that nobody took up is unlabelled for everyone, and makes no further person.
            for person in [name or owner] if name or answer["label"] else everyone:
                people.setdefault(person, []).append((row.where, answer))
        if unmatched := sum(not answer["key"] for answer in answers if answer["label"]):
            log.warning("%s: %d labels match no pair of this run", file, unmatched)
    results = [_answers_and_counts(person, rows) for person, rows in people.items()]
    return [row for rows, _ in results for row in rows], [counts for _, counts in results]


def _answers_and_counts(person: str, rows: Sequence[Placed]) -> tuple[list[Json], Json]:
    matched = [(where, row) for where, row in rows if row["key"] and is_touched(row)]
    by_key = merged(matched, CONTRADICTION)
    answers = [
        {"person": person, "key": key, **{part: by_key[key][part] for part in UNANSWERED}}
        for key in dict.fromkeys(row["key"] for _, row in matched)
        if by_key[key]["label"] or by_key[key]["note"]
    ]
    # A second round repeats the first's labels.
    strays = {row["named"] for _, row in rows if row["label"] and not row["key"]}
    unsure = [answer["key"] for answer in answers if answer["label"] == UNSURE]
    return answers, {
        "person": person,
        "labels": sum(answer["label"] not in (None, UNSURE) for answer in answers),
        "unlabelled": sum(not row["label"] for _, row in rows),
        "not_in_this_run": len(strays),
        "unsure": len(unsure),
        "unsure_keys": unsure,
    }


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


def _key(row: Row, pairs: Mapping[str, Texts], by_text: Mapping[Texts, str]) -> str | None:
    if row["version"].strip().isdigit() and int(row["version"]) > FORMAT_VERSION:
        raise row.error("this file is from a newer release; upgrade roundtrip-audit")
    key, texts = pair_in(row, by_text)
    if not key and not {"original", "reconstruction"} <= row.cells.keys():
        raise row.error(
            "a label needs its pair's `key`, or its `original` and `reconstruction`. Name yours "
            "with `columns: {hand_original: HEADING, hand_reconstruction: HEADING}` in config.yaml"
        )
    found = by_text.get(texts)
    if key not in pairs:
        return found
    if found not in (None, by_text[Texts(*map(tidy, pairs[key]))]):
        raise row.error("the key and the texts belong to different pairs; was one column sorted?")
    return key
