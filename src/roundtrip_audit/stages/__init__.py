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


def run_stage(stage: str, config: Config, shard: int | None = None, gather: bool = False) -> None:
    if stage not in STAGES:
        raise AuditError(f"There is no stage {stage!r}; the stages are {', '.join(STAGES)}")
    name = "import_pairs" if stage == "roundtrip" and config.pairs else stage
    module = import_module(f"{__name__}.{name}")
    if (gather or shard is not None) and not hasattr(module, "run_shard"):
        raise AuditError(f"The {stage} stage has no shards")
    for stamp in config.layout.stamps.glob(f"{stage}.*" if shard is None else f"{stage}-{shard}.*"):
        stamp.unlink()  # it vouches for outputs that are about to be replaced
    if shard is not None:
        module.run_shard(config, shard)
    elif gather:
        module.gather(config)
    else:
        module.run(config)
