rule draw:
    """A figure, from its table alone."""
    input:
        lambda wildcards: out(PLAN.figures[PLOTS[wildcards.name]].table),
    output:
        f"{OUT}/cache/figures/{{name}}/figure.pdf",
        f"{OUT}/cache/figures/{{name}}/figure.png",
    log:
        f"{OUT}/logs/draw/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=command("draw"),
        plan=OUTDIR.plan_file,
        figure=lambda wildcards: PLOTS[wildcards.name],
    shell:
        "{params.run} {params.plan:q} {params.figure} >{log:q} 2>&1"


rule publish_figure:
    """The current figure and table under their stable names."""
    input:
        unpack(lambda wildcards: copies(figure_files(wildcards.name))),
    output:
        f"{OUT}/figures/{{name}}.pdf",
        report(f"{OUT}/figures/{{name}}.png", caption="../report/figure.rst", category="Figures"),
        report(f"{OUT}/tables/{{name}}.csv", caption="../report/figure.rst", category="Tables"),
    log:
        f"{OUT}/logs/publish/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=command("publish"),
    shell:
        "{params.run} {input.sources:q} --to {output:q} >{log:q} 2>&1"


rule publish_sweep:
    """A sweep's plot, summary and trials under their stable names."""
    input:
        unpack(lambda wildcards: copies(sweep_files(wildcards.name))),
    output:
        f"{OUT}/sweeps/{{name}}/plot.pdf",
        report(f"{OUT}/sweeps/{{name}}/plot.png", caption="../report/sweep.rst", category="Sweeps"),
        f"{OUT}/sweeps/{{name}}/summary.csv",
        f"{OUT}/sweeps/{{name}}/trials.parquet",
    log:
        f"{OUT}/logs/publish/sweeps/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=command("publish"),
    shell:
        "{params.run} {input.sources:q} --to {output:q} >{log:q} 2>&1"
