"""The stages of the question-answering audit."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from roundtrip_audit.config.gates import ANSWERS, full_name
from roundtrip_audit.config.settings import Config
from roundtrip_audit.config.studies import MerlinArthurSettings
from roundtrip_audit.gates import open_gate
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.grounding.questions import requests_of, split_questions, stored_questions
from roundtrip_audit.grounding.triplets import make_triplets
from roundtrip_audit.notices import kept_notices
from roundtrip_audit.pipeline.downloads import download_model
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.readers.locate import files_fingerprint
from roundtrip_audit.readers.mishaps import refuse_spoilt
from roundtrip_audit.report.files import RISK_FIGURE_FILES
from roundtrip_audit.stages.gates import (
    answerer_fingerprint,
    check_llm,
    download_answerer,
    scoring_with,
    training_job,
)
from roundtrip_audit.store.artifacts import write_artifact, write_text
from roundtrip_audit.store.hashing import model_fingerprint


def questions(config: Config) -> Iterator[Job]:
    """Read or generate the questions, and hold some out."""
    study, path = config.grounding, config.layout.grounding.questions

    def settings() -> object:
        source = files_fingerprint([study.file]) if study.file else study.questions
        columns = [config.question_columns] if study.file and config.question_columns else []
        return [source, study.held_out, config.seed, *columns]

    def run() -> None:
        with kept_notices() as notices:
            split = split_questions(config, partial(refuse_spoilt, score_anyway=anyway))
            rows = [vars(row) | {"held_out": held_out} for row, held_out in split]
        write_artifact(path, "questions", rows, file=study.file, notices=notices)

    title, anyway = "Prepare the questions", config.score_spoilt_input
    yield Job(
        "questions", title, run, [path], settings=settings, versions=[1], quotes=anyway, cheap=True
    )


def answer_verifier(config: Config) -> Iterator[Job]:
    """Train the verifier on the questions that are not held out."""
    base, adapter = config.verifier.base, config.layout.grounding.verifier
    run, amount = partial(_train_verifier, config), config.grounding.triplets
    yield replace(
        training_job("answer_verifier", "Train the answer verifier", run, adapter, base),
        after=["questions"],
        settings=lambda: [model_fingerprint(base), config.verifier.preset, amount],
    )


def answers(config: Config) -> Iterator[Job]:
    """Answer each held-out question under the four scaffoldings, with two seeds."""
    study = config.grounding
    job = Job(
        "answers",
        "Answer the questions",
        partial(_answer, config),
        [config.layout.grounding.answers],
        after=["questions"],
        settings=lambda: [
            answerer_fingerprint(config),
            study.least_confidence,
            study.most_suspicion,
        ],
        versions=[3],
        downloads=[partial(download_answerer, config)],
        loads_model=study.answerer == "local",
    )
    if study.answerer == "llm":
        job = replace(job, check=partial(check_llm, config))
    yield scoring_with(job, config, study.gate, ANSWERS)


def answer_gates(config: Config) -> Iterator[Job]:
    """One job for each gate, which scores every held-out answer."""
    for name in config.grounding.detectors:
        job = Job(
            f"answer_gate-{name}",
            "Score an answer gate",
            partial(_score_answers, config, name),
            [config.layout.grounding.scores(name)],
            after=["questions"],
            versions=[2],
        )
        yield scoring_with(job, config, full_name(name, config.grounding.gates), ANSWERS)


def arthurs(config: Config) -> Iterator[Job]:
    """Tune the answering model, ordinarily and against Merlin and Morgana."""
    base = config.grounding.model

    def settings(training: MerlinArthurSettings) -> object:
        unused = None if any(training.weights[1:]) else {"hidden_share"}
        return [
            model_fingerprint(base),
            config.assumed_language,
            training.model_dump(exclude=unused),
        ]

    for name, training in config.grounding.arthurs.items():
        if training:
            run, adapter = (
                partial(_tune, config, name, training),
                config.layout.grounding.arthur(name),
            )
            job = training_job(f"arthur-{name}", "Train a model", run, adapter, base)
            yield replace(job, after=["questions"], settings=partial(settings, training))


def certificates(config: Config) -> Iterator[Job]:
    """One job for each model, which certifies it on the held-out questions."""
    study = config.grounding
    hidden = study.merlin_arthur and study.merlin_arthur.hidden_share
    deciding = config.assumed_language, hidden, config.analysis.resamples
    for name, training in study.arthurs.items():
        yield Job(
            f"certificate-{name}",
            "Certify a model",
            partial(_certify, config, name),
            [config.layout.grounding.certificate(name)],
            after=[f"arthur-{name}" if training else "questions"],
            settings=lambda: [model_fingerprint(study.model), *deciding],
            versions=[1],
            downloads=[partial(download_model, study.model)],
            loads_model=True,
            memory_mb=8000,
        )


def grounding(config: Config) -> Iterator[Job]:
    """Write the question-answering results, as JSON and Markdown."""
    layout, earlier = config.layout.grounding, (answers, answer_gates, certificates)
    yield Job(
        "grounding",
        "Write the grounding report",
        partial(_write_results, config),
        [layout.results, layout.markdown],
        optional_outputs=[layout.figures / name for name in RISK_FIGURE_FILES],
        after=[job.name for stage in earlier for job in stage(config)],
        settings=lambda: [config.grounding.model_dump(), config.analysis.resamples],
        cheap=True,
    )


def _train_verifier(config: Config) -> None:
    from roundtrip_audit.gates.verifier.training import train_verifier

    rows = stored_questions(config, held_out=False)
    triplets = make_triplets(rows, config.grounding.triplets, config.seed)
    train_verifier(triplets, config, ANSWERS, config.layout.grounding.verifier)


def _answer(config: Config) -> None:
    from roundtrip_audit.grounding.scaffoldings import answer_four_ways, mark
    from roundtrip_audit.models.answering import open_answerer

    settings = config.grounding
    requests = requests_of(stored_questions(config, held_out=True))
    answerer, gate = open_answerer(config), open_gate(settings.gate, config, ANSWERS)
    first, second = (answer_four_ways(requests, answerer, gate, settings, n) for n in (0, 1))
    rows = (
        {"scaffolding": name, "request": number} | mark(*marked, config.assumed_language)
        for name in first
        for number, marked in enumerate(zip(requests, first[name], second[name], strict=True))
    )
    write_artifact(config.layout.grounding.answers, "answers", rows, answerer=answerer.identity)


def _score_answers(config: Config, name: str) -> None:
    from roundtrip_audit.gates.scores import write_scores

    cases = dict(enumerate(map(Case.of_answer, stored_questions(config, held_out=True))))
    gate = full_name(name, config.grounding.gates)
    write_scores(gate, config, ANSWERS, cases, config.layout.grounding.scores(name))


def _tune(config: Config, name: str, settings: MerlinArthurSettings) -> None:
    from roundtrip_audit.grounding.merlin_arthur import train_arthur

    requests = requests_of(stored_questions(config, held_out=False))
    train_arthur(requests, config, settings, config.layout.grounding.arthur(name))


def _certify(config: Config, name: str) -> None:
    from roundtrip_audit.grounding.certificate import certify

    layout = config.layout.grounding
    adapter = layout.arthur(name) if config.grounding.arthurs[name] else None
    requests = requests_of(stored_questions(config, held_out=True))
    figures, rows = certify(requests, config, adapter)
    write_artifact(layout.certificate(name), "certificate", rows, figures=figures)


def _write_results(config: Config) -> None:
    from roundtrip_audit.grounding.results import write_results
    from roundtrip_audit.report.figures import write_risk_figure
    from roundtrip_audit.report.markdown import render

    layout, results = config.layout.grounding, write_results(config)
    figure = write_risk_figure(results["detectors"], layout.figures)
    write_text(layout.markdown, render("grounding.md", **results, figure=figure))
