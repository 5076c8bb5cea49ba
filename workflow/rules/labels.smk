# The judge labels every pair. A second rater, people and planted errors check the judge.


rule judge_shard:
    """Store one share of the verdicts, on one GPU or one node."""
    input:
        pairs=out.pairs,
        rubric=files(lambda config: inputs.rubric_of(config.judge)),
        judge=files(lambda config: inputs.rater_files(config, config.judge)),
    output:
        temp(touch(out.logs / "judge-shard-{shard}.done")),
    log:
        out.logs / "judge-shard-{shard}.log",
    benchmark:
        out.logs / "judge-shard-{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=gpu_of(settings.judge),
    params:
        config=all_settings,
    shell:
        stage("judge", shard=True)


rule judge:
    """Freeze the predictions, then label each pair as faithful or as a kind of fabrication."""
    input:
        receipt=receipt("judge"),
        pairs=out.pairs,
        rubric=files(lambda config: inputs.rubric_of(config.judge)),
        judge=files(lambda config: inputs.rater_files(config, config.judge)),
        shards=shards_of("judge", can_keep=settings.judge.kind in ("nli", "local")),
    output:
        labels=out.labels,
    log:
        out.logs / "judge.log",
    benchmark:
        out.logs / "judge.tsv"
    conda:
        ENVIRONMENT
    threads: rater_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=gpu_of(settings.judge),
    params:
        **named("judge", "language", "watch"),
        config=all_settings,
    shell:
        stage("judge")


rule subsample:
    """Draw the pairs for the second rater."""
    input:
        receipt=receipt("subsample"),
        pairs=out.pairs,
    output:
        subsample=out.subsample,
    log:
        out.logs / "subsample.log",
    benchmark:
        out.logs / "subsample.tsv"
    conda:
        ENVIRONMENT
    params:
        **named("second_judge.sample", "corpus.bins", "seed"),
        config=all_settings,
    shell:
        stage("subsample")


rule second_judge:
    """Label those pairs again, with another model or another wording of the rubric."""
    input:
        receipt=receipt("second_judge"),
        pairs=out.pairs,
        subsample=out.subsample,
        rubric=files(lambda config: inputs.rubric_of(config.second_judge)),
        judge=files(lambda config: inputs.rater_files(config, config.second_judge)),
    output:
        labels=out.second_labels,
    log:
        out.logs / "second_judge.log",
    benchmark:
        out.logs / "second_judge.tsv"
    conda:
        ENVIRONMENT
    threads: rater_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=gpu_of(settings.second_judge),
    params:
        **named("second_judge", "judge.backend", "judge.model", "language", "watch"),
        config=all_settings,
    shell:
        stage("second_judge")


rule calibration:
    """Draw the sample that people are to label, or keep the one already drawn."""
    input:
        receipt=receipt("calibration"),
        pairs=out.pairs,
        labels=out.labels,
    output:
        sample=out.calibration_keys,
    log:
        out.logs / "calibration.log",
    benchmark:
        out.logs / "calibration.tsv"
    conda:
        ENVIRONMENT
    params:
        **named("hand_sample", "seed"),
        config=all_settings,
    shell:
        stage("calibration")


rule hand_labels:
    """Match people's labels to this run's pairs."""
    input:
        receipt=receipt("hand_labels"),
        pairs=out.pairs,
        labels=out.labels,
        rubric=files(lambda config: inputs.rubric_of(config.judge)),
        hand_labels=files(lambda config: config.hand_labels),
        adjudication=files(lambda config: config.adjudication),
    output:
        matched=out.calibration_hand,
    log:
        out.logs / "hand_labels.log",
    benchmark:
        out.logs / "hand_labels.tsv"
    conda:
        ENVIRONMENT
    params:
        **named("hand_labels", "adjudication", "dropped_labellers", "columns"),
        config=all_settings,
    shell:
        stage("hand_labels")


rule agreement:
    """Gather all that the judge is checked against."""
    input:
        second_labels=out.second_labels if settings.second_judge else [],
        sample=out.calibration_keys,
        matched=out.calibration_hand,


rule planted:
    """Plant known errors in the run's own sentences, and see how many the judge finds."""
    input:
        receipt=receipt("planted"),
        pairs=out.pairs,
        rubric=files(lambda config: inputs.rubric_of(config.judge)),
        judge=files(lambda config: inputs.rater_files(config, config.judge)),
    output:
        verdicts=out.planted,
        markdown=report(out.planted_markdown, category="Findings"),
    log:
        out.logs / "planted.log",
    benchmark:
        out.logs / "planted.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=gpu_of(settings.judge),
    params:
        **named("judge", "language", "watch", "seed"),
        config=all_settings,
    shell:
        stage("planted")
