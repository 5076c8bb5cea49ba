# From pairs.json to the report.


# Label every pair, from the verdict cache where it can.
use rule job as judge with:
    input:
        reads("judge"),
    output:
        writes("judge"),
    pathvars:
        job="judge",


# Draw the pairs for the second rater.
use rule job as subsample with:
    input:
        reads("subsample"),
    output:
        writes("subsample"),
    pathvars:
        job="subsample",


# Label them again.
use rule job as second_judge with:
    input:
        reads("second_judge"),
    output:
        writes("second_judge"),
    pathvars:
        job="second_judge",


# Draw the sample for hand labelling, or keep the one already drawn.
use rule job as calibration with:
    input:
        reads("calibration"),
    output:
        writes("calibration"),
    pathvars:
        job="calibration",


# Match people's labels to this run's pairs.
use rule job as hand_labels with:
    input:
        reads("hand_labels"),
    output:
        writes("hand_labels"),
    pathvars:
        job="hand_labels",


rule agreement:
    input:
        study.layout.second_labels if study.config.second_judge else [],
        study.layout.calibration_keys,
        study.layout.calibration_hand,


# Train the verifier on sentences outside the study.
use rule job as verifier with:
    input:
        reads("verifier"),
    output:
        writes("verifier"),
    pathvars:
        job="verifier",


# Score every pair with each further gate.
for job in study.jobs_of("gate"):
    use_rule_job_as(job.rule, job.name)


rule gates:
    input:
        [job.outputs for job in study.jobs_of("gate")],


# Compute every number.
use rule job as analysis with:
    input:
        reads("analysis"),
    output:
        writes("analysis"),
    pathvars:
        job="analysis",


# Write them up.
use rule job as report with:
    input:
        reads("report"),
    output:
        writes("report"),
    pathvars:
        job="report",
