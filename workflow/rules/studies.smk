# The further studies, which run only when they are named.


# Measure the judge's recall on known errors, planted in the run's own sentences.
use rule job as planted with:
    input:
        reads("planted"),
    output:
        writes("planted"),
    pathvars:
        job="planted",


# Decode every sentence again, once for each candidate.
for job in study.jobs_of("candidates"):
    use_rule_job_as(job.rule, job.name)


# Choose among the decodes, judge the choices, and write the table.
use rule job as mitigations with:
    input:
        reads("mitigations"),
    output:
        writes("mitigations"),
    pathvars:
        job="mitigations",


# Read or generate the questions.
use rule job as questions with:
    input:
        reads("questions"),
    output:
        writes("questions"),
    pathvars:
        job="questions",


# Train the verifier on triplets.
use rule job as answer_verifier with:
    input:
        reads("answer_verifier"),
    output:
        writes("answer_verifier"),
    pathvars:
        job="answer_verifier",


# Answer under the four scaffoldings.
use rule job as answers with:
    input:
        reads("answers"),
    output:
        writes("answers"),
    pathvars:
        job="answers",


# Score every held-out answer with each gate.
for job in study.jobs_of("answer_gate"):
    use_rule_job_as(job.rule, job.name)


# Tune the answering model in each of two ways.
for job in study.jobs_of("arthur"):
    use_rule_job_as(job.rule, job.name)


# Certify the untrained model and the tuned ones.
for job in study.jobs_of("certificate"):
    use_rule_job_as(job.rule, job.name)


# Write the question-answering results.
use rule job as grounding with:
    input:
        reads("grounding"),
    output:
        writes("grounding"),
    pathvars:
        job="grounding",
