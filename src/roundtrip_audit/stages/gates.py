"""The stages that score pairs with a gate, and train the verifier."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from roundtrip_audit.codecs import codec_fingerprint, for_draw, open_codec
from roundtrip_audit.config.gates import (
    ANSWERS,
    ROUND_TRIPS,
    VECTOR,
    entry_of,
    full_name,
    scored_separately,
    usable_gate,
)
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.transforms import TRUE_VECTOR
from roundtrip_audit.corpus.filters import broken_rule
from roundtrip_audit.corpus.sources import paragraphs
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.gates.verifier import PURPOSE
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.models.tuning.adapters import ADAPTER_FILES, read_adapter
from roundtrip_audit.pipeline.downloads import download_codec, download_model
from roundtrip_audit.pipeline.job import Due, Job
from roundtrip_audit.pipeline.subcategories import reading_settings
from roundtrip_audit.plugins.parts import find_part, fingerprint, is_own, shown_name
from roundtrip_audit.readers.locate import files_fingerprint
from roundtrip_audit.records import FAITHFUL, Pair
from roundtrip_audit.stages.judge import language_fingerprint, llm_fingerprint
from roundtrip_audit.stages.roundtrip import codec_parts, need_one_codec
from roundtrip_audit.stages.sources import sources_fingerprint
from roundtrip_audit.store.artifacts import read_artifact, read_pairs_artifact
from roundtrip_audit.store.hashing import folder_digest, model_fingerprint

GATES_WITHOUT_A_MODEL = ("measured", "words", "reasoning")  # by module

log = logging.getLogger(__name__)


def gates(config: Config) -> Iterator[Job]:
    """One job for each gate whose scores the round trip has not measured."""
    for name in scored_separately(config.gates):
        run, scores = partial(_score_pairs, config, name), config.layout.scores(name)
        job = Job(f"gate-{name}", "Score a gate", run, [scores], after=["roundtrip"], versions=[1])
        if entry_of(name).track == VECTOR:
            job = replace(job, requires=["corpus", "roundtrip"], parts=codec_parts(config))
        yield scoring_with(job, config, full_name(name, config.gates), ROUND_TRIPS)


def verifier(config: Config) -> Iterator[Job]:
    """Train the verifier on sentences outside the study."""
    training, study = config.verifier, "roundtrip" if config.pairs else "corpus"

    def settings() -> object:
        if config.assumed_language != ENGLISH:
            raise AuditError("The verifier's examples are planted by rules that know only English")
        labelled = files_fingerprint(training.labelled)
        examples = training.examples, labelled, sources_fingerprint(config), config.seed
        reading = reading_settings(config, training.labelled)
        return [model_fingerprint(training.base), training.preset, examples, *reading]

    run = partial(_train_verifier, config)
    job = training_job("verifier", "Train the verifier", run, config.layout.verifier, training.base)
    yield replace(job, after=[study], requires=[study], settings=settings)


def training_job(name: str, title: str, run: partial[None], adapter: Path, base: str) -> Job:
    """A job that tunes the `base` model, and saves the result in the `adapter` folder."""
    return Job(
        name,
        title,
        run,
        [adapter / file for file in ADAPTER_FILES],
        versions=[1],
        check=partial(_check_model, base),
        downloads=[partial(download_model, base)],
        loads_model=True,
        memory_mb=8000,
    )


def scoring_with(job: Job, config: Config, gate: str, kind: str) -> Job:
    """The job with all that it takes to score this kind of output with a gate."""
    entry, trainer = entry_of(gate), "answer_verifier" if kind == ANSWERS else "verifier"
    trains = gate == "verifier" and not config.verifier.adapter

    def check(due: Due) -> None:
        job.check(due)
        _check_gate(config, gate, due)

    return replace(
        job,
        after=[*job.after, trainer] if trains else job.after,
        settings=lambda: [shown_name(gate), _gate_fingerprint(config, gate, kind), job.settings()],
        parts=[*job.parts, gate] if is_own(gate) else job.parts,
        watch=config.watch,
        versions=[*job.versions, entry.version],
        check=check,
        downloads=[*job.downloads, partial(_download_gate, config, gate, kind)],
        loads_model=job.loads_model or entry.module not in GATES_WITHOUT_A_MODEL,
        takes_all_cores=True,
        memory_mb=8000,
    )


def answerer_fingerprint(config: Config) -> object:
    local = config.grounding.answerer == "local"
    return model_fingerprint(config.grounding.model) if local else llm_fingerprint(config.llm)


def download_answerer(config: Config) -> None:
    if config.grounding.answerer == "local":
        download_model(config.grounding.model)


def check_llm(config: Config, due: Due) -> None:
    """Stop if the `llm` can't be reached, unless there is a cache that may hold its replies."""
    from roundtrip_audit.llm import open_transport

    try:
        open_transport(config.llm).probe()
    except AuditError as error:
        if not config.cache_path.exists():
            raise AuditError(f"llm: {error}") from None
        cause = str(error).rstrip(".")
        log.warning("llm: %s. Going on, since its replies may all be cached.", cause)


def _gate_fingerprint(config: Config, gate: str, kind: str) -> list[object]:
    entry, adapter = usable_gate(gate, kind), config.verifier.adapter
    values = config.detectors.model_dump(include=set(entry.settings)).items()
    deciding = [model_fingerprint(v) if key.endswith("_model") else v for key, v in values]
    if entry.module not in ("measured", "reasoning", "own"):
        deciding += language_fingerprint(config, bool(config.pairs) and kind == ROUND_TRIPS)
    if is_own(gate):
        deciding.append(fingerprint(gate))
    elif gate == "verifier" and adapter:
        record = read_adapter(adapter.expanduser(), PURPOSE)
        deciding += [folder_digest(adapter.expanduser()), model_fingerprint(record["base"])]
    elif entry.module == "reasoning":
        deciding.append(llm_fingerprint(config.llm))
    elif gate == "consistency" and kind == ANSWERS:
        deciding.append(answerer_fingerprint(config))
    elif gate == "consistency":
        need_one_codec(config, "The consistency gate decodes again, so it needs")
        deciding.append(codec_fingerprint(for_draw(config, "nucleus", 1)))
    return deciding


def _check_gate(config: Config, gate: str, due: Due) -> None:
    entry, detectors = entry_of(gate), config.detectors
    if is_own(gate):
        find_part(gate, "gate")
    for key in entry.settings:
        if key.endswith("_model"):
            _check_model(getattr(detectors, key), due)
    if entry.module == "reasoning":
        check_llm(config, due)
    if detectors.precision == "fp16" and gate in ("hhem", "verifier"):
        from transformers import AutoConfig, T5Config

        from roundtrip_audit.models.loading import dtype_for, pretrained

        if gate == "hhem":
            dtype_for(detectors.hhem_model, T5Config(), "fp16")
        elif not config.verifier.adapter:
            base = config.verifier.base
            dtype_for(base, pretrained(AutoConfig.from_pretrained, base), "fp16")


def _download_gate(config: Config, gate: str, kind: str) -> None:
    for key in entry_of(gate).settings:
        if key.endswith("_model"):
            download_model(getattr(config.detectors, key))
    if gate == "hhem":
        from roundtrip_audit.gates.hhem import FOUNDATION

        settings = (download_model(config.detectors.hhem_model) / "config.json").read_bytes()
        download_model(json.loads(settings).get("foundation", FOUNDATION), weights=False)
    elif gate == "verifier" and (adapter := config.verifier.adapter):
        download_model(read_adapter(adapter.expanduser(), PURPOSE)["base"])
    elif gate == "verifier":
        download_model(config.verifier.base)
    elif gate == "consistency":
        (download_answerer if kind == ANSWERS else download_codec)(config)


def _check_model(name: str, due: Due) -> None:
    from roundtrip_audit.models.hub import revision

    revision(name)


def _score_pairs(config: Config, name: str) -> None:
    from roundtrip_audit.gates.scores import write_scores

    pairs = read_pairs_artifact(config.layout.pairs)
    if entry_of(name).track == VECTOR:  # such a gate can't see that a pair is exact
        cases = dict(enumerate(_with_vectors(config, pairs)))
    else:
        cases = {row: Case.of(pair) for row, pair in enumerate(pairs) if not pair.exact}
    gate = full_name(name, config.gates)
    write_scores(gate, config, ROUND_TRIPS, cases, config.layout.scores(name))


def _train_verifier(config: Config) -> None:
    from roundtrip_audit.corpus.splitting import split_sentences
    from roundtrip_audit.gates.verifier.examples import make_examples
    from roundtrip_audit.gates.verifier.training import train_verifier
    from roundtrip_audit.readers.pairs import read_pairs

    studied = _studied(config)
    sentences = {
        sentence
        for source in config.corpus.sources
        for paragraph in paragraphs(source, config.text_columns)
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
        log.warning("%d of your pairs are unlabelled or in the study, and are left out", left_out)
    labelled = [*planted, *((pair.texts, pair.given_label) for pair in usable)]
    examples = [(Case(*texts), label == FAITHFUL) for texts, label in labelled]
    train_verifier(examples, config, ROUND_TRIPS, config.layout.verifier)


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
