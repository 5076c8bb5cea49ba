# How often does a round trip through a text autoencoder change the meaning?
#
# sentences -> round trips -> labels -> results -> report
#
# Each rule makes one call of `roundtrip-audit stage`. Its outputs are cheap to make again, since the
# stages store round trips, verdicts, scores and adapters under out/kept, and look there first.

from snakemake.utils import min_version

from roundtrip_audit.pipeline.study import Study, has_settings_file

min_version("9.27")

if has_settings_file():

    configfile: "config.yaml"


study = Study(config, workflow)  # checks the settings, and lays them over the defaults
settings, out = study.config, study.config.layout


rule all:
    """Make the report."""
    default_target: True
    input:
        markdown=out.markdown,
        page=out.html,


include: "workflow/rules/common.smk"
include: "workflow/rules/roundtrips.smk"
include: "workflow/rules/labels.smk"
include: "workflow/rules/gates.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/mitigations.smk"
include: "workflow/rules/probes.smk"
include: "workflow/rules/grounding.smk"


onstart:
    study.start()


onsuccess:
    study.summarise()


onerror:
    study.explain_failure()
