# From the settings to pairs.json: by one codec, by several `systems`, or from a file of `pairs`.

# Each of several systems has a folder of its own. One codec writes straight into `out`.
if settings.systems:
    home, system, trip = Layout(out.system("{system}")), "{wildcards.system}", "system"
    of_system = "-{system}"
else:
    home, system, trip, of_system = out, "''", "roundtrip", ""
(first_slug, first_system), *_ = settings.each_system.items()  # its tokenizer gives the lengths


rule weights:
    """Download SONAR's files, check them against known answers, and try the device."""
    name:
        "system_weights" if settings.systems else "weights"
    input:
        receipt=receipt("weights"),
        weights=files(inputs.weight_files),
    output:
        checks=home.weights,
    log:
        out.logs / f"weights{of_system}.log",
    benchmark:
        out.logs / f"weights{of_system}.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU,
    params:
        **named("sonar", "device"),
        config=all_settings,
    shell:
        stage("weights", system)


rule corpus:
    """Draw sentences of each length from the corpus, or take the user's texts."""
    input:
        receipt=receipt("corpus"),
        texts=files(lambda _: inputs.sentence_sources(first_system)),
        tokenizer=files(lambda _: inputs.weight_files(first_system)),
        weights=weights_of(first_slug),
    output:
        sentences=out.corpus,
    log:
        out.logs / "corpus.log",
    benchmark:
        out.logs / "corpus.tsv"
    conda:
        ENVIRONMENT
    params:
        **named("corpus", "texts", "vectors", "seed", "columns", "systems", *CODEC),
        by=settings.by_columns if first_system.given_texts else [],
        config=all_settings,
    shell:
        stage("corpus")


rule roundtrip_shard:
    """Store one share of the round trips, on one GPU or one node."""
    name:
        f"{trip}_shard"
    input:
        sentences=out.corpus,
        weights=lambda w: weights_of(w.get("system", "")),
        codec=files(inputs.codec_files),
    output:
        temp(touch(out.logs / f"{trip}{of_system}-shard-{{shard}}.done")),
    log:
        out.logs / f"{trip}{of_system}-shard-{{shard}}.log",
    benchmark:
        out.logs / f"{trip}{of_system}-shard-{{shard}}.tsv"
    conda:
        ENVIRONMENT
    threads: model_threads
    resources:
        mem_mb=MODEL_MB,
        gpu=GPU,
    params:
        config=all_settings,
    shell:
        stage(trip, system, shard=True)


if settings.pairs:

    rule roundtrip:
        """Read round trips that were made elsewhere."""
        input:
            receipt=receipt("roundtrip"),
            pairs=files(lambda config: config.pairs_files),
        output:
            pairs=out.pairs,
            meta=out.meta,
        log:
            out.logs / "roundtrip.log",
        benchmark:
            out.logs / "roundtrip.tsv"
        conda:
            ENVIRONMENT
        params:
            **named("pairs", "columns", "by", "language", "score_spoilt_input"),
            subcategories=subcategories,
            config=all_settings,
        shell:
            stage("roundtrip")

else:

    rule codec:
        """Encode each sentence, decode it under each condition, and measure what came back."""
        name:
            trip
        input:
            receipt=receipt(trip),
            sentences=out.corpus,
            weights=lambda w: weights_of(w.get("system", "")),
            codec=files(inputs.codec_files),
            shards=codec_shards,
        output:
            pairs=home.pairs,
            meta=home.meta,
            vectors=home.vectors,
        log:
            out.logs / f"{trip}{of_system}.log",
        benchmark:
            out.logs / f"{trip}{of_system}.tsv"
        conda:
            ENVIRONMENT
        threads: model_threads
        resources:
            mem_mb=MODEL_MB,
            gpu=GPU,
        params:
            **named(*CODEC, "vectors"),
            config=all_settings,
        shell:
            stage(trip, system)


if settings.systems:

    rule weights_of_systems:
        """Get the weights of every system."""
        name:
            "weights"
        input:
            checks=weights_of(*settings.each_system),

    rule roundtrip:
        """Put every system's pairs in one file."""
        input:
            receipt=receipt("roundtrip"),
            pairs=[each.layout.pairs for each in settings.each_system.values()],
            meta=[each.layout.meta for each in settings.each_system.values()],
        output:
            pairs=out.pairs,
            meta=out.meta,
        log:
            out.logs / "roundtrip.log",
        benchmark:
            out.logs / "roundtrip.tsv"
        conda:
            ENVIRONMENT
        params:
            names=list(settings.systems),
            config=all_settings,
        shell:
            stage("roundtrip")
