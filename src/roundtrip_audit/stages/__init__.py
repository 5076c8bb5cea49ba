"""One module a stage. Each has `run(config)`, which reads files and writes files."""

from importlib import import_module

from roundtrip_audit.config import Config
from roundtrip_audit.errors import AuditError

STAGES = (
    "weights",
    "corpus",
    "roundtrip",
    "judge",
    "subsample",
    "second_judge",
    "calibration",
    "hand_labels",
    "analysis",
    "report",
    "planted",
)


def run_stage(stage: str, config: Config) -> None:
    if stage not in STAGES:
        raise AuditError(f"There is no stage {stage!r}; the stages are {', '.join(STAGES)}")
    for stamp in config.layout.stamps.glob(f"{stage}.*"):
        stamp.unlink()  # it vouches for outputs that are about to be replaced
    module = "import_pairs" if stage == "roundtrip" and config.pairs else stage
    import_module(f"{__name__}.{module}").run(config)
