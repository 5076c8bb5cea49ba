"""The stages in which a judge labels pairs."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from roundtrip_audit.config.hardware import visible_gpus
from roundtrip_audit.config.judges import JudgeSettings
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.loading import SECOND_NLI_MODELS
from roundtrip_audit.config.settings import Config
from roundtrip_audit.errors import AuditError
from roundtrip_audit.judges.labelling import label_pairs
from roundtrip_audit.judges.languages import language_of
from roundtrip_audit.models.hub import model_folder
from roundtrip_audit.notices import NOTE
from roundtrip_audit.predictions.declaration import load_predictions
from roundtrip_audit.predictions.ledger import Ledger
from roundtrip_audit.records import FAITHFUL, LABELS, Json, Pair, Verdict
from roundtrip_audit.stages.agreement import record_new_judge
from roundtrip_audit.stages.preflight import rater_identity
from roundtrip_audit.store.artifacts import (
    read_artifact,
    read_pairs_artifact,
    write_artifact,
    write_text,
)
from roundtrip_audit.store.verdicts import holds_any

PER_LABEL = 40
NONE_PLANTED = "no sentence allows it"
CHAT_MODEL_BYTES = 9 * 10**9  # the default's 6 GB in bf16, and its working memory

log = logging.getLogger(__name__)


def label_every_pair(config: Config, shard: int | None = None) -> None:
    """Freeze the predictions, then label every pair. A `shard` only caches its verdicts."""
    pairs = read_pairs_artifact(config.layout.pairs)
    if shard is None:
        _write_labels(config, config.judge, pairs, config.layout.labels, warns=True)
        record_new_judge(config)
        return
    _freeze_predictions(config, pairs)
    distinct = list({pair.key: pair for pair in pairs if not pair.exact}.values())
    if share := distinct[shard :: config.shard_count]:
        _label(config, config.judge, share)


def ask_second_rater(config: Config) -> None:
    """Label the subsample again, with the second rater."""
    layout, rater = config.layout, config.second_judge
    assert rater
    if rater.backend == "auto" and config.judge.kind == "nli" and _gpu_has_room(config, rater):
        rater = rater.as_local  # unlike an NLI model, the local judge reads the second rubric
    pairs = {pair.key: pair for pair in read_pairs_artifact(layout.pairs)}
    chosen = [pairs[row["key"]] for row in read_artifact(layout.subsample, "subsample")["rows"]]
    chosen = [pair for pair in chosen if _is_a_second_opinion(config, rater, pair)]
    _write_labels(config, rater, chosen, layout.second_labels, warns=False)


def _gpu_has_room(config: Config, rater: JudgeSettings) -> bool:
    """Whether a GPU in use has room for the chat model, and that model is available."""
    if config.device == "cpu" or not visible_gpus():
        return False
    from roundtrip_audit.models.devices import free_memory, has_bf16
    from roundtrip_audit.models.loading import pick_device

    device = pick_device(config.device)
    if device.type == "cuda" and has_bf16(device) and free_memory(device) >= CHAT_MODEL_BYTES:
        log.info("The second rater is %s, of 6 GB by default.", rater.rubric_reader, extra=NOTE)
        with suppress(AuditError):
            return bool(model_folder(rater.rubric_reader))
    return False


def judge_planted_errors(config: Config) -> None:
    """Measure the judge's recall on errors that are planted in the run's own sentences."""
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


def _label(
    config: Config, rater: JudgeSettings, pairs: Sequence[Pair], warns: bool = False
) -> tuple[list[Verdict], Json]:
    place, language = (config.cache_path, config.device), config.assumed_language
    return label_pairs(pairs, rater, *place, watch=config.watch, language=language, warns=warns)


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
    """Whether a hand sample holds any of these pairs, which shows that they were judged before."""
    with suppress(AuditError):
        strata = read_artifact(config.layout.calibration_keys, "calibration-keys")["strata"]
        return not {pair.key for pair in pairs}.isdisjoint(chain(*strata.values()))
    return False


def _is_a_second_opinion(config: Config, rater: JudgeSettings, pair: Pair) -> bool:
    """Whether the second rater can read this pair's language, and differs there from the judge."""
    language = language_of(pair, config.language)
    if rater.kind != "nli" or language == config.assumed_language:
        return True
    unread = language != ENGLISH and rater.model in SECOND_NLI_MODELS
    return not unread and rater_identity(config.judge, language) != rater_identity(rater, language)
