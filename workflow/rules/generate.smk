rule draw_truth:
    """The true parameters that all trials of some cells share."""
    output:
        f"{OUT}/cache/truths/{{name}}.npz",
    log:
        f"{OUT}/logs/draw_truth/{{name}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards, attempt: TRUTHS[wildcards.name].memory_mb(attempt),
        runtime=lambda wildcards, attempt: TRUTHS[wildcards.name].minutes(1, attempt),
    params:
        run=command("draw_truth"),
        cell=lambda wildcards: TRUTHS[wildcards.name].specification,
    shell:
        "{params.run} {params.cell:q} {output:q} >{log:q} 2>&1"


rule generate:
    """The samples of one batch of trials, kept until they have been used."""
    input:
        truth=truth_of,
    output:
        temp(f"{OUT}/cache/cells/{{cell}}/{{batch}}.samples"),
    log:
        f"{OUT}/logs/generate/{{cell}}/{{batch}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=batch_memory,
        runtime=batch_minutes,
    params:
        run=command("generate"),
        cell=cell_of,
    shell:
        "{params.run} {params.cell:q} {wildcards.batch} {output:q}"
        " --truth {input.truth:q} >{log:q} 2>&1"
