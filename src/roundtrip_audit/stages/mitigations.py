"""The stages that try scaffoldings around the decoder."""

from collections.abc import Iterator
from functools import partial

from roundtrip_audit.codecs import codec_fingerprint, for_draw, open_for_draw, open_tokenizer
from roundtrip_audit.config.gates import ROUND_TRIPS, scored_separately
from roundtrip_audit.config.languages import ENGLISH
from roundtrip_audit.config.settings import Config
from roundtrip_audit.mitigation.draws import new_draws
from roundtrip_audit.pipeline.downloads import download_codec
from roundtrip_audit.pipeline.job import Job
from roundtrip_audit.records import Sentence
from roundtrip_audit.stages.gates import scoring_with
from roundtrip_audit.stages.judge import judging_with
from roundtrip_audit.stages.roundtrip import codec_parts, need_one_codec
from roundtrip_audit.store.artifacts import read_artifact, write_artifact, write_text


def candidates(config: Config) -> Iterator[Job]:
    """One further decode of every sentence for each draw, for the scaffoldings to choose among."""

    def settings(draw: str) -> object:
        need_one_codec(config, "The mitigations decode again, so they need")
        return codec_fingerprint(for_draw(config, draw.split("-")[0], draw))

    for draw in new_draws(config):
        yield Job(
            f"candidates-{draw}",
            "Decode candidates",
            partial(_decode_again, config, draw),
            [config.layout.candidates(draw)],
            after=["roundtrip"],
            requires=["corpus", "roundtrip"],
            settings=partial(settings, draw),
            parts=codec_parts(for_draw(config, "greedy", draw)),
            watch=config.watch,
            versions=[1],
            downloads=[partial(download_codec, config)],
            loads_model=True,
            memory_mb=8000,
        )


def mitigations(config: Config) -> Iterator[Job]:
    """Run the four scaffoldings, judge what they return, and write the table."""
    layout, choosing = config.layout, config.mitigations

    def run() -> None:
        from roundtrip_audit.mitigation.results import write_results
        from roundtrip_audit.report.markdown import render

        write_text(layout.mitigations_markdown, render("mitigations.md", **write_results(config)))

    job = Job(
        "mitigations",
        "Compare the mitigations",
        run,
        [layout.mitigations, layout.mitigations_markdown],
        after=["judge", *(each.name for each in candidates(config))],
        settings=lambda: [choosing.model_dump(), config.analysis.resamples, config.seed],
        versions=[3 if config.assumed_language == ENGLISH else 4],
        cheap=not scored_separately([choosing.gate]),
    )
    yield scoring_with(judging_with(job, config, "judge"), config, choosing.gate, ROUND_TRIPS)


def _decode_again(config: Config, draw: str) -> None:
    import numpy as np

    from roundtrip_audit.codecs.round_trip import round_trip

    layout = config.layout
    sentences = [Sentence(**row) for row in read_artifact(layout.corpus, "corpus")["rows"]]
    codec, tokenizer = open_for_draw(config, draw.split("-")[0], draw), open_tokenizer(config)
    pairs = round_trip(codec, tokenizer, sentences, {None: np.load(layout.vectors)}, explain=False)
    write_artifact(layout.candidates(draw), "pairs", pairs)
