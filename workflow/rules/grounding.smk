# Optional: questions -> answers and detectors' scores. certificate.smk takes it from there.

qa = out.grounding


rule questions:
    """Read or generate the questions."""
    output:
        questions=qa.questions,
        stamp=touch(plan.stamp("questions")),
    log:
        out.logs / "questions.log",
    benchmark:
        out.logs / "questions.tsv"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=2000,
    params:
        settings=out.settings,
    shell:
        "roundtrip-audit stage questions --configfile {params.settings:q} 2>&1 | tee {log:q} >&2"


rule answer_verifier:
    """Train the verifier on triplets."""
    input:
        questions=rules.questions.output,
    output:
        adapter=directory(qa.verifier),
        stamp=touch(plan.stamp("answer_verifier")),
    log:
        out.logs / "answer_verifier.log",
    benchmark:
        out.logs / "answer_verifier.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        mem_mb=8000,
        gpu=GPUS,
    params:
        settings=out.settings,
    shell:
        "roundtrip-audit stage answer_verifier --configfile {params.settings:q} 2>&1 | tee {log:q} >&2"


rule answers:
    """Answer under the four scaffoldings."""
    input:
        questions=rules.questions.output,
        adapter=rules.answer_verifier.output if plan.trains_for(settings.grounding.gate) else [],
    output:
        answers=qa.answers,
        stamp=touch(plan.stamp("answers")),
    log:
        out.logs / "answers.log",
    benchmark:
        out.logs / "answers.tsv"
    conda:
        ENVIRONMENT
    threads: THREADS
    resources:
        mem_mb=8000,
        gpu=GPUS,
    params:
        settings=out.settings,
    shell:
        "roundtrip-audit stage answers --configfile {params.settings:q} 2>&1 | tee {log:q} >&2"


for gate in settings.grounding.detectors:

    rule:
        name:
            f"answer_gate_{gate}".replace("-", "_")
        input:
            questions=rules.questions.output,
            adapter=rules.answer_verifier.output if plan.trains_for(gate) else [],
        output:
            scores=qa.scores(gate),
            stamp=touch(plan.stamp(f"answer_gate-{gate}")),
        log:
            out.logs / f"answer_gate-{gate}.log",
        benchmark:
            out.logs / f"answer_gate-{gate}.tsv"
        conda:
            ENVIRONMENT
        threads: THREADS
        resources:
            mem_mb=8000,
            gpu=GPUS,
        params:
            gate=gate,
            settings=out.settings,
        shell:
            "roundtrip-audit stage answer_gate {params.gate} --configfile {params.settings:q} 2>&1 | tee {log:q} >&2"
