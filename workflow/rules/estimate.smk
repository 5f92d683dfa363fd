rule estimate:
    """The results on each sample of one batch, by its study's `estimate` or a sweep's method."""
    input:
        samples=f"{OUT}/cache/samples/{{experiment}}/{{batch}}.pickle",
    output:
        results=f"{OUT}/cache/results/{{experiment}}/{{batch}}.npz",
    log:
        f"{OUT}/logs/estimate/{{experiment}}/{{batch}}.log",
    priority: 1  # so that stored samples do not pile up
    group:
        "batch"
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_of("estimate"),
        runtime=minutes_of("estimate"),
        attempt=lambda wildcards, attempt: attempt,
    params:
        script=PLAN.script("estimate.py"),
    shell:
        "{params.script} estimate {wildcards.experiment} {wildcards.batch} --attempt {resources.attempt}"
        " --input {input:q} --output {output:q} >{log:q} 2>&1"
