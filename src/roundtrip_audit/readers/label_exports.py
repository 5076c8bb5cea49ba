"""Reading people's answers from the exports of Label Studio, doccano, Prodigy and Argilla."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.passages import as_list
from roundtrip_audit.readers.rows import HAND, Columns, Records, Row, as_setting
from roundtrip_audit.records import UNSURE, Json, Parents, parse_label, plain_name

PAIR_FIELDS = ("key", "original", "reconstruction")
PRODIGY_ANSWERS = ("accept", "reject", "ignore")
UNFINISHED = ("pending", "draft", "discarded")  # as the status of a record in Argilla

log = logging.getLogger(__name__)


class ExportedAnswer(NamedTuple):
    place: str
    fields: Json  # the pair, and whatever `answer` doesn't give
    answer: Json
    imported: bool = False  # whether `fields` came in with the pair, and so hold no answer


class LabelFile(NamedTuple):
    """A label file's path, and the sub-categories and `columns` headings to read it with."""

    path: Path
    parents: Parents
    chosen: Mapping[str, str]  # the headings that `columns` gives for label files alone

    def is_label(self, choice: str) -> bool:
        try:
            return plain_name(choice) == UNSURE or any(parse_label(choice, self.parents))
        except ValueError:
            return False

    def most_exact(self, values: list[Any]) -> list[str]:
        """List the choices in these answers, less each label whose sub-category was chosen too."""
        choices = _choices_in(values)
        implied = {self.parents.get(plain_name(choice)) for choice in choices}
        return [choice for choice in choices if plain_name(choice) not in implied]

    def label_fields(self, answers: Iterable[Json], mend: str = "") -> list[str]:
        """Name the fields that hold labels: at most one for main labels, any for sub-categories."""
        values: dict[str, list[str]] = {}
        for answer in answers:
            for name, value in answer.items():
                values.setdefault(name, []).extend(_choices_in(value))
        # Counting by the majority keeps a field with a misspelt choice, which then stops the run.
        fields = [
            n for n, given in values.items() if 2 * sum(map(self.is_label, given)) > len(given)
        ]
        main = [n for n in fields if any(plain_name(v) not in self.parents for v in values[n])]
        if (chosen := self.chosen.get("label", "")) in values:
            return [chosen, *(name for name in fields if name not in (chosen, *main))]
        if len(main) > 1:
            settings = " or ".join(as_setting(f"{HAND}label", name) for name in main)
            mend = mend or f"choose with {settings} in config.yaml"
            raise AuditError(
                f"{self.path}: {' and '.join(map(repr, main))} each hold labels; {mend}"
            )
        return fields


ExportReader = Callable[[Records, LabelFile], Iterator[ExportedAnswer]]


def export_reader(records: Records, columns: Columns, is_json: bool) -> ExportReader | None:
    """The reader for the labelling tool that exported these records, or None for a plain table."""
    if not (objects := [record for _, record in records if isinstance(record, dict)]):
        return None
    if is_json and any(_is_task(r) or _is_annotation(r) or _is_json_min(r) for r in objects):
        return _label_studio
    answered = all(record.get("answer") in PRODIGY_ANSWERS for record in objects)
    if answered or any(map(_has_prodigy_hash, objects)):
        return _prodigy
    if any(map(_is_argilla, objects)):
        return _argilla
    return _doccano if is_json and _is_doccano(objects, columns) else None


def _choices_in(value: Any) -> list[str]:
    """List the choices in a labelling tool's answer, taking the end of each path in a taxonomy."""
    if isinstance(value, dict):
        paths = value.get("taxonomy") or ()
        return _choices_in(value.get("choices") or [path[-1] for path in paths if path])
    if isinstance(value, list):
        return [choice for part in value for choice in _choices_in(part)]
    return [value] if isinstance(value, str) and value else []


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


def _label_studio(records: Records, file: LabelFile) -> Iterator[ExportedAnswer]:
    flat = (record for _, record in records if _is_json_min(record))
    controls = file.label_fields(flat, mend="export it as JSON, not JSON-MIN")
    for place, record in records:
        if _is_annotation(record):
            record = {"data": record["task"]["data"], "annotations": [record]}
        if _is_task(record):
            found = _annotations(record, f"{file.path}, {place}")
            for answer in [_annotated(annotation, file) for annotation in found] or [{}]:
                yield ExportedAnswer(place, record["data"], answer, imported=True)
        else:
            label = file.most_exact([record.get(name) for name in controls])
            yield ExportedAnswer(place, record, {"label": label} if controls else {})


def _annotations(task: Json, where: str) -> list[Json]:
    found = task.get("annotations") or task.get("completions") or []
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise AuditError(f"{where}: its annotations are not in the file; export it as JSON")
    return [entry for entry in found if not (entry.get("was_cancelled") or entry.get("skipped"))]


def _annotated(annotation: Json, file: LabelFile) -> Json:
    person = annotation.get("completed_by")
    if isinstance(person, dict):
        person = person.get("email") or person.get("id")
    values = [result.get("value", {}) for result in annotation.get("result") or ()]
    controls = list(filter(None, map(_choices_in, values)))
    # Other controls may ask about something else, such as how sure the person is.
    ours = [given for given in controls if any(map(file.is_label, given))]
    notes = [value["text"] for value in values if isinstance(value.get("text"), list)]
    note = "\n".join(line for lines in notes for line in lines)
    return {"annotator": person, "label": file.most_exact(ours or controls), "note": note}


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


def _doccano(records: Records, file: LabelFile) -> Iterator[ExportedAnswer]:
    for place, record in records:
        cats = record.get("cats")
        yield ExportedAnswer(place, record, {"label": cats} if isinstance(cats, list) else {})


def _has_prodigy_hash(record: Json) -> bool:
    hashed = not {"_task_hash", "_input_hash"}.isdisjoint(record)
    return hashed and isinstance(record.get("answer"), str)


def _prodigy(records: Records, file: LabelFile) -> Iterator[ExportedAnswer]:
    refused: Counter[str] = Counter()
    for place, record in records:
        answer: Json = {"annotator": record.get("_annotator_id") or record.get("_session_id")}
        if not answer["annotator"] or "annotator" in (record.keys() | file.chosen.keys()):
            answer = {}
        if record.get("answer") != "accept":
            refused[str(record.get("answer") or "")] += 1
            answer["label"] = None
        elif record.get("_view_id") == "choice" or record.get("options") or record.get("accept"):
            options = (one for one in as_list(record.get("options")) if isinstance(one, dict))
            texts = {str(option.get("id")): option.get("text") for option in options}
            ids = map(str, as_list(record.get("accept")))
            picked = [i if file.is_label(i) else texts.get(i) or i for i in ids]
            answer |= {"label": file.most_exact(picked), "subcategory": None}
        meta = {name: v for name, v in _object(record, "meta").items() if name in PAIR_FIELDS}
        yield ExportedAnswer(place, meta | record, answer)
    _warn_of_left_out(file.path, "Prodigy", refused)


def _is_argilla(record: Json) -> bool:
    if isinstance(record.get("fields"), dict) and {"responses", "suggestions"} & record.keys():
        return not all(isinstance(text, dict) for text in record["fields"].values())
    by_columns = all(isinstance(value, list | dict) for value in record.values())
    return not by_columns and any(name.endswith((".responses", ".suggestion")) for name in record)


def _argilla(records: Records, file: LabelFile) -> Iterator[ExportedAnswer]:
    left_out: Counter[str] = Counter()
    people = [_submitted(record, f"{file.path}, {at}", left_out) for at, record in records]
    answers = [answer for each in people for answer in each.values()]
    chosen = {name: heading.removesuffix(".responses") for name, heading in file.chosen.items()}
    # If no field holds labels, reading them all gives an error that names the unknown choice.
    every_question = list(dict.fromkeys(name for answer in answers for name in answer))
    questions = file._replace(chosen=chosen).label_fields(answers) or every_question
    for (place, record), each in zip(records, people, strict=True):
        fields = _object(record, "metadata") | (_object(record, "fields") or record)
        for user, given in each.items() or [("", {})]:
            label = file.most_exact([given.get(name) for name in questions])
            note = given.get(chosen.get("note", "note"), given.get("notes"))
            answer = {"annotator": user, "label": label, "note": note}
            yield ExportedAnswer(place, fields, answer, imported=True)
    _warn_of_left_out(file.path, "Argilla", left_out)
    if not answers:
        log.warning("%s holds no submitted response, and a suggestion is no label", file.path)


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
