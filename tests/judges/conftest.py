import pytest

from roundtrip_audit.config.loading import load_config
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.llm import pacer
from roundtrip_audit.readers.pairs import make_pair
from support.farms import TEXTS


@pytest.fixture
def judge(chat, monkeypatch):
    """A function that has the scripted server judge pairs, and returns their labels."""
    monkeypatch.setattr(pacer, "FIRST_PAUSE_SECONDS", 0.001)

    def run(texts=TEXTS, **settings):
        config = load_config(overrides={"judge": chat.settings(**{"concurrency": 1, **settings})})
        pairs = [make_pair(t, id="", sentence="", condition="secret", strategy="") for t in texts]
        run.verdicts, run.description = label_pairs(pairs, config.judge, config.cache_path, "cpu")
        return [verdict.label for verdict in run.verdicts]

    return run
