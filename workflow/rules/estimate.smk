rule estimate:
    """The results of one batch of trials. Its priority keeps samples from piling up on disk."""
    input:
        samples=samples_of,
        truth=truth_of,
    output:
        f"{OUT}/cache/cells/{{cell}}/{{batch}}.npz",
    log:
        f"{OUT}/logs/estimate/{{cell}}/{{batch}}.log",
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=batch_memory,
        runtime=batch_minutes,
    params:
        run=command("estimate"),
        cell=cell_of,
    shell:
        "{params.run} {params.cell:q} {wildcards.batch} {output:q}"
        " --truth {input.truth:q} --samples {input.samples:q} >{log:q} 2>&1"
