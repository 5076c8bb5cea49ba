"""The stages that score pairs with a gate, and train the verifier."""

import logging

from roundtrip_audit.codecs import for_draw, open_codec
from roundtrip_audit.config.gates import (
    ANSWERS,
    ROUND_TRIPS,
    VECTOR,
    entry_of,
    full_name,
    usable_gate,
    with_own_job,
)
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.transforms import TRUE_VECTOR
from roundtrip_audit.corpus.filters import broken_rule
from roundtrip_audit.corpus.sources import paragraphs
from roundtrip_audit.errors import AuditError
from roundtrip_audit.files.artifacts import read_artifact, read_pairs_artifact
from roundtrip_audit.files.hashing import folder_digest
from roundtrip_audit.files.own_code import fingerprint, is_own, shown_name
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.verifier import PURPOSE
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.models.tuning.adapters import read_adapter
from roundtrip_audit.pipeline.needs import Needs, files, model
from roundtrip_audit.pipeline.stages.corpus import sources_of
from roundtrip_audit.pipeline.stages.judge import llm_settings
from roundtrip_audit.pipeline.stages.roundtrip import codec_settings, need_one_codec
from roundtrip_audit.pipeline.subcategories import reading_needs
from roundtrip_audit.records import FAITHFUL, Pair

log = logging.getLogger(__name__)


class GateStage:
    """One gate's score for each pair."""

    version = 1

    def parts(self, config: Config) -> list[str]:
        return with_own_job(config.gates)

    def needs(self, config: Config, name: str) -> Needs:
        gate = full_name(name, config.gates)
        return scoring_needs(config, gate, ROUND_TRIPS, ["roundtrip"], None, self.version)

    def run(self, config: Config, name: str) -> None:
        from roundtrip_audit.gates.scores import write_scores

        pairs = read_pairs_artifact(config.layout.pairs)
        if entry_of(name).track == VECTOR:  # such a gate can't see that a pair is exact
            cases = dict(enumerate(_with_vectors(config, pairs)))
        else:
            cases = {row: Case.of(pair) for row, pair in enumerate(pairs) if not pair.exact}
        gate = full_name(name, config.gates)
        write_scores(gate, config, ROUND_TRIPS, cases, config.layout.scores(name))


class VerifierStage:
    """Train the verifier on sentences outside the study."""

    version = 1

    def needs(self, config: Config) -> Needs:
        if config.language != ENGLISH:
            raise AuditError("The verifier's examples are planted by rules that know only English")
        own = config.verifier
        examples = own.examples, files(own.labelled), sources_of(config), config.seed
        study = "roundtrip" if config.pairs else "corpus"
        settings = [model(own.base), own.preset, examples, *reading_needs(config, own.labelled)]
        return Needs([study], settings, [self.version])

    def run(self, config: Config) -> None:
        from roundtrip_audit.corpus.sampling import split_sentences
        from roundtrip_audit.files.pairs import read_pairs
        from roundtrip_audit.gates.verifier.examples import make_examples
        from roundtrip_audit.gates.verifier.training import train_verifier

        studied = _studied(config)
        sentences = {
            sentence
            for source in config.corpus.sources
            for paragraph in paragraphs(source)
            for sentence in split_sentences(paragraph, ENGLISH)
            if sentence not in studied and not broken_rule(sentence)
        }
        planted = make_examples(sorted(sentences), config.verifier.examples, config.seed)
        parents = load_rubric(config.judge.rubric).parents
        given = [
            pair
            for file in config.verifier.labelled
            for pair in read_pairs(file, parents, config.columns)
        ]
        usable = [pair for pair in given if pair.given_label and pair.original not in studied]
        if left_out := len(given) - len(usable):
            log.warning(
                "%d of your pairs are unlabelled or in the study, and are left out", left_out
            )
        labelled = [*planted, *((pair.texts, pair.given_label) for pair in usable)]
        examples = [(Case(*texts), label == FAITHFUL) for texts, label in labelled]
        train_verifier(examples, config, ROUND_TRIPS, config.layout.verifier)


def scoring_needs(
    config: Config, name: str, kind: str, after: list[str], settings: object, version: int
) -> Needs:
    """Those of any job that scores with a gate, given the job's own."""
    entry, adapter = usable_gate(name, kind), config.verifier.adapter
    values = config.detectors.model_dump(include=set(entry.settings))
    own: list[object] = [model(v) if key.endswith("_model") else v for key, v in values.items()]
    if is_own(name):
        own.append(fingerprint(name))
    elif trains_for(config, name):
        after = [*after, "answer_verifier" if kind == ANSWERS else "verifier"]
    elif name == "verifier" and adapter:
        record = read_adapter(adapter.expanduser(), PURPOSE)
        own += [folder_digest(adapter.expanduser()), model(record["base"])]
    elif entry.module == "reasoning":
        own.append(llm_settings(config.llm))
    elif name == "consistency" and kind == ANSWERS:
        own.append(answerer_settings(config))
    elif name == "consistency":
        need_one_codec(config, "The consistency gate decodes again, so it needs")
        own.append(codec_settings(for_draw(config, "nucleus", 1)))
    return Needs(after, [shown_name(name), own, settings], [version, entry.version])


def trains_for(config: Config, gate: str) -> bool:
    return gate == "verifier" and not config.verifier.adapter


def answerer_settings(config: Config) -> object:
    local = config.grounding.answerer == "local"
    return model(config.grounding.model) if local else llm_settings(config.llm)


def _with_vectors(config: Config, pairs: list[Pair]) -> list[Case]:
    import numpy as np

    from roundtrip_audit.codecs.transforms import transformed

    sentences = read_artifact(config.layout.corpus, "corpus")["rows"]
    texts, clean = [row["text"] for row in sentences], np.load(config.layout.vectors)
    sent = {"": clean} | {
        each.name: transformed(each, clean, texts, config.decoding.seed)
        for each in config.every_transform
    }
    sent |= {TRUE_VECTOR: open_codec(config).encode(texts)} if config.vectors else {}
    place = {row["id"]: at for at, row in enumerate(sentences)}
    return [Case.of(pair, sent[pair.transform or ""][place[pair.sentence]]) for pair in pairs]


def _studied(config: Config) -> set[str]:
    if config.pairs:
        return {pair.original for pair in read_pairs_artifact(config.layout.pairs)}
    rows = read_artifact(config.layout.corpus, "corpus")["rows"]
    return {text for row in rows for text in (row["text"], row["raw"]) if text}
