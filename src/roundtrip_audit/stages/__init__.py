"""One module a stage, which reads files and writes files.

A stage has `run(config)`. One that is several jobs has `parts(config)` and `run_part(config, part)`
instead, and one that is scattered also has `run_shard(config, shard)` and `gather(config)`.
"""

from importlib import import_module

from roundtrip_audit.config import Config
from roundtrip_audit.errors import AuditError

STAGES = (
    *("weights", "corpus", "roundtrip", "judge", "subsample", "second_judge", "calibration"),
    *("hand_labels", "verifier", "gate", "analysis", "report", "planted", "candidates"),
    *("mitigations", "questions", "answer_verifier", "answer_gate", "answers", "arthur"),
    *("certificate", "grounding"),
)


def run_stage(
    stage: str,
    config: Config,
    shard: int | None = None,
    gather: bool = False,
    part: str | None = None,
) -> None:
    if stage not in STAGES:
        raise AuditError(f"There is no stage {stage!r}; the stages are {', '.join(STAGES)}")
    name = "import_pairs" if stage == "roundtrip" and config.pairs else stage
    module = import_module(f"{__name__}.{name}")
    if (gather or shard is not None) and not hasattr(module, "run_shard"):
        raise AuditError(f"The {stage} stage has no shards")
    parts = module.parts(config) if hasattr(module, "parts") else None
    if part is not None and part not in (parts or ()):
        raise AuditError(f"These settings give {stage} no part {part!r}")
    if parts is not None:
        for each in [part] if part else parts:
            _unstamp(config, f"{stage}-{each}")
            module.run_part(config, each)
    elif shard is not None:
        _unstamp(config, f"{stage}-{shard}")
        module.run_shard(config, shard)
    else:
        _unstamp(config, stage)
        (module.gather if gather else module.run)(config)


def _unstamp(config: Config, job: str) -> None:
    for stamp in config.layout.stamps.glob(f"{job}.*"):
        stamp.unlink()  # it vouches for outputs that are about to be replaced
