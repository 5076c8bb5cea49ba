"""The editable files that `roundtrip-audit init` puts in a new folder."""

from pathlib import Path

from roundtrip_audit.config import paths
from roundtrip_audit.errors import AuditError
from roundtrip_audit.readers.text import read_text
from roundtrip_audit.store.artifacts import write_text
from roundtrip_audit.store.verdicts import is_from_version_1

STARTER = paths.BUNDLE / "workflow" / "starter"
PROFILE = "profiles/default/config.yaml"  # Snakemake looks for it beside the Snakefile


def write_starter_files(folder: Path) -> list[Path]:
    # A study that has run here without a config.yaml keeps the rubrics of its verdicts.
    started = any(is_from_version_1(paths.Layout(out).verdict_cache) for out in folder.glob("*"))
    first, second = ("v1", "v2") if started else ("v3", "v4")
    shipped = {} if (folder / "Snakefile").exists() else {"Snakefile": STARTER / "Snakefile"}
    shipped["predictions.yaml"] = paths.REFERENCE_PREDICTIONS
    shipped["configs/defaults.yaml"] = paths.DEFAULT_CONFIG
    shipped[PROFILE] = paths.BUNDLE / PROFILE
    rubrics = [paths.RUBRICS / f"{name}.yaml" for name in (first, second)]
    for file in [*rubrics, *sorted(paths.BUNDLE.glob("workflow/configs/*.yaml"))]:
        shipped[f"{file.parent.name}/{file.name}"] = file
    settings = read_text(STARTER / "config.yaml").replace("v3", first).replace("v4", second)
    files = {folder / "config.yaml": settings}
    files |= {folder / name: read_text(source) for name, source in shipped.items()}
    if present := [str(path) for path in files if path.exists()]:
        raise AuditError(f"Nothing was written, so as to keep {', '.join(present)}")
    for path, content in files.items():
        write_text(path, content)
    return list(files)
