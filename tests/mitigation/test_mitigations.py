"""The scaffoldings around a decoder, and the gates that see only the vector."""

import json
from zipfile import ZipFile

import pandas as pd
import pytest

from roundtrip_audit import AuditError
from roundtrip_audit.config.loading import load_config
from roundtrip_audit.gates.protocol import Score
from roundtrip_audit.mitigation import scaffoldings
from roundtrip_audit.pipeline.runner import run_stage
from roundtrip_audit.readers.pairs import make_pair
from roundtrip_audit.records import Texts
from roundtrip_audit.stages.mitigations import draw_entry
from support.project import Project
from support.servers import verdict_on

SOURCE = "Then Ada sold 12 maps."
CANDIDATES = [
    make_pair(
        Texts(SOURCE, text),
        id=text,
        sentence="s",
        condition="c",
        strategy="c",
        mean_log_probability=-0.5,
    )
    for text in (
        "Then Eve sold 21 maps.",
        "Then Ada sold 21 maps.",
        "Ada sold twelve maps.",
        SOURCE,
    )
]


def test_grounding_stops_at_the_first_match_or_takes_the_nearest():
    found = scaffoldings.grounding(CANDIDATES)
    assert (found.pair, len(found.decoded), found.further_tokens) == (CANDIDATES[2], 3, 2)
    assert scaffoldings.grounding(CANDIDATES[:2]).pair == CANDIDATES[1]


def test_abstention_and_verification_withhold():
    assert scaffoldings.abstention(CANDIDATES, 0.60).pair == CANDIDATES[0]  # exp(-0.5) is 0.607
    assert scaffoldings.abstention(CANDIDATES, 0.61).pair is None
    scores = dict(zip(CANDIDATES, map(Score, (0.4, 0.3, 0.2, None)), strict=True))
    assert scaffoldings.verification(CANDIDATES, scores, 0.35).pair == CANDIDATES[2]
    assert scaffoldings.verification(CANDIDATES, scores, 0.1).pair is None


def test_the_mitigations_target_and_consistency(small_sonar, chat, tmp_path):
    project = Project(
        tmp_path,
        sonar={"weights": str(small_sonar), "engine": "native"},
        corpus={"sources": [str(small_sonar / "corpus.txt")], "bins": [[4, 20]], "per_bin": 60},
        decoding={"strategies": ["greedy"], "max_tokens": 30, "temperature": 1},
        judge=chat.settings(),
        gates=["consistency"],
        detectors={"nli_model": "cross-encoder/nli-MiniLM2-L6-H768", "samples": 3},
        mitigations={"candidates": 3, "most_suspicion": 0.001},
    )
    project.stages("weights", "corpus", "roundtrip", "judge", "mitigations")
    written, pairs = project.read("mitigations.json"), project.read("pairs.json")["rows"]
    table, rows = written["scaffoldings"], pd.DataFrame(written["rows"])
    wrong = sum(verdict_on(pair)["label"] != "faithful" for pair in pairs)
    assert (
        table["bare"]["fabricated"]["count"] == wrong > table["verification"]["fabricated"]["count"]
    )
    # Only the third candidate is a sample, so only that one differs under the second seed.
    entries = {
        name: ZipFile(draw_entry(load_config(), name, None)).read(f"{name}.json")
        for name in ("nucleus-0-0", "nucleus-1-0", "beam")
    }
    first, second, beam = (
        [row["reconstruction"] for row in json.loads(entry)["rows"]] for entry in entries.values()
    )
    assert table["safe decoder"]["hit"]["count"] > 60 - wrong
    returned = rows[rows.scaffolding == "grounding"].reset_index()
    only_sampled = [
        n
        for n, pair in enumerate(pairs)
        if returned.output[n] not in (pair["reconstruction"], beam[n])
    ]
    assert only_sampled and all(returned.output[n] == first[n] for n in only_sampled)
    assert all(returned.changed[n] == (first[n] != second[n]) for n in only_sampled)
    assert not any(returned.changed[n] for n, pair in enumerate(pairs) if pair["exact"])
    assert table["grounding"]["changed"]["count"] == returned.changed.sum() > 0
    assert table["bare"]["tokens"] == pytest.approx(pd.DataFrame(pairs).output_tokens.mean())
    assert table["grounding"]["hit"]["count"] > 60 - wrong
    change = table["grounding"]["from_bare"]["hit"]["difference"]["value"]
    assert change == pytest.approx((table["grounding"]["hit"]["count"] - 60 + wrong) / 60)
    assert (rows.hit.astype(int) + rows.fabricated + rows.withheld == 1).all()
    assert "| verification |" in (project.out / "mitigations.md").read_text()

    run_stage("gate", load_config())
    scores = pd.Series([row["score"] for row in project.read("gates/consistency.json")["rows"]])
    exact = pd.DataFrame(pairs).exact
    assert set(scores) <= {0, 1 / 3, 2 / 3} and scores[exact].mean() < scores[~exact].mean()

    with pytest.raises(AuditError, match="the judge's own model"):
        run_stage("mitigations", load_config(overrides={"mitigations": {"gate": "cot"}}))
