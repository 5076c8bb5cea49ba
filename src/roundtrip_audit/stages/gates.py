"""The stages that score pairs with a gate, and train the verifier."""

import logging
from functools import partial
from pathlib import Path

import numpy as np

from roundtrip_audit.codecs import open_codec
from roundtrip_audit.config.gates import ROUND_TRIPS, VECTOR, entry_of, full_name
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.transforms import TRUE_VECTOR
from roundtrip_audit.corpus.filters import broken_rule
from roundtrip_audit.corpus.sources import paragraphs
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.scores import stored_scores, write_scores
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.readers.pairs import read_pairs
from roundtrip_audit.records import FAITHFUL, Pair, Texts
from roundtrip_audit.stages import adapter_files
from roundtrip_audit.stages.sources import sources_fingerprint
from roundtrip_audit.store.artifacts import read_artifact, read_pairs_artifact
from roundtrip_audit.store.hashing import model_fingerprint
from roundtrip_audit.store.kept import copy_out

VERSION = 2  # of the verifier; raised when an edit changes its training

log = logging.getLogger(__name__)


def score_pairs(config: Config, gate: str) -> None:
    """Score the pairs with a gate that needs more than the round trip's own measurements."""
    name, layout = full_name(gate, config.gates), config.layout
    pairs = read_pairs_artifact(layout.pairs)
    with_vectors = partial(_with_vectors, config, pairs) if entry_of(name).track == VECTOR else None
    cases = pair_cases(pairs, name)
    stored = stored_scores(name, config, ROUND_TRIPS, list(cases.values()), with_vectors)
    write_scores(layout.scores(gate), cases.keys(), stored)


def pair_cases(pairs: list[Pair], gate: str) -> dict[int, Case]:
    """The cases for a gate to score, by row. Exact pairs go only to gates of the vector track."""
    blind = entry_of(gate).track == VECTOR
    return {row: Case.of(pair) for row, pair in enumerate(pairs) if blind or not pair.exact}


def train_verifier(config: Config) -> None:
    """Train the verifier on sentences outside the study."""
    outputs = adapter_files(config.layout.verifier)
    copy_out(partial(verifier_entry, config), partial(_train, config), outputs)


def verifier_entry(config: Config) -> Path:
    training, studied = config.verifier, _studied(config)
    examples = sources_fingerprint(config), sorted(studied), training.examples, config.seed
    base, given = model_fingerprint(training.base), _given_examples(config, studied)[0]
    return config.layout.entry("adapters", VERSION, base, training.preset, examples, given)


def _train(config: Config, folder: Path) -> None:
    from roundtrip_audit.corpus.splitting import split_sentences
    from roundtrip_audit.gates.verifier import training
    from roundtrip_audit.gates.verifier.examples import make_examples

    studied = _studied(config)
    sentences = {
        sentence
        for source in config.corpus.sources
        for paragraph in paragraphs(source, config.text_columns)
        for sentence in split_sentences(paragraph, ENGLISH)
        if sentence not in studied and not broken_rule(sentence)
    }
    planted = make_examples(sorted(sentences), config.verifier.examples, config.seed)
    given, left_out = _given_examples(config, studied)
    if left_out:
        log.warning("%d of your pairs are unlabelled or in the study, and are left out", left_out)
    examples = [(Case(*texts), label == FAITHFUL) for texts, label in (*planted, *given)]
    training.train_verifier(examples, config, ROUND_TRIPS, folder)


def _given_examples(config: Config, studied: set[str]) -> tuple[list[tuple[Texts, str]], int]:
    """The user's labelled pairs that the verifier may train on, and the number left out."""
    parents, files = load_rubric(config.judge.rubric).parents, config.verifier.labelled
    given = [pair for file in files for pair in read_pairs(file, parents, config.columns)]
    usable = [
        (p.texts, p.given_label) for p in given if p.given_label and p.original not in studied
    ]
    return usable, len(given) - len(usable)


def _with_vectors(config: Config, pairs: list[Pair]) -> list[Case]:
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
