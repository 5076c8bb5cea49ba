# Scaffoldings around the decoder: what each gains in faithfulness, and what it costs.


rule mitigations:
    """Decode safely and in other ways, judge the outputs, and write the tables."""
    input:
        receipt=receipt("mitigations"),
        pairs=out.pairs,
        labels=out.labels,
        sentences=out.corpus,
        vectors=out.vectors,
        codec=files(inputs.codec_files),
        rubric=files(lambda config: inputs.rubric_of(config.judge)),
        judge=files(lambda config: inputs.rater_files(config, config.judge)),
        adapter=trained_verifier(settings.mitigations.gate, out.verifier),
        gate=gate_files(lambda _: settings.mitigations.gate, ROUND_TRIPS),
    output:
        results=out.mitigations,
        markdown=report(out.mitigations_markdown, category="Findings"),
    log:
        out.logs / "mitigations.log",
    benchmark:
        out.logs / "mitigations.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU,
    params:
        **named("mitigations", "judge", "analysis.resamples", "analysis.confidence", "seed", *CODEC),
        gate=gate_settings(lambda _: settings.mitigations.gate),
        config=all_settings,
    shell:
        stage("mitigations")
