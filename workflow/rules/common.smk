reads, writes = study.inputs, study.outputs


def use_rule_job_as(rule_name, job_name):
    """The same as a `use rule job as ...` statement, which can't take its name from the settings."""
    body = workflow.rule_pathvars(job=job_name)(workflow.run(None))
    body = workflow.input(reads(job_name))(workflow.output(writes(job_name))(body))
    workflow.userule(["job"], name_modifier=rule_name)(body)
