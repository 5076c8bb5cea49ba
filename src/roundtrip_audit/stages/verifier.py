"""Stage: train the verifier on sentences outside the study."""

import logging

from roundtrip_audit.config import Config
from roundtrip_audit.corpus.filters import broken_rule
from roundtrip_audit.corpus.sampling import split_sentences
from roundtrip_audit.corpus.sources import paragraphs
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import read_artifact, read_pairs_artifact
from roundtrip_audit.gates import ROUND_TRIPS
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.languages import ENGLISH
from roundtrip_audit.pairs import read_pairs
from roundtrip_audit.taxonomy import FAITHFUL
from roundtrip_audit.verifier.examples import make_examples
from roundtrip_audit.verifier.training import train_verifier

log = logging.getLogger(__name__)


def run(config: Config) -> None:
    if config.language != ENGLISH:
        raise AuditError("The verifier's examples are planted by rules that know only English")
    studied = _studied(config)
    sentences = {
        sentence
        for source in config.corpus.sources
        for paragraph in paragraphs(source)
        for sentence in split_sentences(paragraph, ENGLISH)
        if sentence not in studied and not broken_rule(sentence)
    }
    planted = make_examples(sorted(sentences), config.verifier.examples, config.seed)
    given = [pair for source in config.verifier.labelled for pair in read_pairs(source)]
    usable = [pair for pair in given if pair.given_label and pair.original not in studied]
    if left_out := len(given) - len(usable):
        log.warning("%d of your pairs are unlabelled or in the study, and are left out", left_out)
    labelled = [*planted, *((pair.texts, pair.given_label) for pair in usable)]
    examples = [(Case(*texts), label == FAITHFUL) for texts, label in labelled]
    train_verifier(examples, config, ROUND_TRIPS, config.layout.verifier)


def _studied(config: Config) -> set[str]:
    if config.pairs:
        return {pair.original for pair in read_pairs_artifact(config.layout.pairs)}
    rows = read_artifact(config.layout.corpus, "corpus")["rows"]
    return {text for row in rows for text in (row["text"], row["raw"]) if text}
