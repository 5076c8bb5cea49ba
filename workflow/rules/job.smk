# How every job is carried out. Each stage's rule inherits this one.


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
