"""The question-answering results, from the files of its stages."""

import pandas as pd

from roundtrip_audit.config.gates import entry_of
from roundtrip_audit.config.settings import Config
from roundtrip_audit.gates.scores import read_scored
from roundtrip_audit.grounding.questions import stored_questions
from roundtrip_audit.plugins.parts import shown_name
from roundtrip_audit.records import Json
from roundtrip_audit.stats.design import Design
from roundtrip_audit.stats.intervals import share
from roundtrip_audit.stats.outcomes import claim_rate, compare_scaffoldings
from roundtrip_audit.stats.ranking import summarise_gate
from roundtrip_audit.store.artifacts import read_artifact, write_artifact


def write_results(config: Config) -> Json:
    layout, settings = config.layout.grounding, config.grounding
    questions = pd.DataFrame(map(vars, stored_questions(config, held_out=True)))
    answers = read_artifact(layout.answers, "answers")
    results: Json = {
        "settings": settings.model_dump()
        | {"gate": shown_name(settings.gate), "seed": config.seed},
        "notices": read_artifact(layout.questions, "questions")["notices"],
        "answerer": answers["answerer"],
        "held_out": {
            "rows": len(questions),
            "labelled": int(questions.supported.notna().sum()),
            "unlabelled": int(questions.supported.isna().sum()),
            "contexts": questions.context.nunique(),
            "training_rows": len(stored_questions(config, held_out=False)),
        },
        "scaffoldings": _scaffoldings(pd.DataFrame(answers["rows"])),
        "detectors": {name: _detector(name, questions, config) for name in settings.detectors},
        "certificates": {
            name: read_artifact(layout.certificate(name), "certificate")["figures"]
            for name in settings.arthurs
        },
    }
    write_artifact(layout.results, "grounding-results", **results)
    return results


def _scaffoldings(rows: pd.DataFrame) -> Json:
    rows = rows.assign(document=rows.source)
    table = compare_scaffoldings(rows)
    for name, group in rows[rows.judged].groupby("scaffolding"):
        table[name] |= {
            "covered": share(group.covered, Design(group)),
            "by_claim_covered": claim_rate(group[group.covered]),
            "by_claim_uncovered": claim_rate(group[~group.covered]),
        }
    return table


def _detector(name: str, questions: pd.DataFrame, config: Config) -> Json:
    gate = read_scored(name, config.layout.grounding.scores(name), questions.index)
    labelled = questions[questions.supported.notna()]
    unsupported = ~labelled.supported.astype(bool)
    rows = pd.DataFrame({"original": labelled.context, "fabricated": unsupported})
    design = Design(rows.assign(document=labelled.context))
    scores, threshold = gate.scores[rows.index].dropna(), entry_of(name).threshold
    right = (scores > threshold) == rows.fabricated[scores.index] if threshold else None
    return {
        **summarise_gate(gate.scores, design, config.analysis.resamples, config.seed),
        "accuracy": None if right is None else share(right, design, "no labelled rows"),
        "cost": gate.cost,
        "identity": gate.identity,
    }
