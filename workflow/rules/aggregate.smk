checkpoint plan_round:
    """Under a goal for precision: the batches that cells need next, given their results so far."""
    input:
        results=lambda w: batch_files(w.experiment, PLAN.batches(w.experiment, w.key)),
    output:
        steps=f"{OUT}/cache/rounds/{{experiment}}-{{key}}.json",
    log:
        f"{OUT}/logs/plan_round/{{experiment}}-{{key}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("plan_round.py"),
    shell:
        "{params.script} plan_round {wildcards.experiment} {wildcards.key}"
        " --output {output:q} >{log:q} 2>&1"


rule collect:
    """All batches of one experiment, as a table with a row for each trial."""
    input:
        results=lambda wildcards: results_of(wildcards.experiment),
    output:
        trials=f"{OUT}/cache/trials/{{experiment}}-{{key}}.parquet",
        seconds=f"{OUT}/cache/trials/{{experiment}}-{{key}}.seconds",
    log:
        f"{OUT}/logs/collect/{{experiment}}-{{key}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("collect.py"),
    shell:
        "{params.script} collect {wildcards.experiment} {wildcards.key}"
        " --input {input:q} --output {output:q} >{log:q} 2>&1"


rule summarize:
    """A figure's numbers and verdicts, by `table` and `claims` in its `summary` module."""
    input:
        trials=lambda wildcards: trials_of(experiments_of(wildcards.figure)),
    output:
        table=f"{OUT}/cache/tables/{{figure}}-{{key}}/table.csv",
        claims=f"{OUT}/cache/tables/{{figure}}-{{key}}/claims.csv",
    log:
        f"{OUT}/logs/summarize/{{figure}}-{{key}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("summarize.py"),
    shell:
        "{params.script} summarize {wildcards.figure} {wildcards.key}"
        " --input {input:q} --output {output:q} >{log:q} 2>&1"
