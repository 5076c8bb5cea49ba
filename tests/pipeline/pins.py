"""Digests of the code that each versioned stage can import. `make pin` records them."""

import ast
import inspect
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import grimp

from roundtrip_audit import judges
from roundtrip_audit.config.codecs import KINDS
from roundtrip_audit.config.gates import GATES
from roundtrip_audit.pipeline.stages import STAGES, import_pairs
from roundtrip_audit.records import digest

PINS = Path(__file__).with_suffix(".json")
PACKAGE = "roundtrip_audit"


def meaning(node):
    """A syntax tree without docstrings, and without the empty fields that Python versions add."""
    if isinstance(node, list):
        documents = lambda n: isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant)  # noqa: E731
        return [meaning(part) for part in node if not documents(part)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = {name: meaning(own) for name, own in ast.iter_fields(node) if own not in (None, [])}
    return [type(node).__name__, fields]


@cache
def module_digest(name):
    path = Path(find_spec(name).origin)
    data = [*path.parent.glob("coefficients/*.json"), *path.parent.glob("*.yaml")]
    return digest(meaning(ast.parse(path.read_text())), [f.read_text() for f in sorted(data)])


def versioned():
    """Each holder of a version: its version, and the module that it starts from."""
    stages = STAGES | {"import_pairs": import_pairs.ImportPairsStage()}
    for name, stage in stages.items():
        if hasattr(stage, "version"):
            yield f"stage {name}", stage.version, inspect.getmodule(stage).__name__
    for name, codec in KINDS.items():
        yield f"codec {name}", codec.version, f"{PACKAGE}.codecs.{codec.module}"
    for name, module in judges.BACKENDS.items():
        yield f"judge {name}", judges.VERSIONS[name], module
    for name, entry in GATES.items():
        yield f"gate {name}", entry.version, f"{PACKAGE}.gates.{entry.module}"


def current():
    graph, pins = grimp.build_graph(PACKAGE, cache_dir=None), {}
    for name, version, module in versioned():
        reached = sorted({module, *graph.find_upstream_modules(module)})
        pins[name] = f"version {version}, code {digest(list(map(module_digest, reached)))}"
    return pins


if __name__ == "__main__":
    PINS.write_text(json.dumps(current(), indent=1) + "\n")
