"""Stage: answer each held-out question under the four scaffoldings, with two seeds."""

from roundtrip_audit.config import Config
from roundtrip_audit.files.artifacts import write_artifact
from roundtrip_audit.gates import ANSWERS, open_gate
from roundtrip_audit.grounding.answering import open_answerer
from roundtrip_audit.grounding.questions import requests_of, stored_questions
from roundtrip_audit.grounding.scaffoldings import answer_four_ways, mark


def run(config: Config) -> None:
    settings = config.grounding
    requests = requests_of(stored_questions(config, held_out=True))
    answerer, gate = open_answerer(config), open_gate(settings.gate, config, ANSWERS)
    first, second = (answer_four_ways(requests, answerer, gate, settings, draw) for draw in (0, 1))
    rows = (
        {"scaffolding": name, "request": number} | mark(*marked)
        for name in first
        for number, marked in enumerate(zip(requests, first[name], second[name], strict=True))
    )
    write_artifact(config.layout.grounding.answers, "answers", rows, answerer=answerer.identity)
