"""The stages in which a judge labels pairs."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Literal

from roundtrip_audit.config.judges import (
    LLM_BACKENDS,
    LOCAL_MODEL,
    MULTILINGUAL_MODEL,
    ON_THIS_MACHINE,
    READS_THE_RUBRIC,
    JudgeSettings,
    need_llm,
)
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.loading import SECOND_NLI_MODELS
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges import VERSIONS, open_judge
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.languages import check_languages, language_of, translated
from roundtrip_audit.judges.protocol import Judge
from roundtrip_audit.judges.rubric import Rubric, load_rubric
from roundtrip_audit.models.cache import kept
from roundtrip_audit.pipeline.downloads import download_model
from roundtrip_audit.pipeline.job import Due, Job, scattered
from roundtrip_audit.pipeline.shards import share_of
from roundtrip_audit.pipeline.stamps import Stamp, read_stamps
from roundtrip_audit.plugins.parts import find_part, fingerprint, location, shown_name
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.readers.locate import files_fingerprint
from roundtrip_audit.records import FAITHFUL, LABELS, Json, Pair, Verdict
from roundtrip_audit.stages.agreement import record_new_judge
from roundtrip_audit.stages.pairs import read_given_pairs
from roundtrip_audit.store.artifacts import (
    read_artifact,
    read_pairs_artifact,
    write_artifact,
    write_text,
)
from roundtrip_audit.store.hashing import model_fingerprint
from roundtrip_audit.store.verdicts import VerdictCache, holds_any

VERSION = 1
PER_LABEL = 40
NONE_PLANTED = "no sentence allows it"

log = logging.getLogger(__name__)


def judge(config: Config) -> Iterator[Job]:
    """Freeze the predictions, then label every pair."""
    job = Job(
        "judge",
        "Judge the pairs",
        partial(_label_every_pair, config),
        [config.layout.labels],
        after=["roundtrip"],
        settings=partial(_judge_fingerprint, config, config.judge),
        versions=[VERSION, VERSIONS[config.judge.kind]],
        cheap=config.judge.backend == "given",
        steady=True,
    )
    job = judging_with(job, config, "judge")
    in_shards = scattered(job, config.shards, partial(_fill_cache, config), lambda shard: [])
    # An LLM needs no shards: `judge.concurrency` scales it, and must hold for the whole run.
    runs_here = config.judge.backend in ON_THIS_MACHINE
    yield in_shards if runs_here else replace(job, shards=in_shards.shards)


def second_judge(config: Config) -> Iterator[Job]:
    """Label the subsample again, with the second rater."""
    layout, rater = config.layout, config.second_judge or config.judge

    def settings() -> object:
        if config.second_judge is None:
            raise AuditError(
                "There is no second rater: `second_judge` is null, as it is by default "
                "for the nli judge outside English"
            )
        if _rater(config.judge, config.assumed_language) == _rater(rater, config.assumed_language):
            raise AuditError(
                "second_judge is the same rater as judge, so it could only agree. Give it "
                "another model or, on a backend that reads it, another rubric; or set it to null."
            )
        return _judge_fingerprint(config, rater)

    def run() -> None:
        pairs = {pair.key: pair for pair in read_pairs_artifact(layout.pairs)}
        chosen = [pairs[row["key"]] for row in read_artifact(layout.subsample, "subsample")["rows"]]
        chosen = [pair for pair in chosen if _is_a_second_opinion(config, rater, pair)]
        _write_labels(config, rater, chosen, layout.second_labels, warns=False)

    job = Job(
        "second_judge",
        "Ask the second rater",
        run,
        [layout.second_labels],
        after=["subsample"],
        settings=settings,
        versions=[VERSION, VERSIONS[rater.kind]],
        cheap=rater.backend == "given",
        takes_all_cores=True,  # so that two raters never call one server at once
        steady=True,
    )
    yield judging_with(job, config, "second_judge")


def planted(config: Config) -> Iterator[Job]:
    """Measure the judge's recall on errors that are planted in the run's own sentences."""

    def settings() -> object:
        if config.judge.backend == "given" or config.assumed_language != ENGLISH:
            raise AuditError(
                "Planting errors needs English sentences, and a judge other than `given`"
            )
        return [_judge_fingerprint(config, config.judge), config.seed]

    job = Job(
        "planted",
        "Judge planted errors",
        partial(_judge_planted_errors, config),
        [config.layout.planted, config.layout.planted_markdown],
        after=["roundtrip"],
        settings=settings,
        cheap=True,  # its verdicts are cached
        takes_all_cores=True,
        steady=True,
    )
    yield judging_with(job, config, "judge")


def judging_with(job: Job, config: Config, role: Literal["judge", "second_judge"]) -> Job:
    """The job with all that it takes to call one of the raters."""
    rater = getattr(config, role) or config.judge
    job = replace(job, check=partial(_check_rater, config, role, rater), watch=config.watch)
    job = replace(job, downloads=[partial(_download_rater, config, rater)])
    if rater.kind == "own":
        job = replace(job, parts=[rater.backend])
    loads_model = rater.kind in (*ON_THIS_MACHINE, "own")
    return replace(job, loads_model=True, memory_mb=8000) if loads_model else job


def language_fingerprint(config: Config, identified: bool) -> list[str | None]:
    """The setting, unless it means English. Texts may be `identified` where it names none."""
    language = config.language if identified else config.assumed_language
    return [] if language == ENGLISH else [language]


def llm_fingerprint(llm: JudgeSettings) -> Json:
    """The settings that change an LLM's reply, or what becomes of one that fails."""
    used = {"backend", "model", "reasoning_effort", "attempts", "max_failed_share"}
    if need_llm(llm).backend == "openai":
        used |= {"base_url", "temperature", "max_tokens", "max_tokens_field", "extra_body"}
    return llm.model_dump(include=used)


def _judge_fingerprint(config: Config, rater: JudgeSettings) -> list[object]:
    if rater.backend == "given":
        if not config.pairs:
            raise AuditError(
                "A judge with `backend: given` needs a `pairs` file with a label column"
            )
        return [rater.kind]
    common = [rater.kind, load_rubric(rater.rubric).digest]
    language = language_fingerprint(config, identified=bool(config.pairs))
    if rater.backend == "nli":
        fitted = rater.coefficients and files_fingerprint([str(rater.coefficients)])
        model = rater.model and model_fingerprint(rater.model)
        return [*common, model, rater.precision, fitted, *language]
    if rater.backend == "local":
        model = model_fingerprint(rater.model or LOCAL_MODEL)
        return [*common, model, rater.precision, rater.max_failed_share, *language]
    if rater.backend in LLM_BACKENDS:
        return [*common, llm_fingerprint(rater), rater.batch_size]
    return [*common, fingerprint(rater.backend), shown_name(rater.backend), rater.max_failed_share]


def _check_rater(config: Config, role: str, rater: JudgeSettings, due: Due) -> None:
    """Stop if it can't be reached, unless the cache may hold every verdict that the run needs."""
    if rater.kind == "own":
        find_part(rater.backend, "judge")
    if rater.kind in ("own", "given"):
        return
    opened = open_judge(rater, load_rubric(rater.rubric), "cpu", config.assumed_language)
    try:
        opened.probe()
    except AuditError as error:
        with closing(VerdictCache(config.cache_path, opened.identity())) as cache:
            if cache.is_empty():
                raise AuditError(f"{role}: {error}") from None
            studies = cache.studies()
        cause = str(error).rstrip(".")
        # The first release's cache names no study.
        known = due.get("roundtrip") in studies or (
            not studies and config.layout.prediction_ledger.exists()
        )
        if "roundtrip" in due and not config.pairs and not known:
            raise AuditError(
                f"{role}: {cause}. If you expect every verdict to be in the cache, run the "
                "`roundtrip` target first, and then this command again."
            ) from None
        log.warning("%s: %s. Going on, since its verdicts may all be cached.", role, cause)


def _download_rater(config: Config, rater: JudgeSettings) -> None:
    from roundtrip_audit.judges.embedded.blend import choose_blend
    from roundtrip_audit.judges.embedded.judge import models_of

    if rater.backend == "local":
        download_model(rater.model or LOCAL_MODEL)
    elif rater.backend == "nli":  # whose model depends on each pair's language
        pairs = read_given_pairs(config) if config.pairs else []
        for language in {language_of(pair, config.assumed_language) for pair in pairs} or {
            config.assumed_language
        }:
            for name in choose_blend(models_of(rater, language), rater.coefficients).models:
                download_model(name)


def _label(
    config: Config, rater: JudgeSettings, pairs: Sequence[Pair], warns: bool = False
) -> tuple[list[Verdict], Json]:
    return label_pairs(
        pairs,
        rater,
        config.cache_path,
        config.device,
        _open_once,
        config.watch,
        config.assumed_language,
        warns,
    )


def _open_once(settings: JudgeSettings, rubric: Rubric, device: str) -> Judge:
    return kept(rubric.digest, partial(open_judge, settings, rubric, device))


def _label_every_pair(config: Config) -> None:
    layout = config.layout
    _write_labels(
        config, config.judge, read_pairs_artifact(layout.pairs), layout.labels, warns=True
    )
    record_new_judge(config)
    study = read_stamps(layout).get("roundtrip", Stamp()).recipe
    if study and config.judge.backend != "given":
        with closing(VerdictCache(config.cache_path, {})) as cache:
            cache.note_study(study)


def _fill_cache(config: Config, shard: int) -> None:
    """Judge one share of the pairs, so that the job which joins the shards finds them cached."""
    pairs = read_pairs_artifact(config.layout.pairs)
    _freeze_predictions(config, pairs)
    if shard == 0:
        check_languages(pairs, config.assumed_language, translated(pairs, config.assumed_language))
    distinct = list({pair.key: pair for pair in pairs if not pair.exact}.values())
    if share := share_of(distinct, shard, config.shards):
        _label(config, config.judge, share)


def _judge_planted_errors(config: Config) -> None:
    from roundtrip_audit.checking.planting import plant
    from roundtrip_audit.readers.pairs import make_pair
    from roundtrip_audit.report.markdown import render
    from roundtrip_audit.stats.intervals import simple_share

    layout = config.layout
    own = read_pairs_artifact(layout.pairs)
    sentences = [
        pair.original for pair in own if language_of(pair, config.assumed_language) == ENGLISH
    ]
    planted = plant(sentences, PER_LABEL, config.seed)
    pairs = [
        make_pair(texts, id=texts.key, sentence=texts.key, condition=label, strategy=label)
        for texts, label in planted
    ]
    verdicts, judge = _label(config, config.judge, pairs)
    rows = [
        {"planted": label, **texts._asdict(), **vars(verdict)}
        for (texts, label), verdict in zip(planted, verdicts, strict=True)
    ]
    recall = {}
    for label in LABELS:
        given = [row["label"] for row in rows if row["planted"] == label]
        judged = [answer for answer in given if answer]
        recall[label] = {
            "flagged": simple_share([answer != FAITHFUL for answer in judged], NONE_PLANTED),
            "named": simple_share([answer == label for answer in judged], NONE_PLANTED),
            "failed": len(given) - len(judged),
        }
    write_artifact(layout.planted, "planted", rows, judge=judge, recall=recall)
    markdown = render("planted.md", judge=judge, recall=recall, rows=rows)
    write_text(layout.planted_markdown, markdown)


def _write_labels(
    config: Config, judge: JudgeSettings, pairs: Sequence[Pair], path: Path, warns: bool
) -> None:
    _freeze_predictions(config, pairs)
    verdicts, description = _label(config, judge, pairs, warns)
    rows = (
        {"id": pair.id, "condition": pair.condition, "key": pair.key, **vars(verdict)}
        for pair, verdict in zip(pairs, verdicts, strict=True)
    )
    Ledger(config.layout.prediction_ledger).record_labels()
    write_artifact(path, "labels", rows, judge=description)


def _freeze_predictions(config: Config, pairs: Sequence[Pair]) -> None:
    ledger = Ledger(config.layout.prediction_ledger)
    if config.hand_labels or any(pair.given_label for pair in pairs):
        ledger.record_labels(came_with_input=True)
    elif holds_any(config.cache_path, pairs) or _sampled_before(config, pairs):
        ledger.record_labels()
    ledger.record(load_predictions(config.predictions))


def _sampled_before(config: Config, pairs: Sequence[Pair]) -> bool:
    """The hand sample is drawn from verdicts, so it shows them even when the cache is gone."""
    with suppress(AuditError):
        strata = read_artifact(config.layout.calibration_keys, "calibration-keys")["strata"]
        return not {pair.key for pair in pairs}.isdisjoint(chain(*strata.values()))
    return False


def _is_a_second_opinion(config: Config, rater: JudgeSettings, pair: Pair) -> bool:
    """Whether a rater that suits the study's language also suits this pair's."""
    language = language_of(pair, config.language)
    if rater.backend != "nli" or language == config.assumed_language:
        return True
    unread = language != ENGLISH and rater.model in SECOND_NLI_MODELS
    return not unread and _rater(config.judge, language) != _rater(rater, language)


def _rater(settings: JudgeSettings, language: str) -> object:
    """What makes two raters the same one."""
    if settings.kind == "own":
        return location(settings.backend)
    rubric = load_rubric(settings.rubric).digest if settings.backend in READS_THE_RUBRIC else None
    if settings.backend == "nli" and language != ENGLISH:
        return settings.backend, settings.model or MULTILINGUAL_MODEL
    if settings.backend == "local":
        return settings.backend, settings.model or LOCAL_MODEL, rubric
    return settings.backend, settings.model, settings.base_url, settings.reasoning_effort, rubric
