# Optional: four scaffoldings around the decoder. They decode again, so they need the codec.

for draw in new_draws(settings):

    rule:
        name:
            f"candidates_{draw}".replace("-", "_")
        input:
            pairs=rules.roundtrip.output,
        output:
            pairs=out.candidates(draw),
            stamp=touch(plan.stamp(f"candidates-{draw}")),
        log:
            out.logs / f"candidates-{draw}.log",
        benchmark:
            out.logs / f"candidates-{draw}.tsv"
        conda:
            ENVIRONMENT
        threads: THREADS
        resources:
            mem_mb=8000,
            gpu=GPUS,
        params:
            draw=draw,
            settings=out.settings,
        shell:
            "roundtrip-audit stage candidates {params.draw} --configfile {params.settings:q} 2>&1 | tee {log:q} >&2"


rule mitigations:
    """Choose among the decodes, judge the choices, and write the table."""
    input:
        labels=rules.judge.output,
        candidates=[out.candidates(draw) for draw in new_draws(settings)],
        stamps=[plan.stamp(f"candidates-{draw}") for draw in new_draws(settings)],
        adapter=rules.verifier.output if plan.trains_for(settings.mitigations.gate) else [],
    output:
        results=out.mitigations,
        markdown=out.mitigations_markdown,
        stamp=touch(plan.stamp("mitigations")),
    log:
        out.logs / "mitigations.log",
    benchmark:
        out.logs / "mitigations.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        mem_mb=8000,
        gpu=GPUS,
    params:
        settings=out.settings,
    shell:
        "roundtrip-audit stage mitigations --configfile {params.settings:q} 2>&1 | tee {log:q} >&2"
