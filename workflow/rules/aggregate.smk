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
        experiment=lambda wildcards: EXPERIMENTS[wildcards.name],
    shell:
        "{SCRIPTS}/collect.py {OUTDIR.plan_file:q} {OUT:q} {params.experiment} >{log:q} 2>&1"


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
        figure=lambda wildcards: SUMMARIES[wildcards.name],
    shell:
        "{SCRIPTS}/summarize.py {OUTDIR.plan_file:q} {OUT:q} {params.figure} >{log:q} 2>&1"
