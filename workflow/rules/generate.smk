rule draw_truth:
    """The true parameters that all trials of some cells share."""
    output:
        f"{OUT}/cache/truths/{{name}}.npz",
    log:
        f"{OUT}/logs/draw_truth/{{name}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_of("truths"),
        runtime=minutes_of("truths"),
    params:
        run=RUN.command("draw_truth"),
    shell:
        "{params.run} truths/{wildcards.name} {output:q} >{log:q} 2>&1"


rule generate:
    """The samples of one batch of trials, kept until they have been used."""
    input:
        truth_of,
    output:
        temp(f"{OUT}/cache/cells/{{cell}}/{{batch}}.samples"),
    log:
        f"{OUT}/logs/generate/{{cell}}/{{batch}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_of("cells"),
        runtime=batch_minutes,
    params:
        run=RUN.command("generate"),
    shell:
        "{params.run} cells/{wildcards.cell} {output:q} >{log:q} 2>&1"
