"""Putting the outputs of an earlier release's costly jobs into the store."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np

from roundtrip_audit.config.gates import ROUND_TRIPS
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.sonar_files import FINETUNED_FILE
from roundtrip_audit.config.transforms import TRUE_VECTOR
from roundtrip_audit.errors import AuditError
from roundtrip_audit.gates.protocol import Score
from roundtrip_audit.gates.scores import ABOUT, STORED, scores_entry
from roundtrip_audit.judges.own import OwnJudge
from roundtrip_audit.judges.rubric import load_rubric
from roundtrip_audit.plugins.parts import file_of, is_own
from roundtrip_audit.readers.locate import locate
from roundtrip_audit.readers.mishaps import SPECIAL_TOKEN
from roundtrip_audit.records import Json, Sentence, Verdict
from roundtrip_audit.stages import Job, gates, grounding, inputs, roundtrip, sources
from roundtrip_audit.store.artifacts import read_artifact, read_pairs_artifact, write_artifact
from roundtrip_audit.store.hashing import file_sha256
from roundtrip_audit.store.kept import keep
from roundtrip_audit.store.verdicts import VerdictCache

# The stages whose outputs are stored unchanged, each with the function that locates its entry.
WHOLE: dict[str, Callable[..., Path | None]] = {
    "verifier": gates.verifier_entry,
    "answer_verifier": grounding.verifier_entry,
    "arthur": grounding.arthur_entry,
    "answers": grounding.answers_entry,
    "certificate": grounding.certificate_entry,
}
UNUSABLE = AuditError, KeyError, IndexError, ValueError, OSError  # raised by work we can't read
Record = TypeVar("Record", Score, Verdict)


def is_costly(job: Job) -> bool:
    return job.stage in WHOLE or job.function == "roundtrip.make_round_trips"


def store_work(
    config: Config, job: Job, stamp: Path | None, possible: Sequence[Config | None]
) -> bool:
    """Store what an earlier release's job made, and return whether the store now has it.

    The job ran under one of the `possible` settings, so they must all lead to the same entry.
    """
    with suppress(*UNUSABLE), TemporaryDirectory() as scratch:
        if job.function == "roundtrip.make_round_trips":
            return _round_trips(config.each_system[job.part], stamp, Path(scratch))
        if not (possible and stamp) or not _untouched(inputs.job_files(config, job), stamp):
            return False
        if job.stage in ("judge", "second_judge"):
            return _own_verdicts(config, job, possible)
        entry, *others = {each and _entry(each, job, stamp) for each in possible}
        if entry and not others:
            keep(entry, _files(config, job, Path(scratch)))
            return True
    return False


def _entry(config: Config, job: Job, stamp: Path) -> Path | None:
    gate, kind = inputs.gate_of(config, job)
    # Release 670af95 changed two gates, and c17fa28 began to check answers for refusals.
    if gate in ("words", "verifier") and stamp.suffix != ".stamp":
        return None
    if job.stage in ("answers", "answer_gate") and stamp.suffix not in (".stamp", ".done"):
        return None
    if job.stage in WHOLE:
        return WHOLE[job.stage](config, *filter(None, [job.part]))
    if job.stage == "corpus":
        return sources.corpus_entry(config.first_system)
    if job.stage not in ("gate", "answer_gate"):
        return None
    if kind == ROUND_TRIPS:
        cases = gates.pair_cases(read_pairs_artifact(config.layout.pairs), gate)
    else:
        cases = grounding.answer_cases(config)
    texts = (text for case in cases.values() for text in (case.source, case.output, case.question))
    if gate != "words" and not is_own(gate) and _hold_a_marker(texts):
        return None
    scored = [row["row"] for row in read_artifact(job.outputs[0], "scores")["rows"]]
    return scores_entry(gate, config, kind, list(cases.values())) if scored == list(cases) else None


def _hold_a_marker(texts: Iterable[str]) -> bool:
    """Whether a text has a token such as "</s>", which the releases' tokenizers misread."""
    return any(map(SPECIAL_TOKEN.search, texts))


def _files(config: Config, job: Job, folder: Path) -> Iterable[Path]:
    if job.stage in WHOLE:
        return job.outputs
    if job.stage == "corpus":
        return [_with_documents(config.first_system, folder)]
    stored = read_artifact(job.outputs[0], "scores")
    scores = (_as(Score, row) for row in stored["rows"])
    write_artifact(folder / STORED, "scores", scores, **{key: stored[key] for key in ABOUT})
    return [folder / STORED]


def _with_documents(config: Config, folder: Path) -> Path:
    """Write the old corpus with each sentence's document, found by drawing the corpus again."""
    corpus, path = read_artifact(config.layout.corpus, "corpus"), folder / config.layout.corpus.name
    sources.write_corpus(config, folder)
    documents = {row["text"]: row["document"] for row in read_artifact(path, "corpus")["rows"]}
    rows = (Sentence(**row | {"document": documents.get(row["text"])}) for row in corpus["rows"])
    write_artifact(path, "corpus", rows, account=corpus["account"], notices=corpus["notices"])
    return path


def _round_trips(config: Config, stamp: Path | None, folder: Path) -> bool:
    """Store a codec's old pairs in today's chunks, under the settings in its meta.json."""
    layout = config.layout
    meta, pairs = read_artifact(layout.meta, "meta"), read_pairs_artifact(layout.pairs)
    sentences = [Sentence(**row) for row in read_artifact(layout.corpus, "corpus")["rows"]]
    decoding = {key: value for key, value in meta["decoding"].items() if key != "noise"}
    config = config.model_copy(update={"decoding": type(config.decoding)(**decoding)})
    transforms = {None, *(each.name for each in config.every_transform)}
    if config.vectors:
        transforms.add(TRUE_VECTOR)
    conditions = len(pairs) // len(sentences)
    if (
        {pair.transform for pair in pairs} != transforms
        or [pair.original for pair in pairs] != [each.text for each in sentences] * conditions
        or not _is_the_codec(config, meta, stamp)
        or (
            config.codec in ("seq2seq", "translation") and _hold_a_marker(s.text for s in sentences)
        )
    ):
        return False
    vectors = np.load(layout.vectors)
    about = {"codec": meta["codec"], "packages": meta["packages"], "fits": []}
    about["notices"] = meta["notices"] if config.vectors else []
    for places in roundtrip.chunks_of(len(sentences)):
        if not (entry := roundtrip.chunk_entry(config, sentences, places)):
            return False
        rows = [pairs[n * len(sentences) + at] for n in range(conditions) for at in places]
        write_artifact(folder / roundtrip.PAIRS, "shard", rows, **about)
        np.save(folder / roundtrip.VECTORS, vectors[places])
        keep(entry, folder.iterdir())
    return True


def _is_the_codec(config: Config, meta: Json, stamp: Path | None) -> bool:
    codec, settings = meta["codec"], config.codec_settings.model_dump(mode="json")
    made_with = codec["settings"] | {"batch_size": settings.get("batch_size")}
    files = inputs.codec_files(config)
    if config.codec == "sonar":  # checked by hash, so that a copy's file times don't matter
        weights = inputs.weight_files(config)
        files = [file for file in files if file not in weights]
        hashes = set(codec["revisions"].values())
        if not {file_sha256(Path(file)) for file in weights} <= hashes:
            return False
        if not weights and (FINETUNED_FILE.sha256 in hashes) != bool(config.sonar.decoder):
            return False
    return (
        codec["name"] == ("own" if is_own(config.codec) else config.codec)
        and (not is_own(config.codec) or file_of(config.codec).name in codec["summary"])
        and all(made_with[key] == settings[key] for key in made_with.keys() & settings.keys())
        and meta["vectors"] == (config.vectors and config.vectors.file.name)
        and (config.codec != "sonar" or meta["language"] == config.assumed_language)
        and _untouched(files, stamp)
    )


def _own_verdicts(config: Config, job: Job, possible: Sequence[Config | None]) -> bool:
    """Put a plugin judge's old verdicts in the verdict cache, which has every other judge's."""
    rater = getattr(config, job.stage)
    if rater.kind != "own" or any(getattr(each, job.stage, None) != rater for each in possible):
        return False
    judge = OwnJudge(rater, load_rubric(rater.rubric), "cpu")
    judge.watch = config.watch
    if not judge.identity()["own"]:
        return False
    pairs = read_pairs_artifact(config.layout.pairs)
    texts = {pair.key: pair.texts for pair in pairs if not pair.exact}
    rows = read_artifact(job.outputs[0], "labels")["rows"]
    verdicts = {texts[r["key"]]: _as(Verdict, r) for r in rows if r["label"] and r["key"] in texts}
    with closing(VerdictCache(config.cache_path, judge.identity())) as cache:
        cache.save(verdicts)
    return True


def _untouched(named: inputs.Sources, stamp: Path | None) -> bool:
    """Whether a job's inputs are unchanged since it ran: by its stamp's hashes, or else by time."""
    files = {file.resolve() for source in named for file in locate(str(source))}
    if stamp is None:
        return not files
    used = json.loads(stamp.read_bytes())["stamp"]["used"] if stamp.suffix == ".stamp" else {}
    hashes = {Path(name).resolve(): sha256 for name, sha256 in used.items() if Path(name).is_file()}
    return all(file_sha256(file) == sha256 for file, sha256 in hashes.items()) and all(
        file.stat().st_mtime <= stamp.stat().st_mtime for file in files - hashes.keys()
    )


def _as(kind: type[Record], row: Json) -> Record:
    return kind(**{each.name: row[each.name] for each in fields(kind) if each.name in row})
