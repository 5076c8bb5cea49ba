"""The stages. Each is a function of the settings that reads files and writes files.

Every start of Snakemake imports this table, so a stage's module is imported only when it runs.
"""

from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from roundtrip_audit.config.gates import TRACKS, scored_separately
from roundtrip_audit.config.settings import Config
from roundtrip_audit.models.tuning.adapters import ADAPTER_FILES
from roundtrip_audit.report import files as report_files


class Job(NamedTuple):
    """One run of a stage, or of one of its parts, such as one gate."""

    stage: str
    function: str  # as MODULE.NAME in this package
    outputs: Sequence[Path]
    part: str = ""
    optional_outputs: Sequence[Path] = ()  # written only when there is something to put in them
    for_report: bool = True  # whether the default target needs this job

    @property
    def name(self) -> str:
        return f"{self.stage}-{self.part}" if self.part else self.stage

    @property
    def files(self) -> list[Path]:
        return [*self.outputs, *self.optional_outputs]

    def run(self, config: Config, **options: int) -> None:
        module, _, name = self.function.partition(".")
        function = getattr(import_module(f"{__name__}.{module}"), name)
        function(config, *filter(None, [self.part]), **options)


def all_jobs(config: Config) -> list[Job]:
    """Every job that these settings allow, each after those whose files it reads."""
    further = (job._replace(for_report=False) for job in _further_studies(config))
    return [*_making_pairs(config), *_auditing_pairs(config), *further]


def jobs_to_the_report(config: Config) -> list[Job]:
    """The jobs of the default target, in order."""
    return [job for job in all_jobs(config) if job.for_report]


def adapter_files(folder: Path) -> list[Path]:
    return [folder / name for name in ADAPTER_FILES]


def _making_pairs(config: Config) -> Iterator[Job]:
    out, systems = config.layout, config.each_system
    for slug, system in systems.items():
        if system.codec == "sonar" or not slug:
            files, used = [system.layout.weights], system.codec == "sonar" and not config.pairs
            yield Job("weights", "sources.get_weights", files, slug, for_report=used)
    yield Job("corpus", "sources.choose_sentences", [out.corpus], for_report=not config.pairs)
    if config.pairs:
        yield Job("roundtrip", "pairs.import_pairs", [out.pairs, out.meta])
        return
    for slug, system in systems.items():
        files = [system.layout.pairs, system.layout.meta, system.layout.vectors]
        yield Job("system" if slug else "roundtrip", "roundtrip.make_round_trips", files, slug)
    if config.systems:
        yield Job("roundtrip", "pairs.join_systems", [out.pairs, out.meta])


def _auditing_pairs(config: Config) -> Iterator[Job]:
    out, twice = config.layout, bool(config.second_judge)
    yield Job("judge", "judge.label_every_pair", [out.labels])
    yield Job("subsample", "agreement.sample_for_second_rater", [out.subsample], for_report=twice)
    yield Job("second_judge", "judge.ask_second_rater", [out.second_labels], for_report=twice)
    yield Job("calibration", "agreement.sample_for_people", [out.calibration_keys])
    yield Job("hand_labels", "agreement.gather_labels", [out.calibration_hand])
    trains = "verifier" in config.gates and not config.verifier.adapter
    yield Job("verifier", "gates.train_verifier", adapter_files(out.verifier), for_report=trains)
    for gate in scored_separately(config.gates):
        yield Job("gate", "gates.score_pairs", [out.scores(gate)], gate)
    yield Job("analysis", "report.analyse", [out.results, out.marks, *map(out.recommended, TRACKS)])
    pages = [out.markdown, out.html, out.paper, out.methods, out.references]
    figures = [out.figures / name for name in report_files.FIGURE_FILES]
    tables = [out.tables / name for name in report_files.TABLE_FILES]
    optional = [*figures, *tables, out.changes, out.changes_markdown]
    yield Job("report", "report.write_report", pages, optional_outputs=optional)


def _further_studies(config: Config) -> Iterator[Job]:
    out, qa = config.layout, config.layout.grounding
    yield Job("planted", "judge.judge_planted_errors", [out.planted, out.planted_markdown])
    yield Job("mitigations", "mitigations.compare", [out.mitigations, out.mitigations_markdown])
    results = [out.probes, out.probes_markdown]
    figures = [out.figures / f"probes.{suffix}" for suffix in report_files.FIGURE_FORMATS]
    yield Job("probes", "probes.run_probes", results, optional_outputs=figures)

    yield Job("questions", "grounding.prepare_questions", [qa.questions])
    yield Job("answer_verifier", "grounding.train_verifier", adapter_files(qa.verifier))
    yield Job("answers", "grounding.answer", [qa.answers])
    for gate in config.grounding.detectors:
        yield Job("answer_gate", "grounding.score_answers", [qa.scores(gate)], gate)
    for model, training in config.grounding.arthurs.items():
        if training:
            yield Job("arthur", "grounding.tune", adapter_files(qa.arthur(model)), model)
        yield Job("certificate", "grounding.certify", [qa.certificate(model)], model)
    results = [qa.results, qa.markdown]
    figures = [qa.figures / name for name in report_files.RISK_FIGURE_FILES]
    yield Job("grounding", "grounding.write_report", results, optional_outputs=figures)
