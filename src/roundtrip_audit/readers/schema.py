"""YAML files checked against a pydantic model, with messages that name the key."""

import difflib
import json
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.text import read_text

Model = TypeVar("Model", bound=BaseModel)


class Strict(BaseModel):
    """A model that refuses unknown keys, and suggests the nearest known one."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, data: Any) -> Any:
        for key in data if isinstance(data, dict) else ():
            if key not in cls.model_fields:
                near = difflib.get_close_matches(str(key), cls.model_fields, n=1)
                known = f"the keys here are {', '.join(cls.model_fields)}"
                hint = f"did you mean '{near[0]}'?" if near else known
                raise ValueError(f"unknown key '{key}'; {hint}")
        return data


class _UniqueKeyLoader(yaml.SafeLoader):
    """A YAML loader that refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if first := lines.get(str(key.value)):
                problem = f"'{key.value}' is repeated from line {first}; keep one of the two"
                raise yaml.MarkedYAMLError(None, None, problem, key.start_mark)
            lines[str(key.value)] = key.start_mark.line + 1
        return super().construct_mapping(node, deep)


def _unique_keys(entries: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, times in Counter(key for key, _ in entries).items() if times > 1]:
        raise ValueError(f"'{repeated[0]}' is repeated")
    return dict(entries)


def read_yaml(path: Path) -> Any:
    text = read_text(path)
    try:
        if path.suffix == ".json":
            return json.loads(text, object_pairs_hook=_unique_keys)
        return yaml.load(text, _UniqueKeyLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise AuditError(f"{path}, line {line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise AuditError(f"{path} can't be parsed: {error}") from None


def validate(model: type[Model], data: Any, origin: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            where = ".".join(map(str, problem["loc"]))
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] not in ("value_error", "missing"):
                message += f", not {problem['input']!r:.80}"
            problems.append(f"{where}: {message}" if where else message)
        raise AuditError(f"{origin}: {'; '.join(problems)}") from None
