# With `update`, here and in the reports, a result stays until the script has its replacement whole.


rule draw:
    """A figure from its table alone, by `draw` in its `plot` module, with caption and settings."""
    input:
        table=lambda wildcards: summaries_of([wildcards.figure], "table"),
        stale=stale("draw"),
    output:
        pdf=update(f"{OUT}/figures/{{figure}}.pdf"),
        png=report(
            update(f"{OUT}/figures/{{figure}}.png"),
            caption="../report/figure.rst",
            category="Figures",
        ),
        caption=update(f"{OUT}/figures/{{figure}}.txt"),
        table=report(
            update(f"{OUT}/tables/{{figure}}.csv"),
            caption="../report/figure.rst",
            category="Tables",
        ),
        settings=update(f"{OUT}/figures/{{figure}}.json"),
    log:
        f"{OUT}/logs/draw/{{figure}}.log",
    wildcard_constraints:
        figure=PLAN.pattern("draw"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("draw.py"),
    shell:
        "{params.script} draw {wildcards.figure}"
        " --input {input:q} --output {output:q} >{log:q} 2>&1"
