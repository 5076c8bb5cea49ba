"""Finding the label among all that a person chose in a labelling tool."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.rows import HAND, as_setting
from roundtrip_audit.records import UNSURE, Json, Parents, parse_label, plain_name


class Reading(NamedTuple):
    """A label file's path, and the sub-categories and `columns` headings to read it with."""

    path: Path
    parents: Parents
    chosen: Mapping[str, str]  # the headings that `columns` gives for label files alone


def label_fields(
    answers: Iterable[Json], reading: Reading, mend: str = "", required: bool = False
) -> list[str]:
    """Name the fields that hold labels: at most one for main labels, and any for sub-categories."""
    values: dict[str, list[str]] = {}
    for answer in answers:
        for name, value in answer.items():
            values.setdefault(name, []).extend(choices_in(value))
    # Counting by the majority keeps a field with a misspelt choice, which then stops the run.
    fields = [
        name
        for name, choices in values.items()
        if 2 * sum(is_label(choice, reading.parents) for choice in choices) > len(choices)
    ]
    main = [n for n in fields if any(plain_name(v) not in reading.parents for v in values[n])]
    if (chosen := reading.chosen.get("label", "")) in values:
        return [chosen, *(name for name in fields if name not in (chosen, *main))]
    if len(main) > 1:
        settings = " or ".join(as_setting(f"{HAND}label", name) for name in main)
        mend = mend or f"choose with {settings} in config.yaml"
        raise AuditError(
            f"{reading.path}: {' and '.join(map(repr, main))} each hold labels; {mend}"
        )
    # If no field holds labels, reading them all gives an error that names the unknown choice.
    return fields or (list(values) if required else [])


def choices_in(value: Any) -> list[str]:
    """List the choices in a labelling tool's answer, taking the end of each path in a taxonomy."""
    if isinstance(value, dict):
        paths = value.get("taxonomy") or ()
        return choices_in(value.get("choices") or [path[-1] for path in paths if path])
    if isinstance(value, list):
        return [choice for part in value for choice in choices_in(part)]
    return [value] if isinstance(value, str) and value else []


def most_exact(values: list[Any], parents: Parents) -> list[str]:
    """List the choices in these answers, less each label whose sub-category was chosen too."""
    choices = choices_in(values)
    implied = {parents.get(plain_name(choice)) for choice in choices}
    return [choice for choice in choices if plain_name(choice) not in implied]


def is_label(choice: str, parents: Parents) -> bool:
    try:
        return plain_name(choice) == UNSURE or any(parse_label(choice, parents))
    except ValueError:
        return False
