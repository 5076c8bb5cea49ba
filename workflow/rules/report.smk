# From the labels to the numbers, and from those to what people read.


rule analysis:
    """Compute every rate, interval, agreement and gate's curve."""
    input:
        receipt=receipt("analysis"),
        pairs=out.pairs,
        meta=out.meta,
        sentences=out.corpus if settings.by and not settings.pairs else [],
        labels=out.labels,
        second_labels=out.second_labels if settings.second_judge else [],
        sample=out.calibration_keys,
        hand_labels=out.calibration_hand,
        scores=[out.scores(gate) for gate in scored_separately(settings.gates)],
        predictions=files(inputs.predictions_file),
    output:
        results=out.results,
        marks=out.marks,
        recommended=[out.recommended(track) for track in TRACKS],
    log:
        out.logs / "analysis.log",
    benchmark:
        out.logs / "analysis.tsv"
    conda:
        ENVIRONMENT
    params:
        **named("analysis", "by", "columns", "corpus.bins", "gates", "predictions", "seed"),
        **named(*CODEC, "systems", "detectors", "verifier"),  # a recommendation records these
        config=all_settings,
    shell:
        stage("analysis")


rule report:
    """Write results.md and report.html, their figures and tables, and a paper's draft."""
    input:
        receipt=receipt("report"),
        results=out.results,
        marks=out.marks,
        pairs=out.pairs,
        labels=out.labels,
    output:
        markdown=report(out.markdown, category="Findings"),
        page=report(out.html, category="Findings"),
        paper=out.paper,
        methods=out.methods,
        references=out.references,
    log:
        out.logs / "report.log",
    benchmark:
        out.logs / "report.tsv"
    conda:
        ENVIRONMENT
    params:
        config=all_settings,
    shell:
        stage("report")


rule table_or_figure:
    """Let a table or a figure be a target. Which of them the report writes depends on the study."""
    input:
        markdown=out.markdown,
    output:
        file=out.root / "{folder,tables|figures}/{name}",
    log:
        out.logs / "{folder}-{name}.log",
    wildcard_constraints:
        name="|".join(map(re.escape, [*TABLE_FILES, *FIGURE_FILES])),
    conda:
        ENVIRONMENT
    shell:
        "ls {output:q} >{log:q}"
