# The same audit for question answering: is an answer supported by its context?

qa = out.grounding


rule questions:
    """Read or generate the questions, and hold some out."""
    input:
        receipt=receipt("questions"),
        file=files(lambda config: [config.grounding.file]),
    output:
        questions=qa.questions,
    log:
        out.logs / "questions.log",
    benchmark:
        out.logs / "questions.tsv"
    conda:
        ENVIRONMENT
    params:
        **named(
            "grounding.file",
            "grounding.questions",
            "grounding.held_out",
            "columns",
            "language",
            "score_spoilt_input",
            "seed",
        ),
        config=all_settings,
    shell:
        stage("questions")


rule answer_verifier:
    """Tune the verifier on the questions that are not held out."""
    input:
        receipt=receipt("answer_verifier"),
        questions=qa.questions,
        base=files(lambda config: inputs.model_files(config.verifier.base)),
    output:
        adapter=adapter_files(qa.verifier),
    log:
        out.logs / "answer_verifier.log",
    benchmark:
        out.logs / "answer_verifier.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU,
    params:
        **named("verifier.base", "verifier.preset", "grounding.triplets", "seed"),
        config=all_settings,
    shell:
        stage("answer_verifier")


rule answers:
    """Answer each held-out question under four scaffoldings."""
    input:
        receipt=receipt("answers"),
        questions=qa.questions,
        model=files(lambda config: inputs.model_files(config.grounding.model)),
        adapter=trained_verifier(settings.grounding.gate, qa.verifier),
        gate=gate_files(lambda _: settings.grounding.gate, ANSWERS),
    output:
        answers=qa.answers,
    log:
        out.logs / "answers.log",
    benchmark:
        out.logs / "answers.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU if settings.grounding.answerer == "local" else gpu_of_gate(settings.grounding.gate),
    params:
        **named("grounding", "llm", "seed"),
        gate=gate_settings(lambda _: settings.grounding.gate),
        config=all_settings,
    shell:
        stage("answers")


rule answer_gate:
    """Score every held-out answer with one gate."""
    input:
        receipt=receipt("answer_gate"),
        questions=qa.questions,
        adapter=lambda w: trained_verifier(w.gate, qa.verifier),
        gate=gate_files(lambda w: full_name(w.gate, settings.grounding.gates), ANSWERS),
    output:
        scores=qa.scores("{gate}"),
    log:
        out.logs / "answer_gate-{gate}.log",
    benchmark:
        out.logs / "answer_gate-{gate}.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=gate_gpu,
    params:
        settings=gate_settings(lambda w: full_name(w.gate, settings.grounding.gates)),
        config=all_settings,
    shell:
        stage("answer_gate", "{wildcards.gate}")


rule arthur:
    """Tune the answering model, ordinarily or against Merlin and Morgana."""
    input:
        receipt=receipt("arthur"),
        questions=qa.questions,
        model=files(lambda config: inputs.model_files(config.grounding.model)),
    output:
        adapter=adapter_files(qa.arthur("{model}")),
    log:
        out.logs / "arthur-{model}.log",
    benchmark:
        out.logs / "arthur-{model}.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU,
    params:
        **named("grounding.model", "grounding.merlin_arthur", "language", "seed"),
        config=all_settings,
    shell:
        stage("arthur", "{wildcards.model}")


rule certificate:
    """Bound how far one model's answers rest on their context."""
    input:
        receipt=receipt("certificate"),
        questions=qa.questions,
        model=files(lambda config: inputs.model_files(config.grounding.model)),
        adapter=lambda w: (
            adapter_files(qa.arthur(w.model)) if settings.grounding.arthurs[w.model] else []
        ),
    output:
        certificate=qa.certificate("{model}"),
    log:
        out.logs / "certificate-{model}.log",
    benchmark:
        out.logs / "certificate-{model}.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU,
    params:
        **named(
            "grounding.model", "grounding.merlin_arthur", "analysis.resamples", "language", "seed"
        ),
        config=all_settings,
    shell:
        stage("certificate", "{wildcards.model}")


rule grounding:
    """Write the question-answering results."""
    input:
        receipt=receipt("grounding"),
        questions=qa.questions,
        answers=qa.answers,
        scores=[qa.scores(gate) for gate in settings.grounding.detectors],
        certificates=[qa.certificate(model) for model in settings.grounding.arthurs],
    output:
        results=qa.results,
        markdown=report(qa.markdown, category="Findings"),
    log:
        out.logs / "grounding.log",
    benchmark:
        out.logs / "grounding.tsv"
    conda:
        ENVIRONMENT
    params:
        **named("grounding", "analysis", "language", "seed"),
        config=all_settings,
    shell:
        stage("grounding")
