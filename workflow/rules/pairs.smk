# From the settings to pairs.json.

# Get SONAR's files and check them, for each system that uses them.
for job in study.jobs_of("weights"):
    use_rule_job_as(job.rule, job.name)


# Choose the sentences.
use rule job as corpus with:
    input:
        reads("corpus"),
    output:
        writes("corpus"),
    pathvars:
        job="corpus",


# Encode, decode and encode again, or judge, one share of the work.
for job in study.jobs_with_shards():
    use_rule_job_as(f"{job.rule}_shard", job.name + "-{shard}")


# Join the shards of each system.
for job in study.jobs_of("system"):
    use_rule_job_as(job.rule, job.name)


# Join the shards or the systems, or read round trips that were made elsewhere.
use rule job as roundtrip with:
    input:
        reads("roundtrip"),
    output:
        writes("roundtrip"),
    pathvars:
        job="roundtrip",
