"""Stage: draw the sample for hand labelling, or keep the one already drawn."""

from roundtrip_audit.checking.sample import draw_sample
from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import read_artifact, read_pairs_artifact, write_artifact
from roundtrip_audit.taxonomy import FAITHFUL


def run(config: Config) -> None:
    layout = config.layout
    texts = {pair.key: pair.texts for pair in read_pairs_artifact(layout.pairs) if not pair.exact}
    labels = read_artifact(layout.labels, "labels")["rows"]
    flagged = {row["key"]: row["label"] != FAITHFUL for row in labels if row["key"] in texts}
    sample = draw_sample(flagged, config.hand_sample, config.seed, layout.sample_ledger)
    rows = [
        {"key": key, **texts[key]._asdict(), "stratum": stratum, "inclusion_probability": chance}
        for key, (stratum, chance) in sample.members().items()
        if key in texts
    ]
    strata = {name: [key for key in keys if key in texts] for name, keys in sample.strata.items()}
    write_artifact(layout.calibration_keys, "calibration-keys", rows, strata=strata)
