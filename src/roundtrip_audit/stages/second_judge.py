"""Stage: label the subsample again, with the second rater."""

from roundtrip_audit.config import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import read_artifact, read_pairs_artifact
from roundtrip_audit.stages.judge import write_labels


def run(config: Config) -> None:
    if config.second_judge is None:
        raise AuditError("There is no second rater: `second_judge` is null")
    layout = config.layout
    pairs = {pair.key: pair for pair in read_pairs_artifact(layout.pairs)}
    chosen = [pairs[row["key"]] for row in read_artifact(layout.subsample, "subsample")["rows"]]
    write_labels(config, config.second_judge, chosen, layout.second_labels)
