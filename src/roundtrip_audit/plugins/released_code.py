"""How release c17fa28 knew a user's part, which is needed to take over what it stored."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from roundtrip_audit.plugins.parts import file_of, fingerprint, is_live, short_name
from roundtrip_audit.plugins.usage import portable
from roundtrip_audit.records import digest
from roundtrip_audit.store.hashing import file_sha256


def released_fingerprint(name: str) -> tuple[str, dict[str, str]]:
    """That release's fingerprint of a part, and the hash of each file that it covered."""
    if is_live(name):
        return fingerprint(name), {}
    found, waiting = set(), [start := file_of(name)]
    while waiting:
        found.add(file := waiting.pop())
        for module in _imports(file):
            for folder in {start.parent, file.parent, Path.cwd()}:
                stem = folder.joinpath(*filter(None, module.split(".")))
                near = (Path(f"{stem}.py"), stem / "__init__.py")
                waiting += [path for path in near if path.is_file() and path not in found]
    covered = {portable(file, Path.cwd()): file_sha256(file) for file in sorted(found)}
    return digest(short_name(name), sorted(covered.values())), covered


def _imports(file: Path) -> Iterator[str]:
    with suppress(SyntaxError, ValueError):  # which running it will report, with the line
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                package = getattr(node, "module", None) or ""
                yield from (package, *(f"{package}.{alias.name}" for alias in node.names))
