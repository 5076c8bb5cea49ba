"""Computing a run's results again from its archive, which is only read."""

import json
import math
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from roundtrip_audit.analysis.results import write_results
from roundtrip_audit.config.gates import scored_separately
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.records import Json
from roundtrip_audit.store.artifacts import read_artifact

ROUNDING = 1e-9  # another processor may add in another order


def recompute(folder: Path) -> list[str]:
    """Compute a folder's results again, and list each place where its results.json differs."""
    archive = Layout(folder)
    stored = read_artifact(archive.results, "results")
    _require(archive.settings)
    with TemporaryDirectory() as scratch:
        predictions = Path(scratch, "predictions.json")
        config = load_config([archive.settings], {"out": scratch, "predictions": str(predictions)})
        for copy in _inputs(config):
            _require(source := folder / copy.relative_to(scratch))
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(source, copy)
        declared = _declared(Ledger(config.layout.prediction_ledger), stored)
        predictions.write_text(json.dumps({"predictions": declared}, ensure_ascii=False), "utf-8")
        write_results(config)
        computed = read_artifact(config.layout.results, "results")
    written = json.loads(archive.results.read_bytes())
    newer_fields = set(_differences(written, stored, ""))  # fields that its release didn't write
    found = [line for line in _differences(written, computed, "") if line not in newer_fields]
    if newer_fields:  # an earlier release did not look for messy input in a pairs file
        return [line for line in found if not re.search("(?s)/input_kinds/.*only computed$", line)]
    return found


def _inputs(config: Config) -> list[Path]:
    out = config.layout
    return [
        *(out.meta, out.pairs, out.labels, out.calibration_keys, out.calibration_hand),
        *([out.corpus] if config.by and not (config.pairs or config.given_texts) else []),
        *([out.second_labels] if config.second_judge else []),
        *map(out.scores, scored_separately(config.gates)),
        out.prediction_ledger,
    ]


def _require(path: Path) -> None:
    if not path.is_file():
        raise AuditError(f"The archive lacks {path}, without which the results can't be computed")


def _declared(ledger: Ledger, results: Json) -> list[Json]:
    """The ledger's latest predictions, in the results' order, since the ledger keeps none."""
    sets = [event["predictions"] for event in ledger.events if event["event"] == "predictions"]
    place = {row["id"]: index for index, row in enumerate(results["predictions"]["rows"])}
    return sorted(sets[-1].values() if sets else [], key=lambda each: place.get(each["id"], -1))


def _differences(stored: Any, computed: Any, place: str) -> Iterator[str]:
    if isinstance(stored, list) and isinstance(computed, list):
        stored, computed = dict(enumerate(stored)), dict(enumerate(computed))
    if isinstance(stored, dict) and isinstance(computed, dict):
        for key in stored | computed:
            if key in stored and key in computed:
                yield from _differences(stored[key], computed[key], f"{place}/{key}")
            else:
                yield f"{place}/{key} is only {'stored' if key in stored else 'computed'}"
    elif stored != computed and not (
        isinstance(stored, float)
        and isinstance(computed, float)
        and math.isclose(stored, computed, rel_tol=ROUNDING)
    ):
        yield f"{place} is stored as {stored!r}, and computed as {computed!r}"
