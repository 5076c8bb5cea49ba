"""The safe decoder against the bare decode, on the tests' small SONAR and on the demo's vectors.

Each half of a study's sentences is decoded under the threshold that the other half sets. Times are
CPU times with the models loaded. To save time, the judge is the embedded one on MiniLM.
Run it as `PYTHONPATH=tests python benchmarks/decoder.py [sonar] [demo]`.
"""

import sys
import time

import pandas as pd
from measuring import FOLDER, ROOT, report

from roundtrip_audit import Decoder, judge
from roundtrip_audit.codecs import decode_bare, open_codec
from roundtrip_audit.codecs.transforms import study_vectors
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.mitigation.held_out import halves_of
from roundtrip_audit.mitigation.safe import judged_pairs
from roundtrip_audit.models.cache import model_cache
from roundtrip_audit.pipeline.runner import run_stage
from support import small_sonar

HERE = FOLDER / "decoder"
JUDGE = {"backend": "nli", "model": "cross-encoder/nli-MiniLM2-L6-H768"}


def sonar_study():
    if not ((weights := HERE / "weights") / "corpus.txt").exists():
        weights.mkdir(parents=True, exist_ok=True)
        small_sonar.train(weights)
    # The first 300 sentences trained the checkpoint, and the next 1,000 shaped the decoder.
    (texts := HERE / "texts.txt").write_text("\n".join(small_sonar.sentences(1900)[1300:]))
    settings = {"out": HERE / "sonar", "judge": JUDGE, "texts": str(texts)}
    settings["sonar"] = {"weights": weights, "engine": "native"}
    settings["decoding"] = {"strategies": ["greedy"], "max_tokens": 30}
    return load_config(overrides=settings), "greedy"


def demo_study():
    settings = {"out": HERE / "demo", "judge": JUDGE}
    return load_config([ROOT / "workflow/configs/demo.yaml"], settings), "greedy+noise0.75"


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def measure(config, condition):
    for stage in [*["weights"] * (config.codec == "sonar"), "corpus", "roundtrip", "judge"]:
        run_stage(stage, config)
    rows = judged_pairs(config.layout).query("condition == @condition").reset_index()
    decoder, parts, bare_seconds, seconds = Decoder(config.out, condition), [], 0, 0
    with model_cache():
        codec = open_codec(config)
        vectors = study_vectors(config, codec, rows["transform"][0])
        halves = halves_of(config, codec, rows, vectors)
        decode_bare(codec, config, "greedy", vectors[:2])
        decoder.decode(vectors[:2])
        for places, decoder._threshold in halves:
            bare_seconds += timed(decode_bare, codec, config, "greedy", vectors[places])[1]
            part, spent = timed(decoder.decode, vectors[places])
            parts.append(part.set_axis(places))
            seconds += spent
    found = pd.concat(parts).sort_index().join(rows[["original", "fabricated"]])
    repaired = found[found.status == "repaired"]
    pairs = list(zip(repaired.original, repaired.text, strict=True))
    labels = judge(pairs, judge=JUDGE).label if pairs else []
    flagged = found.fabricated[found.status == "accepted"].sum()
    return {
        "sentences": len(rows),
        "thresholds": [threshold for _, threshold in halves],
        "bare": {"flagged": int(rows.fabricated.sum()), "exact": int(rows.exact.sum())},
        "safe": {
            "flagged": int(flagged) + sum(label != "faithful" for label in labels),
            "exact": int((found.text == found.original).sum()),
            **found.status.value_counts().to_dict(),
        },
        "seconds": {"bare": bare_seconds, "safe": seconds},
    }


if __name__ == "__main__":
    studies = {"sonar": sonar_study, "demo": demo_study}
    for name in sys.argv[1:] or studies:
        report(f"decoder-{name}", measure(*studies[name]()))
