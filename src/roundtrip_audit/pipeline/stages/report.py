"""The stages from labels to results.json, and from that to what people read."""

from roundtrip_audit.config.gates import BLEND, with_own_job
from roundtrip_audit.config.settings import Config
from roundtrip_audit.files.artifacts import read_artifact, write_text
from roundtrip_audit.pipeline.needs import Needs
from roundtrip_audit.predictions.declaration import load_predictions


class AnalysisStage:
    """Compute every number that the report shows."""

    def needs(self, config: Config) -> Needs:
        after = ["judge", "calibration", "hand_labels"]
        after += [f"gate-{gate}" for gate in with_own_job(config.gates)]
        after += ["second_judge"] if config.second_judge else []
        predictions = [prediction.digest for prediction in load_predictions(config.predictions)]
        own = config.analysis.model_dump(), config.corpus.bins, config.seed, BLEND in config.gates
        return Needs(after, [own, predictions], cheap=True)

    def run(self, config: Config) -> None:
        from roundtrip_audit.analysis.results import write_results

        write_results(config)


class ReportStage:
    """Results.md, report.html, their figures and tables, and the write-up."""

    def needs(self, config: Config) -> Needs:
        return Needs(["analysis"], cheap=True)

    def run(self, config: Config) -> None:
        from roundtrip_audit.analysis.labelled import read_labelled
        from roundtrip_audit.report.figures import write_figures
        from roundtrip_audit.report.markdown import results_markdown
        from roundtrip_audit.report.page import results_page
        from roundtrip_audit.report.paper import write_paper
        from roundtrip_audit.report.tables import write_tables

        layout = config.layout
        if not layout.marks.exists():
            AnalysisStage().run(config)  # an earlier release wrote it, without today's figures
        results = read_artifact(layout.results, "results")
        table, _ = read_labelled(layout, results["run"]["length_bins"])
        marks = read_artifact(layout.marks, "marks")
        figures = write_figures(results, table, layout.figures)
        write_tables(results, table, layout.tables)
        write_paper(results, figures, layout)
        write_text(layout.html, results_page(results, table, marks, figures))
        write_text(layout.markdown, results_markdown(results, figures))
