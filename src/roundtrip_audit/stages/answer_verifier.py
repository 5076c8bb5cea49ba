"""Stage: train the verifier on the questions that are not held out."""

from roundtrip_audit.config import Config
from roundtrip_audit.gates import ANSWERS
from roundtrip_audit.grounding.questions import stored_questions
from roundtrip_audit.grounding.triplets import make_triplets
from roundtrip_audit.verifier.training import train_verifier


def run(config: Config) -> None:
    rows = stored_questions(config, held_out=False)
    triplets = make_triplets(rows, config.grounding.triplets, config.seed)
    train_verifier(triplets, config, ANSWERS, config.layout.grounding.verifier)
