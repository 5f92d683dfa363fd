# Chapter 4's samples would take over 100 GB, so by default they are streamed to `estimate`.
transient = temp if PLAN.stores_samples else pipe


rule generate:
    """Each trial's truth and sample in one batch, by its study's `draw_truth` and `generate`."""
    output:
        samples=transient(f"{OUT}/cache/samples/{{experiment}}/{{batch}}.pickle"),
    log:
        f"{OUT}/logs/generate/{{experiment}}/{{batch}}.log",
    group:
        "batch"
    conda:
        ENVIRONMENT
    threads: 1 if PLAN.stores_samples else 0  # A stream shares the core of the job that reads it.
    params:
        script=PLAN.script("generate.py"),
    shell:
        "OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1 VECLIB_MAXIMUM_THREADS=1"
        " {params.script} generate {wildcards.experiment} {wildcards.batch}"
        " --output {output:q} >{log:q} 2>&1"


PLAN.without_resources("generate", "estimate")
