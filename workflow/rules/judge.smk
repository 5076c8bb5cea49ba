# From pairs.json to a label for every pair.


rule judge:
    """Freeze the predictions, then label every pair."""
    input:
        pairs=rules.roundtrip.output,
    output:
        labels=out.labels,
        stamp=touch(plan.stamp("judge")),
    log:
        out.logs / "judge.log",
    benchmark:
        out.logs / "judge.tsv"
    conda:
        ENVIRONMENT
    threads: CORES
    resources:
        mem_mb=4000,
    params:
        settings=out.settings,
    shell:
        "roundtrip-audit stage judge --configfile {params.settings:q} 2>&1 | tee {log:q} >&2"


rule planted:
    """Optional: the judge's recall on known errors, planted in the run's own sentences."""
    input:
        pairs=rules.roundtrip.output,
    output:
        results=out.planted,
        markdown=out.planted_markdown,
        stamp=touch(plan.stamp("planted")),
    log:
        out.logs / "planted.log",
    benchmark:
        out.logs / "planted.tsv"
    conda:
        ENVIRONMENT
    threads: CORES
    resources:
        mem_mb=4000,
    params:
        settings=out.settings,
    shell:
        "roundtrip-audit stage planted --configfile {params.settings:q} 2>&1 | tee {log:q} >&2"
