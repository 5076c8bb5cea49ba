# How every job is carried out. Each stage's rule inherits this one.

reads, writes = study.inputs, study.outputs


wildcard_constraints:
    shard=r"\d+",


rule job:
    log:
        f"{study.layout.logs}/<job>.log",
    benchmark:
        f"{study.layout.logs}/<job>.tsv"
    pathvars:
        job="{job}",
    conda:
        "../../envs/environment.yaml"
    threads: study.threads
    resources:
        mem_mb=study.memory_mb,
        gpu=study.gpu,
    params:
        arguments=study.arguments,
    shell:
        "roundtrip-audit stage {params.arguments:q} 2>&1 | tee {log:q} >&2"


def use_rule_job_as(rule_name, job_name):
    """The same as a `use rule job as ...` statement, which can't take its name from the settings."""
    body = workflow.rule_pathvars(job=job_name)(workflow.run(None))
    body = workflow.input(reads(job_name))(workflow.output(writes(job_name))(body))
    workflow.userule(["job"], name_modifier=rule_name)(body)
