rule collect:
    """One experiment's batches, as a table with a row for each trial."""
    input:
        batches_of,
    output:
        f"{OUT}/cache/trials/{{name}}.parquet",
    log:
        f"{OUT}/logs/collect/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=command("collect"),
        plan=OUTDIR.plan_file,
        experiment=lambda wildcards: EXPERIMENTS[wildcards.name],
    shell:
        "{params.run} {params.plan:q} {params.experiment} >{log:q} 2>&1"


rule summarize:
    """The numbers that a figure draws, with Monte Carlo errors, and its claims' verdicts."""
    input:
        trials_of,
    output:
        f"{OUT}/cache/tables/{{name}}/table.csv",
        f"{OUT}/cache/tables/{{name}}/claims.csv",
    log:
        f"{OUT}/logs/summarize/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=command("summarize"),
        plan=OUTDIR.plan_file,
        figure=lambda wildcards: SUMMARIES[wildcards.name],
    shell:
        "{params.run} {params.plan:q} {params.figure} >{log:q} 2>&1"
