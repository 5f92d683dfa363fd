configfile: f"{workflow.basedir}/config.yaml"


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/generate.smk"
include: "workflow/rules/estimate.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/figures.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/analyse.smk"
include: "workflow/rules/publish.smk"


rule all:
    default_target: True
    input:
        RUN.target("all"),


rule extensions:
    input:
        RUN.target("extensions"),


rule theorems:
    input:
        RUN.target("theorems"),


rule sensitivity:
    input:
        RUN.target("sensitivity"),


rule verify:
    input:
        rules.all.input,
        rules.compare_with_reference.output,
