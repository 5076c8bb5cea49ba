# Sentences in which one thing varies, to find the inputs on which a codec fails worst.


rule probes:
    """Fill the templates, send them through every system, and find what comes back changed."""
    input:
        receipt=receipt("probes"),
        files=files(inputs.probe_files),
        weights=weights_of(*settings.each_system),
    output:
        results=out.probes,
        markdown=report(out.probes_markdown, category="Findings"),
    log:
        out.logs / "probes.log",
    benchmark:
        out.logs / "probes.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU,
    params:
        **named("probes", "seed", "systems", *CODEC),
        config=all_settings,
    shell:
        stage("probes")
