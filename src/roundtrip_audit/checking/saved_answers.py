"""The file of answers that the terminal labeller and the labelling page save."""

import json
from collections.abc import Mapping
from pathlib import Path

from roundtrip_audit.checking.hand_labels import HEADER, KIND, Answer
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import read_ledger, write_text
from roundtrip_audit.records import Texts


def read_own_labels(path: Path) -> dict[Texts, Answer]:
    """Read a file of the terminal labeller's or the page's, in the order of its answers.

    The labeller writes the whole file again, so one that holds anything more is refused.
    """
    answers: dict[Texts, Answer] = {}
    for number, row in enumerate(read_ledger(path, KIND), 1):
        texts = Texts(row["original"], row["reconstruction"])
        answer = Answer(*map(row.get, Answer._fields))
        added = row.keys() - {*HEADER, "key", *Texts._fields, *Answer._fields}
        if added or answers.setdefault(texts, answer) != answer:
            lost = f"its `{min(added)}`" if added else "one of two answers for its pair"
            raise AuditError(f"{path}, row {number}: labelling would lose {lost}; use a new file")
    return answers


def write_own_labels(path: Path, answers: Mapping[Texts, Answer]) -> None:
    rows = (
        {**HEADER, "key": texts.key, **texts._asdict(), **answer._asdict()}
        for texts, answer in answers.items()
        if any(answer)
    )
    write_text(path, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))
