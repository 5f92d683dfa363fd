rule collect:
    """One experiment's batches, as a table with a row for each trial."""
    input:
        inputs_of("trials"),
    output:
        f"{OUT}/cache/trials/{{name}}.parquet",
        f"{OUT}/cache/trials/{{name}}.seconds",
    log:
        f"{OUT}/logs/collect/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("collect"),
    shell:
        "{params.run} trials/{wildcards.name} {output:q} >{log:q} 2>&1"


rule summarize:
    """The numbers that a figure draws, with Monte Carlo errors, and its claims' verdicts."""
    input:
        inputs_of("tables"),
    output:
        f"{OUT}/cache/tables/{{name}}/table.csv",
        f"{OUT}/cache/tables/{{name}}/claims.csv",
    log:
        f"{OUT}/logs/summarize/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("summarize"),
    shell:
        "{params.run} tables/{wildcards.name} {output:q} >{log:q} 2>&1"
