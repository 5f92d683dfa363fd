# Every figure comes from one chain of rules, each of which calls its script in workflow/scripts:
#
#   generate -> estimate    once for each batch of trials of each of the figure's experiments
#   collect                 once for each experiment
#   summarize -> draw       once for the figure
#
# config.yaml lists each figure's experiments under `figures`, and their grids under `experiments`.


configfile: f"{workflow.basedir}/config.yaml"
configfile: f"{workflow.basedir}/config/readings.yaml"
configfile: f"{workflow.basedir}/config/theorems.yaml"
configfile: f"{workflow.basedir}/config/extensions.yaml"


report: "workflow/report/workflow.rst"


include: "workflow/rules/environment.smk"
include: "workflow/rules/common.smk"
include: "workflow/rules/generate.smk"
include: "workflow/rules/estimate.smk"
include: "workflow/rules/aggregate.smk"
include: "workflow/rules/draw.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/sweeps.smk"
include: "workflow/rules/analyse.smk"


rule all:
    """The thesis's figures and their report or, if the config has any, its sweeps and analyses."""
    default_target: True
    input:
        thesis=[] if PLAN.has_own_work else rules.write_report.output,
        sweeps=expand(rules.report_sweep.output, sweep=PLAN.names("report_sweep")),
        comparisons=expand(rules.compare_methods.output, sweep=PLAN.names("compare_methods")),
        analyses=expand(rules.analyse.output, analysis=PLAN.names("analyse")),
        figures=[] if PLAN.has_own_work else expand(rules.draw.output, figure=PLAN.config["run"]),


rule partial:
    """The sweeps' tables and reports from the batches finished so far, in OUT/partial."""
    input:
        rules.all.input.sweeps,
        rules.all.input.comparisons,


rule extensions:
    input:
        rules.record_extensions.output,
        expand(rules.draw.output, figure=PLAN.config["extensions"]),


rule theorems:
    input:
        rules.write_theorems_report.output,
        expand(rules.draw.output, figure=PLAN.config["theorems"]),


rule sensitivity:
    input:
        rules.judge_readings.output,


rule verify:
    input:
        rules.all.input,
        rules.compare_with_reference.output,
