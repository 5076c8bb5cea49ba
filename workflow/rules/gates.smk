# A gate scores how suspect an output is, without knowing its label.


rule verifier:
    """Tune a small model to spot planted errors, on sentences outside the study."""
    input:
        receipt=receipt("verifier"),
        studied=out.pairs if settings.pairs else out.corpus,
        sentences=files(inputs.corpus_sources),
        labelled=files(lambda config: config.verifier.labelled),
        base=files(lambda config: inputs.model_files(config.verifier.base)),
    output:
        adapter=adapter_files(out.verifier),
    log:
        out.logs / "verifier.log",
    benchmark:
        out.logs / "verifier.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU,
    params:
        **named("verifier", "corpus.sources", "columns", "seed"),
        subcategories=subcategories,
        config=all_settings,
    shell:
        stage("verifier")


rule gate:
    """Score every pair with one gate."""
    input:
        receipt=receipt("gate"),
        pairs=out.pairs,
        vectors=lambda w: [out.corpus, out.vectors] if w.gate == "consistency" else [],
        adapter=lambda w: trained_verifier(w.gate, out.verifier),
        gate=gate_files(lambda w: full_name(w.gate, settings.gates), ROUND_TRIPS),
    output:
        scores=out.scores("{gate}"),
    log:
        out.logs / "gate-{gate}.log",
    benchmark:
        out.logs / "gate-{gate}.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=gate_gpu,
    params:
        settings=gate_settings(lambda w: full_name(w.gate, settings.gates)),
        config=all_settings,
    shell:
        stage("gate", "{wildcards.gate}")


rule gates:
    """Score the pairs with each gate that the settings list."""
    input:
        scores=[out.scores(gate) for gate in scored_separately(settings.gates)],
