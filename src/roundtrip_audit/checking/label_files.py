"""The rows of a label file: a table, or the JSON that Label Studio or doccano exports."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.locate import suffix_of
from roundtrip_audit.files.pairs import LABEL_HEADINGS, TEXT_COLUMNS
from roundtrip_audit.files.rows import AS_HEADED, Columns, Row
from roundtrip_audit.files.tables import json_values, read_table, records_among
from roundtrip_audit.files.text import read_text
from roundtrip_audit.records import UNSURE, Json, Parents, parse_label, plain_name

PAIR = Columns({}, {"key": (), "version": (), **TEXT_COLUMNS}, lenient=True)
COLUMNS = Columns(
    {"label": LABEL_HEADINGS},
    {
        "subcategory": (),
        "note": ("notes",),
        "definitions": (),
        "annotator": ("annotator_id", "completed_by", "rater", "labeller", "labeler"),
        **PAIR.optional,
    },
    lenient=True,
)


def label_rows(
    path: Path, parents: Parents, setting: Mapping[str, str] = AS_HEADED
) -> Iterator[Row]:
    records = _exported_records(path, COLUMNS.under(setting))
    if not records:
        yield from read_table(path, COLUMNS.under(setting))
    # In an export, the setting's `label` is a column that came in with the pairs.
    texts = {name: heading for name, heading in setting.items() if name in TEXT_COLUMNS}
    controls = _flat_controls([flat for _, flat in records if _is_flat(flat)], parents, path)
    for place, record in records:
        where = f"{path}, {place}"
        if _is_annotation(record):
            record = {"data": record["task"]["data"], "annotations": [record]}
        if _is_task(record):
            pair = _cells(record["data"], PAIR.under(texts), where)
            answers = [_answer(annotation, parents) for annotation in _annotations(record, where)]
            yield from (_row(where, pair | answer) for answer in answers or [{}])
        elif isinstance(record, dict):
            if controls:
                choices = [choice for name in controls for choice in _choices(record.get(name))]
                record = record | {"label": _most_exact(choices, parents)}
            elif isinstance(record.get("cats"), list):
                record = record | {"label": record["cats"]}
            yield _row(where, _cells(record, COLUMNS.under(texts), where))
        else:
            raise AuditError(f"{where}: expected an object with label")


def owner_of(
    file: Path, files: Sequence[Path], parents: Parents, setting: Mapping[str, str]
) -> str:
    """Whose a file's unnamed labels are: its stem, or its path if a namesake has some too."""
    namesakes = (other for other in files if other != file and other.stem == file.stem)
    rows = (row for other in namesakes for row in label_rows(other, parents, setting))
    names = (row["annotator"].strip() for row in rows if row["label"])
    return str(file) if any(not name or name.isdigit() for name in names) else file.stem


def _exported_records(path: Path, columns: Columns) -> list[tuple[str, Any]]:
    """Return the records of a Label Studio or doccano export, and none for any other file."""
    if suffix_of(path) not in (".json", ".jsonl", ".ndjson"):
        return []
    records = json_values(read_text(path), path)
    # A lone record holds lists of its own, which must not be taken for the file's records.
    if not any(_is_exported(record, columns) for _, record in records):
        records = list(records_among(records, path))
    return records if any(_is_exported(record, columns) for _, record in records) else []


def _is_exported(record: Any, columns: Columns) -> bool:
    if not isinstance(record, dict):
        return False
    if _is_task(record) or _is_annotation(record) or _is_flat(record):
        return True
    values = list(record.values())
    found = columns.match(list(record))
    lists = {name for name, (first, *_) in found.items() if isinstance(values[first], list)}
    if any(isinstance(record.get(name), list) for name in ("label", "cats")):
        lists.add("label")
    return lists == {"label"}  # with more lists, it is a table by columns


def _is_annotation(record: Any) -> bool:
    """Whether this is a lone annotation, as Label Studio exports them to storage."""
    task = record.get("task") if isinstance(record, dict) else None
    return isinstance(task, dict) and isinstance(task.get("data"), dict) and "result" in record


def _is_flat(record: Any) -> bool:
    """Whether this is Label Studio's JSON-MIN, where the answers lie among the task's data."""
    return isinstance(record, dict) and isinstance(record.get("annotation_id"), str)


def _flat_controls(records: list[Json], parents: Parents, path: Path) -> list[str]:
    """Name the fields of JSON-MIN records that hold labels."""
    values: dict[str, list[str]] = {}
    for record in records:
        for name, value in record.items():
            values.setdefault(name, []).extend(_choices(value))
    # Counting by the majority keeps a control with a misspelt choice, which then stops the run.
    controls = [
        name
        for name, choices in values.items()
        if 2 * sum(_is_label(choice, parents) for choice in choices) > len(choices)
    ]
    main = [name for name in controls if any(plain_name(v) not in parents for v in values[name])]
    if len(main) > 1:
        both = " and ".join(map(repr, main))
        raise AuditError(f"{path}: {both} each hold labels; export it as JSON, not JSON-MIN")
    return controls


def _choices(value: Any) -> list[str]:
    """List what was chosen in a Choices control, or the end of each path in a Taxonomy."""
    if isinstance(value, dict):
        paths = value.get("taxonomy") or ()
        return _choices(value.get("choices") or [path[-1] for path in paths if path])
    if isinstance(value, list):
        return [choice for part in value for choice in _choices(part)]
    return [value] if isinstance(value, str) and value else []


def _most_exact(choices: list[str], parents: Parents) -> list[str]:
    """Leave out each label whose sub-category was chosen too."""
    implied = {parents.get(plain_name(choice)) for choice in choices}
    return [choice for choice in choices if plain_name(choice) not in implied]


def _is_task(record: Any) -> bool:
    return (
        isinstance(record, dict)
        and isinstance(record.get("data"), dict)
        and not {"annotations", "completions", "predictions"}.isdisjoint(record)
    )


def _annotations(task: Json, where: str) -> list[Json]:
    found = task.get("annotations") or task.get("completions") or []
    if not isinstance(found, list) or not all(isinstance(entry, dict) for entry in found):
        raise AuditError(f"{where}: its annotations are not in the file; export it as JSON")
    return [entry for entry in found if not (entry.get("was_cancelled") or entry.get("skipped"))]


def _answer(annotation: Json, parents: Parents) -> Json:
    person = annotation.get("completed_by")
    if isinstance(person, dict):
        person = person.get("email") or person.get("id")
    values = [result.get("value", {}) for result in annotation.get("result") or ()]
    controls = list(filter(None, map(_choices, values)))
    # Other controls may ask about something else, such as how sure the person is.
    ours = [given for given in controls if any(_is_label(choice, parents) for choice in given)]
    choices = [choice for control in ours or controls for choice in control]
    notes = [value["text"] for value in values if isinstance(value.get("text"), list)]
    return {
        "annotator": person,
        "label": _most_exact(choices, parents),
        "note": "\n".join(line for lines in notes for line in lines),
    }


def _is_label(choice: str, parents: Parents) -> bool:
    try:
        return plain_name(choice) == UNSURE or any(parse_label(choice, parents))
    except ValueError:
        return False


def _cells(record: Json, columns: Columns, where: str) -> Json:
    values = list(record.values())
    return {name: values[at] for name, at in columns.positions(list(record), where).items()}


def _row(where: str, cells: Json) -> Row:
    row = Row(where, {})
    for name, value in cells.items():
        values = value if isinstance(value, list) else [] if value is None else [value]
        if len(values) > 1:
            listed = ", ".join(f"{one!r:.40}" for one in values)
            raise row.error(f"{name} holds {len(values)} values ({listed}); keep one")
        row.cells[name] = "".join(map(str, values)).replace("\r\n", "\n")
    return row
