"""Digests of the definitions that each holder of a version can reach. `make pin` records them."""

import ast
import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from roundtrip_audit import judges
from roundtrip_audit.config.codecs import KINDS
from roundtrip_audit.config.gates import GATES
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.records import digest
from roundtrip_audit.stages import all_jobs

PINS = Path(__file__).with_suffix(".json")
PACKAGE = "roundtrip_audit"
# Settings reach a stamp by their values, and the rest of these changes no result.
PLUMBING = """
    config.settings config.paths config.loading errors files.artifacts files.hashing files.notices
    files.own_code files.progress files.usage models.cache models.hardware pipeline.stamps
    predictions
"""
STUDIES = {"gates": ["words"]}, {"pairs": "file"}, {"systems": {"a": {}}}


def meaning(node):
    """A syntax tree without docstrings, annotations, or the empty fields of newer Pythons."""
    if isinstance(node, list):
        documents = lambda n: isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant)  # noqa: E731
        return [meaning(part) for part in node if not documents(part)]
    if not isinstance(node, ast.AST):
        return repr(node)
    return [type(node).__name__, {name: meaning(value) for name, value in fields(node)}]


def fields(node):
    for name, value in ast.iter_fields(node):
        if value not in (None, []) and name not in ("annotation", "returns"):
            yield name, value


def names_in(node):
    if isinstance(node, ast.Name):
        yield node.id
    for part in node if isinstance(node, list) else [value for _, value in fields(node)]:
        yield from names_in(part) if isinstance(part, list | ast.AST) else ()


@cache
def contents(module):
    """A module's definitions by name, and where each name that it imports from us comes from."""
    tree, defined = ast.parse(Path(find_spec(module).origin).read_text()), {}
    for node in tree.body:
        targets = getattr(node, "targets", [getattr(node, "target", [])])
        for name in (
            [node.name] if hasattr(node, "body") and hasattr(node, "name") else names_in(targets)
        ):
            defined.setdefault(name, []).append(node)
    imported = {
        alias.asname or alias.name: (node.module, alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and node.module.startswith(PACKAGE)
        for alias in node.names
    }
    return defined, imported


def reached(module, names):
    """A digest of these definitions, of all that they use, and of the data files beside them."""
    found, waiting = {}, [(module, name) for name in names]
    for module, name in waiting:
        inner = module.removeprefix(f"{PACKAGE}.") + "."
        if (module, name) in found or inner.startswith(tuple(f"{p}." for p in PLUMBING.split())):
            continue
        defined, imported = contents(module)
        found[module, name] = meaning(defined.get(name, []))
        if name in defined:
            waiting += [(module, used) for used in names_in(defined[name])]
        elif name in imported:
            source, original = imported[name]
            is_package = find_spec(source).submodule_search_locations
            if is_package and find_spec(whole := f"{source}.{original}"):
                waiting += [(whole, each) for each in contents(whole)[0]]
            else:
                waiting.append((source, original))
    folders = {Path(find_spec(module).origin).parent for module, _ in found}
    data = [
        f for folder in folders for kind in ("coefficients/*", "*.yaml") for f in folder.glob(kind)
    ]
    code = sorted(digest(tree) for tree in found.values() if tree)  # wherever it lies
    return digest(code, [file.read_bytes().hex() for file in sorted(data)])


def versioned():
    """Each holder of a version: its version, and the definitions that it starts from."""
    for settings in STUDIES:
        for job in all_jobs(load_config(overrides=settings)):
            runs = [getattr(each.run, "func", each.run) for each in (job, *job.shards[:1])]
            starts = [run.__qualname__.partition(".")[0] for run in runs]
            if job.versions:
                module = runs[0].__module__
                name = f"{module.rpartition('.')[2]}.{starts[0]}"
                yield f"job {name}", job.versions[0], module, starts
    for name, codec in KINDS.items():
        module = f"{PACKAGE}.codecs.{codec.module}"
        yield f"codec {name}", codec.version, module, ["open_codec", "open_tokenizer"]
    for name, module in judges.BACKENDS.items():
        yield f"judge {name}", judges.VERSIONS[name], module, ["open_judge"]
    for name, entry in GATES.items():
        yield f"gate {name}", entry.version, f"{PACKAGE}.gates.{entry.module}", ["open_gate"]


def current():
    pins = {}
    for name, version, module, starts in versioned():
        assert set(starts) <= contents(module)[0].keys(), name
        pins[name] = f"version {version}, code {reached(module, starts)}"
    return pins


if __name__ == "__main__":
    PINS.write_text(json.dumps(current(), indent=1) + "\n")
