rule estimate:
    """The results of one batch of trials. Its priority keeps samples from piling up on disk."""
    input:
        stored_samples,
        truth_of,
    output:
        f"{OUT}/cache/cells/{{cell}}/{{batch}}.npz",
    log:
        f"{OUT}/logs/estimate/{{cell}}/{{batch}}.log",
    priority: 1
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_of("cells"),
        runtime=batch_minutes,
    params:
        run=RUN.command("estimate"),
    shell:
        "{params.run} cells/{wildcards.cell} {output:q} >{log:q} 2>&1"


rule estimate_pack:
    """The results of several small batches, which would not be worth a job each."""
    output:
        temp(f"{OUT}/cache/packs/{{name}}.done"),
    log:
        f"{OUT}/logs/estimate_pack/{{name}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_of("packs"),
        runtime=minutes_of("packs"),
    params:
        run=RUN.command("estimate_pack"),
    shell:
        "{params.run} packs/{wildcards.name} {output:q} >{log:q} 2>&1"
