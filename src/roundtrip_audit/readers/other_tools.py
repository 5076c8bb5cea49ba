"""The pairs in other tools' results: fairseq's log, and COMET's scores for several systems."""

import re
from pathlib import Path

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.rows import Records
from roundtrip_audit.records import Json

FAIRSEQ_LINE = re.compile(r"^([ST]|[HD](?=-\d+\t\S))-(\d+)(?:\t(.*))?$", re.MULTILINE)
FAIRSEQ_SENTENCE = re.compile(r"^[ST]-(\d+)\t.*\n(?:[A-Z]-\1\t.*\n)*?[HD]-\1\t-?\d", re.MULTILINE)
_SCORE = r"-?\d+\.\d+(?:e-?\d+)?"
# What stands before the text on a line of fairseq's log, after any of the usual ways to cut it.
FAIRSEQ_FIELDS = re.compile(
    rf"[STHD]-\d+\t(?:{_SCORE}\t)?|(?:\d+\t)?{_SCORE}\t|(?:[HD]-\d+ )?-\d+\.\d{{4,}} "
)


def is_fairseq_log(text: str) -> bool:
    return bool(FAIRSEQ_SENTENCE.search(text, 0, 1 << 20))


def fairseq_records(text: str, path: Path) -> Records:
    """Parse fairseq's log: S is the source, T the target, H an output, and D that detokenised."""
    sentences: dict[int, dict[str, str]] = {}
    for kind, number, rest in FAIRSEQ_LINE.findall(text):
        lines = sentences.setdefault(int(number), {})
        if kind in "ST" and kind in lines:
            raise AuditError(f"{path}: {kind}-{number} comes twice; give each fairseq run a file")
        # Of several outputs, the best is first.
        lines.setdefault(kind, rest if kind in "ST" else rest.partition("\t")[2])
    same = all(lines.get("S") == lines.get("T") for lines in sentences.values())
    names = {"source": "S", "target": "T"} | ({"original": "T"} if same else {})
    output = "D" if any("D" in lines for lines in sentences.values()) else "H"
    records = []
    for number, lines in sorted(sentences.items()):
        if output not in lines:
            raise AuditError(
                f"{path}: fairseq's log has no line {output}-{number}; was it cut short?"
            )
        texts = {name: lines[kind] for name, kind in names.items() if kind in lines}
        records.append((f"sentence {number}", {"id": number, **texts, "hypothesis": lines[output]}))
    return records


def comet_records(systems: Json) -> Records:
    """Parse what `comet-score --to_json` gives for several systems. Other JSON gives no records."""
    is_comet = len(systems) > 1 and all(
        isinstance(rows, list) and all(isinstance(row, dict) and "mt" in row for row in rows)
        for rows in systems.values()
    )
    if not is_comet:
        return []
    return [
        (f"{name}, record {number}", record | {"strategy": name})
        for name, records in systems.items()
        for number, record in enumerate(records, 1)
    ]
