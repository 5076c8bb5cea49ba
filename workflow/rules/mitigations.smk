# Scaffoldings around the decoder: what each gains in faithfulness, and what it costs.


rule candidates:
    """Decode every sentence once more."""
    input:
        receipt=receipt("candidates"),
        sentences=out.corpus,
        vectors=out.vectors,
        codec=files(inputs.codec_files),
    output:
        decodes=out.candidates("{draw}"),
    log:
        out.logs / "candidates-{draw}.log",
    benchmark:
        out.logs / "candidates-{draw}.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU,
    params:
        **named(*CODEC),
        config=all_settings,
    shell:
        stage("candidates", "{wildcards.draw}")


rule mitigations:
    """Choose among the decodes in four ways, judge the choices, and write the table."""
    input:
        receipt=receipt("mitigations"),
        pairs=out.pairs,
        labels=out.labels,
        decodes=[out.candidates(draw) for draw in new_draws(settings)],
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
        gpu=max(gpu_of(settings.judge), gpu_of_gate(settings.mitigations.gate)),
    params:
        **named("mitigations", "judge", "analysis.resamples", "seed"),
        gate=gate_settings(lambda _: settings.mitigations.gate),
        config=all_settings,
    shell:
        stage("mitigations")
