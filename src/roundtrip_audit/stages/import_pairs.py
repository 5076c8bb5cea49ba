"""Stage: take round trips that were made elsewhere."""

from importlib.metadata import version

from roundtrip_audit.config import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import write_artifact
from roundtrip_audit.files.locate import locate
from roundtrip_audit.hashing import file_sha256
from roundtrip_audit.pairs import chrf_signature, read_pairs


def run(config: Config) -> None:
    if config.pairs is None:
        raise AuditError("There is nothing to import: `pairs` is not set")
    files = locate(config.pairs)
    write_artifact(config.layout.pairs, "pairs", read_pairs(config.pairs))
    names = files[0].name if len(files) == 1 else f"{len(files)} files"
    write_artifact(
        config.layout.meta,
        "meta",
        codec={
            "name": "pairs",
            "summary": f"unknown; the round trips were read from {names}",
            "revisions": {file.name: file_sha256(file) for file in files},
            "settings": {},
        },
        language=config.language,
        decoding=None,
        corpus=None,
        vectors=None,
        chrf=chrf_signature(),
        packages={"roundtrip-audit": version("roundtrip-audit")},
    )
