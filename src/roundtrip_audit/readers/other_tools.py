"""The layouts of other tools' files: labelling tools' exports, results and saved folders."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.choices import Reading, choices_in, is_label, label_fields, most_exact
from roundtrip_audit.readers.passages import as_list
from roundtrip_audit.readers.rows import Columns, Row
from roundtrip_audit.readers.text import read_text
from roundtrip_audit.records import Json

Records = Sequence[tuple[str, Any]]  # each with its place in the file

FAIRSEQ_LINE = re.compile(r"^([ST]|[HD](?=-\d+\t\S))-(\d+)(?:\t(.*))?$", re.MULTILINE)
FAIRSEQ_SENTENCE = re.compile(r"^[ST]-(\d+)\t.*\n(?:[A-Z]-\1\t.*\n)*?[HD]-\1\t-?\d", re.MULTILINE)
_SCORE = r"-?\d+\.\d+(?:e-?\d+)?"
# What stands before the text on a line of fairseq's log, after any of the usual ways to cut it.
FAIRSEQ_FIELDS = re.compile(
    rf"[STHD]-\d+\t(?:{_SCORE}\t)?|(?:\d+\t)?{_SCORE}\t|(?:[HD]-\d+ )?-\d+\.\d{{4,}} "
)
PAIR_NAMES = ("key", "original", "reconstruction")
PRODIGY_ANSWERS = ("accept", "reject", "ignore")
UNFINISHED = ("pending", "draft", "discarded")  # as the status of a record in Argilla

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """One person's answer in a label export."""

    place: str
    fields: Json  # the pair, and whatever `answer` doesn't give
    answer: Json
    imported: bool = False  # whether `fields` came in with the pair, and so hold no answer


Export = Callable[[Records, Reading], Iterator[Entry]]  # reads one labelling tool's records


def export_of(records: Records, columns: Columns, is_json: bool) -> Export | None:
    """The reader for the labelling tool that exported these records, or None for a plain table."""
    if not (objects := [record for _, record in records if isinstance(record, dict)]):
        return None
    if is_json and any(_is_task(r) or _is_annotation(r) or _is_json_min(r) for r in objects):
        return _label_studio
    if _is_prodigy(objects):
        return _prodigy
    if any(map(_is_argilla, objects)):
        return _argilla
    return _doccano if is_json and _is_doccano(objects, columns) else None


def results_in(content: Any, path: Path) -> Records | None:
    """The pairs in fairseq's log, or in what `comet-score --to_json` gives for several systems."""
    if is_fairseq_log(content):
        return _fairseq(content, path)
    return _comet(content) if _is_comet(content) else None


def data_files(folder: Path) -> list[Path] | None:
    """The data files of a folder that datasets' `save_to_disk` wrote, or None for any other."""
    # A user's own file may also be called state.json or dataset_dict.json.
    with suppress(AuditError, ValueError, LookupError, TypeError):
        listed = json.loads(read_text(folder / "state.json"))["_data_files"]
        return [folder / Path(file["filename"]).name for file in listed]
    with suppress(AuditError, ValueError, LookupError, TypeError):
        json.loads(read_text(folder / "dataset_dict.json"))["splits"]
        return []  # each split has a folder of its own
    return None


def without_refused_labels(rows: Iterable[Row], path: Path) -> Iterator[Row]:
    """Blank each label of a table of pairs that a person turned down in Prodigy."""
    refused: Counter[str] = Counter()
    for row in rows:
        if row["label"] and _has_prodigy_hash(row.others) and row.others["answer"] != "accept":
            refused[row.others["answer"]] += 1
            row.cells["label"] = ""
        yield row
    _warn_of_left_out(path, "Prodigy", refused)


def _warn_of_left_out(path: Path, tool: str, kinds: Counter[str]) -> None:
    if kinds:
        counts = ", ".join(f"{count} marked {kind or 'nothing'}" for kind, count in kinds.items())
        log.warning(
            f"{path}: {kinds.total()} of its {tool} answers give no label ({counts}), and are left "
            "out. That biases the sample, so give each of those pairs a label."
        )


def _is_task(record: Json) -> bool:
    answers = {"annotations", "completions", "predictions"}
    return isinstance(record.get("data"), dict) and not answers.isdisjoint(record)


def _is_annotation(record: Json) -> bool:
    """Whether a record is a lone annotation, as Label Studio exports them to storage."""
    task = record.get("task")
    return isinstance(task, dict) and isinstance(task.get("data"), dict) and "result" in record


def _is_json_min(record: Json) -> bool:
    """Whether a record is Label Studio's JSON-MIN, where the answers lie among the task's data."""
    return isinstance(record.get("annotation_id"), str)


def _label_studio(records: Records, reading: Reading) -> Iterator[Entry]:
    flat = (record for _, record in records if _is_json_min(record))
    controls = label_fields(flat, reading, mend="export it as JSON, not JSON-MIN")
    for place, record in records:
        if _is_annotation(record):
            record = {"data": record["task"]["data"], "annotations": [record]}
        if _is_task(record):
            found = _annotations(record, f"{reading.path}, {place}")
            for answer in [_annotated(annotation, reading) for annotation in found] or [{}]:
                yield Entry(place, record["data"], answer, imported=True)
        else:
            label = most_exact([record.get(name) for name in controls], reading.parents)
            yield Entry(place, record, {"label": label} if controls else {})


def _annotations(task: Json, where: str) -> list[Json]:
    found = task.get("annotations") or task.get("completions") or []
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise AuditError(f"{where}: its annotations are not in the file; export it as JSON")
    return [entry for entry in found if not (entry.get("was_cancelled") or entry.get("skipped"))]


def _annotated(annotation: Json, reading: Reading) -> Json:
    person = annotation.get("completed_by")
    if isinstance(person, dict):
        person = person.get("email") or person.get("id")
    values = [result.get("value", {}) for result in annotation.get("result") or ()]
    controls = list(filter(None, map(choices_in, values)))
    # Other controls may ask about something else, such as how sure the person is.
    ours = [given for given in controls if any(is_label(one, reading.parents) for one in given)]
    notes = [value["text"] for value in values if isinstance(value.get("text"), list)]
    return {
        "annotator": person,
        "label": most_exact(ours or controls, reading.parents),
        "note": "\n".join(line for lines in notes for line in lines),
    }


def _is_doccano(records: list[Json], columns: Columns) -> bool:
    """Whether records are doccano's: only the label is a list, unlike in a table by columns."""
    for record in records:
        values, found = list(record.values()), columns.match(list(record))
        lists = {name for name, (first, *_) in found.items() if isinstance(values[first], list)}
        if any(isinstance(record.get(name), list) for name in ("label", "cats")):
            lists.add("label")
        if lists == {"label"}:
            return True
    return False


def _doccano(records: Records, reading: Reading) -> Iterator[Entry]:
    for place, record in records:
        cats = record.get("cats")
        yield Entry(place, record, {"label": cats} if isinstance(cats, list) else {})


def _has_prodigy_hash(record: Json) -> bool:
    hashed = not {"_task_hash", "_input_hash"}.isdisjoint(record)
    return hashed and isinstance(record.get("answer"), str)


def _is_prodigy(records: list[Json]) -> bool:
    answered = all(record.get("answer") in PRODIGY_ANSWERS for record in records)
    return answered or any(map(_has_prodigy_hash, records))


def _prodigy(records: Records, reading: Reading) -> Iterator[Entry]:
    refused: Counter[str] = Counter()
    for place, record in records:
        answer: Json = {"annotator": record.get("_annotator_id") or record.get("_session_id")}
        if not answer["annotator"] or "annotator" in (record.keys() | reading.chosen.keys()):
            answer = {}
        if record.get("answer") != "accept":
            refused[str(record.get("answer") or "")] += 1
            answer["label"] = None
        elif record.get("_view_id") == "choice" or record.get("options") or record.get("accept"):
            options = (one for one in as_list(record.get("options")) if isinstance(one, dict))
            texts = {str(option.get("id")): option.get("text") for option in options}
            ids = map(str, as_list(record.get("accept")))
            picked = [i if is_label(i, reading.parents) else texts.get(i) or i for i in ids]
            answer |= {"label": most_exact(picked, reading.parents), "subcategory": None}
        meta = {name: v for name, v in _object(record, "meta").items() if name in PAIR_NAMES}
        yield Entry(place, meta | record, answer)
    _warn_of_left_out(reading.path, "Prodigy", refused)


def _is_argilla(record: Json) -> bool:
    if isinstance(record.get("fields"), dict) and {"responses", "suggestions"} & record.keys():
        return not all(isinstance(text, dict) for text in record["fields"].values())
    by_columns = all(isinstance(value, list | dict) for value in record.values())
    return not by_columns and any(name.endswith((".responses", ".suggestion")) for name in record)


def _argilla(records: Records, reading: Reading) -> Iterator[Entry]:
    left_out: Counter[str] = Counter()
    people = [_submitted(record, f"{reading.path}, {at}", left_out) for at, record in records]
    answers = [answer for each in people for answer in each.values()]
    chosen = {name: heading.removesuffix(".responses") for name, heading in reading.chosen.items()}
    questions = label_fields(answers, reading._replace(chosen=chosen), required=True)
    for (place, record), each in zip(records, people, strict=True):
        fields = _object(record, "metadata") | (_object(record, "fields") or record)
        for user, given in each.items() or [("", {})]:
            label = most_exact([given.get(name) for name in questions], reading.parents)
            note = given.get(chosen.get("note", "note"), given.get("notes"))
            yield Entry(place, fields, {"annotator": user, "label": label, "note": note}, True)
    _warn_of_left_out(reading.path, "Argilla", left_out)
    if not answers:
        log.warning("%s holds no submitted response, and a suggestion is no label", reading.path)


def _submitted(record: Json, where: str, left_out: Counter[str]) -> dict[str, Json]:
    """Gather each user's answers by question, and count those who only drafted or discarded."""
    responses = [
        (question, one.get("value"), one.get("user_id"), one.get("status"))
        for question, given in _object(record, "responses").items()
        for one in as_list(given)
        if isinstance(one, dict)
    ]
    for name in (name for name in record if name.endswith(".responses")):
        values = as_list(record[name])
        parts = (as_list(record.get(f"{name}.{part}")) for part in ("users", "status"))
        users, states = (part or [None] * len(values) for part in parts)
        if not len(values) == len(users) == len(states):
            raise AuditError(f"{where}: {name} and its users or status differ in length")
        question = name.removesuffix(".responses")
        responses += [(question, *one) for one in zip(values, users, states, strict=True)]
    people: dict[str, Json] = {}
    # The nested export gives a response no status, so the record's has to stand for it.
    usual = record["status"] if record.get("status") in UNFINISHED else "submitted"
    states_by_user = ((str(user), str(state or usual)) for *_, user, state in responses)
    left_out.update({user: one for user, one in states_by_user if one != "submitted"}.values())
    for question, value, user, state in responses:
        if (state or usual) == "submitted":
            people.setdefault(str(user or ""), {}).setdefault(question, []).append(value)
    return people


def _object(record: Json, name: str) -> Json:
    return record[name] if isinstance(record.get(name), dict) else {}


def is_fairseq_log(content: Any) -> bool:
    return isinstance(content, str) and bool(FAIRSEQ_SENTENCE.search(content, 0, 1 << 20))


def _fairseq(text: str, path: Path) -> Records:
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


def _is_comet(content: Any) -> bool:
    systems = list(content.values()) if isinstance(content, dict) else []
    return len(systems) > 1 and all(
        isinstance(rows, list) and all(isinstance(row, dict) and "mt" in row for row in rows)
        for rows in systems
    )


def _comet(systems: Mapping[str, list[Json]]) -> Records:
    return [
        (f"{name}, record {number}", record | {"strategy": name})
        for name, records in systems.items()
        for number, record in enumerate(records, 1)
    ]
