"""The stages of the question-answering audit. Slow imports wait until there is work for them."""

from functools import partial
from pathlib import Path

from roundtrip_audit.config.gates import ANSWERS, full_name
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates import open_gate, scores
from roundtrip_audit.gates.protocol import Case
from roundtrip_audit.grounding.questions import requests_of, split_questions, stored_questions
from roundtrip_audit.grounding.triplets import make_triplets
from roundtrip_audit.models.tuning.adapters import WEIGHTS
from roundtrip_audit.notices import collected_notices
from roundtrip_audit.readers.mishaps import refuse_spoilt
from roundtrip_audit.stages import adapter_files
from roundtrip_audit.store.artifacts import write_artifact, write_text
from roundtrip_audit.store.hashing import file_sha256, model_fingerprint
from roundtrip_audit.store.kept import copy_out

VERSION = 2  # raised when an edit changes the adapters, the answers or the certificates


def prepare_questions(config: Config) -> None:
    """Read or generate the questions, and hold some out."""
    refuse = partial(refuse_spoilt, score_anyway=config.score_spoilt_input)
    with collected_notices() as notices:
        rows = [vars(row) | {"held_out": held} for row, held in split_questions(config, refuse)]
    path = config.layout.grounding.questions
    write_artifact(path, "questions", rows, file=config.grounding.file, notices=notices)


def train_verifier(config: Config) -> None:
    """Train the verifier on the questions that are not held out."""

    def work(folder: Path) -> None:
        from roundtrip_audit.gates.verifier.training import train_verifier

        rows = stored_questions(config, held_out=False)
        triplets = make_triplets(rows, config.grounding.triplets, config.seed)
        train_verifier(triplets, config, ANSWERS, folder)

    copy_out(partial(verifier_entry, config), work, adapter_files(config.layout.grounding.verifier))


def verifier_entry(config: Config) -> Path:
    base, preset = model_fingerprint(config.verifier.base), config.verifier.preset
    return _entry(config, "adapters", False, base, preset, config.grounding.triplets)


def answer(config: Config) -> None:
    """Answer each held-out question under the four scaffoldings, with two seeds."""
    study, path = config.grounding, config.layout.grounding.answers

    def work(folder: Path) -> None:
        from roundtrip_audit.grounding.scaffoldings import answer_four_ways, mark
        from roundtrip_audit.models.answering import open_answerer

        requests = requests_of(stored_questions(config, held_out=True))
        answerer, gate = open_answerer(config), open_gate(study.gate, config, ANSWERS)
        first, second = (answer_four_ways(requests, answerer, gate, study, n) for n in (0, 1))
        rows = (
            {"scaffolding": name, "request": number} | mark(*marked, config.assumed_language)
            for name in first
            for number, marked in enumerate(zip(requests, first[name], second[name], strict=True))
        )
        write_artifact(folder / path.name, "answers", rows, answerer=answerer.identity)

    copy_out(partial(answers_entry, config), work, [path])


def answers_entry(config: Config) -> Path | None:
    study = config.grounding
    gate = scores.gate_fingerprint(study.gate, config, ANSWERS)
    models = scores.answerer_fingerprint(config), gate
    limits = study.least_confidence, study.most_suspicion, config.language
    return _entry(config, "answers", True, models, limits) if all(models) else None


def score_answers(config: Config, gate: str) -> None:
    """Score every held-out answer with one gate."""
    name, path = full_name(gate, config.grounding.gates), config.layout.grounding.scores(gate)
    cases = answer_cases(config)
    stored = scores.stored_scores(name, config, ANSWERS, list(cases.values()))
    scores.write_scores(path, cases.keys(), stored)


def answer_cases(config: Config) -> dict[int, Case]:
    return dict(enumerate(map(Case.of_answer, stored_questions(config, held_out=True))))


def tune(config: Config, model: str) -> None:
    """Tune the answering model, ordinarily or against Merlin and Morgana."""

    def work(folder: Path) -> None:
        from roundtrip_audit.grounding.merlin_arthur import train_arthur

        requests = requests_of(stored_questions(config, held_out=False))
        training = config.grounding.arthurs[model]
        assert training
        train_arthur(requests, config, training, folder)

    outputs = adapter_files(config.layout.grounding.arthur(model))
    copy_out(partial(arthur_entry, config, model), work, outputs)


def arthur_entry(config: Config, model: str) -> Path:
    training = config.grounding.arthurs[model]
    assert training
    recipe = training.model_dump(exclude=None if any(training.weights[1:]) else {"hidden_share"})
    base = model_fingerprint(config.grounding.model)
    return _entry(config, "adapters", False, base, config.assumed_language, recipe)


def certify(config: Config, model: str) -> None:
    """Certify one model on the held-out questions."""
    layout = config.layout.grounding
    adapter = layout.arthur(model) if config.grounding.arthurs[model] else None
    path = layout.certificate(model)

    def work(folder: Path) -> None:
        from roundtrip_audit.grounding.merlin_arthur import certify

        requests = requests_of(stored_questions(config, held_out=True))
        figures, rows = certify(requests, config, adapter)
        write_artifact(folder / path.name, "certificate", rows, figures=figures)

    copy_out(partial(certificate_entry, config, model), work, [path])


def certificate_entry(config: Config, model: str) -> Path:
    study, folder = config.grounding, config.layout.grounding.arthur(model)
    weights = model_fingerprint(study.model), study.arthurs[model] and file_sha256(folder / WEIGHTS)
    hidden = study.merlin_arthur and study.merlin_arthur.hidden_share
    deciding = config.assumed_language, hidden, config.analysis.resamples
    return _entry(config, "answers", True, model, weights, deciding)


def write_report(config: Config) -> None:
    """Write the question-answering results, as JSON and Markdown."""
    from roundtrip_audit.grounding.results import write_results
    from roundtrip_audit.report.figures import write_risk_figure
    from roundtrip_audit.report.markdown import render

    layout, results = config.layout.grounding, write_results(config)
    figure = write_risk_figure(results["detectors"], layout.figures)
    write_text(layout.markdown, render("grounding.md", **results, figure=figure))


def _entry(config: Config, kind: str, held_out: bool, *deciding: object) -> Path:
    """The store entry for work on the held-out questions, or on the training questions."""
    questions = list(map(vars, stored_questions(config, held_out=held_out)))
    return config.layout.entry(kind, VERSION, config.seed, questions, deciding)
