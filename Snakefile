# sources -> corpus -> round trip -> judges -> analysis -> report
#
# What a job reads, writes and needs is declared once, in src/roundtrip_audit/pipeline/stages.
# A rule gives a job its name here, and `rule job` says how every one is carried out.
#
# config.yaml is read by `Run` rather than by a `configfile:` line, so that the command line
# and the workflow layer and check settings in the same way.

from snakemake.utils import min_version

from roundtrip_audit.pipeline.hooks import Run

min_version("9.27")

study = Run(config, workflow)


include: "workflow/rules/common.smk"
include: "workflow/rules/job.smk"
include: "workflow/rules/pairs.smk"
include: "workflow/rules/audit.smk"
include: "workflow/rules/studies.smk"


rule all:
    default_target: True
    input:
        study.plan.jobs["report"].outputs,
        study.findings,


# A folder of outputs can be named as a target. As a log, Snakemake never empties it.
for folder, job in study.folders().items():

    rule:
        name:
            f"folder_{job.rule}_{folder.name}".replace("-", "_")
        input:
            job.outputs,
        log:
            str(folder),


onstart:
    study.start()


onsuccess:
    study.succeed()


onerror:
    study.fail()
