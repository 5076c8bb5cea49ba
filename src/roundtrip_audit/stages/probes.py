"""The stage that sends the probes through each system, and writes their page."""

from roundtrip_audit.config.settings import Config
from roundtrip_audit.probes.results import probe_results
from roundtrip_audit.probes.templates import load_probes
from roundtrip_audit.records import Condition, Json, Pair, Sentence, digest
from roundtrip_audit.report.figures import write_probes_figure
from roundtrip_audit.report.markdown import render
from roundtrip_audit.stages.roundtrip import kept_chunks, pairs_by_condition
from roundtrip_audit.store.artifacts import write_artifact, write_text


def run_probes(config: Config) -> None:
    layout, file = config.layout, load_probes(config)
    probed = file.sentences(config.seed)
    sentences = [Sentence(digest(each.text), each.text, 0, each.probe) for each in probed]
    conditions: dict[str, list[Pair]] = {}
    codecs = {}
    for name, system in zip(config.systems or [""], config.each_system.values(), strict=True):
        parts, _ = kept_chunks(system.model_copy(update={"vectors": None}), sentences)
        codecs[name], found = parts[0]["codec"], pairs_by_condition(sentences, parts)
        for own_name, pairs in found.items():
            named = Condition.of(vars(pairs[0])).in_system(name, alone=len(found) == 1)
            conditions[named.name if name else own_name] = pairs
    about = {"codecs": codecs, "file": config.probes, "seed": config.seed, "sentences": len(probed)}
    results: Json = about | probe_results(file, probed, conditions)
    write_artifact(layout.probes, "probes", **results)
    figure = layout.name(write_probes_figure(results["rates"], layout.figures))
    page = render("probes.md", **results, conditions=list(conditions), figure=figure)
    write_text(layout.probes_markdown, page)
