"""The stages. Each is a function of the settings that reads files and writes files.

Every start of Snakemake imports this table, so a stage's module is imported only when it runs.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from roundtrip_audit.config.gates import TRACKS, scored_separately
from roundtrip_audit.config.paths import Layout
from roundtrip_audit.config.settings import Config
from roundtrip_audit.models.tuning.adapters import ADAPTER_FILES
from roundtrip_audit.report.files import (
    FIGURE_FILES,
    FIGURE_FORMATS,
    RISK_FIGURE_FILES,
    TABLE_FILES,
)


class Job(NamedTuple):
    """One run of a stage, or of one of its parts, such as one gate."""

    stage: str
    part: str
    function: str  # as MODULE.NAME in this package
    outputs: Sequence[Path]
    optional_outputs: Sequence[Path] = ()  # written only when there is something to put in them

    @property
    def name(self) -> str:
        return f"{self.stage}-{self.part}" if self.part else self.stage

    @property
    def files(self) -> list[Path]:
        return [*self.outputs, *self.optional_outputs]

    def run(self, config: Config, **options: int) -> None:
        module, _, name = self.function.partition(".")
        function: Callable[..., None] = getattr(import_module(f"{__name__}.{module}"), name)
        function(config, *filter(None, [self.part]), **options)


def all_jobs(config: Config) -> list[Job]:
    """Every job that these settings allow, each after those whose files it reads."""
    out, answers, jobs = config.layout, config.layout.grounding, []

    def add(
        stage: str, function: str, *outputs: Path, part: str = "", optional: Sequence[Path] = ()
    ) -> None:
        jobs.append(Job(stage, part, function, outputs, optional))

    for slug, system in config.each_system.items():
        if system.codec == "sonar" or not slug:
            add("weights", "sources.get_weights", system.layout.weights, part=slug)
    add("corpus", "sources.choose_sentences", out.corpus)
    for slug, system in config.each_system.items() if not config.pairs else ():
        files = system.layout.pairs, system.layout.meta, system.layout.vectors
        add("system" if slug else "roundtrip", "roundtrip.make_round_trips", *files, part=slug)
    if config.pairs or config.systems:
        add(
            "roundtrip",
            f"pairs.{'import_pairs' if config.pairs else 'join_systems'}",
            out.pairs,
            out.meta,
        )
    add("judge", "judge.label_every_pair", out.labels)
    add("subsample", "agreement.sample_for_second_rater", out.subsample)
    add("second_judge", "judge.ask_second_rater", out.second_labels)
    add("calibration", "agreement.sample_for_people", out.calibration_keys)
    add("hand_labels", "agreement.gather_labels", out.calibration_hand)
    add("verifier", "gates.train_verifier", *adapter_files(out.verifier))
    for gate in scored_separately(config.gates):
        add("gate", "gates.score_pairs", out.scores(gate), part=gate)
    add("analysis", "report.analyse", out.results, out.marks, *map(out.recommended, TRACKS))
    pages = out.markdown, out.html, out.paper, out.methods, out.references
    add("report", "report.write_report", *pages, optional=_further_report_files(out))
    add("planted", "judge.judge_planted_errors", out.planted, out.planted_markdown)
    add("mitigations", "mitigations.compare", out.mitigations, out.mitigations_markdown)
    curves = [out.figures / f"probes.{suffix}" for suffix in FIGURE_FORMATS]
    add("probes", "probes.run_probes", out.probes, out.probes_markdown, optional=curves)

    add("questions", "grounding.prepare_questions", answers.questions)
    add("answer_verifier", "grounding.train_verifier", *adapter_files(answers.verifier))
    add("answers", "grounding.answer", answers.answers)
    for gate in config.grounding.detectors:
        add("answer_gate", "grounding.score_answers", answers.scores(gate), part=gate)
    for model, training in config.grounding.arthurs.items():
        if training:
            add("arthur", "grounding.tune", *adapter_files(answers.arthur(model)), part=model)
        add("certificate", "grounding.certify", answers.certificate(model), part=model)
    figures = [answers.figures / name for name in RISK_FIGURE_FILES]
    add("grounding", "grounding.write_report", answers.results, answers.markdown, optional=figures)
    return jobs


def jobs_to_the_report(config: Config) -> list[Job]:
    """The jobs of the default target, in order."""
    wanted = {
        "system",
        "roundtrip",
        "judge",
        "calibration",
        "hand_labels",
        "gate",
        "analysis",
        "report",
    }
    if not config.pairs:
        wanted |= {"corpus", "weights"} if config.systems or config.codec == "sonar" else {"corpus"}
    if config.second_judge:
        wanted |= {"subsample", "second_judge"}
    if "verifier" in config.gates and not config.verifier.adapter:
        wanted.add("verifier")
    return [job for job in all_jobs(config) if job.stage in wanted]


def adapter_files(folder: Path) -> list[Path]:
    return [folder / name for name in ADAPTER_FILES]


def _further_report_files(out: Layout) -> list[Path]:
    figures = (out.figures / name for name in FIGURE_FILES)
    return [
        *figures,
        *(out.tables / name for name in TABLE_FILES),
        out.changes,
        out.changes_markdown,
    ]
