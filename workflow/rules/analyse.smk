rule analyse:
    """What `datarich effects` does, for one outcome of a file that the config lists."""
    output:
        [f"{OUT}/cache/analyses/{{name}}/{file}" for file in EFFECTS_FILES],
    log:
        f"{OUT}/logs/analyse/{{name}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_of("analyses"),
        runtime=minutes_of("analyses"),
    params:
        run=RUN.command("analyse"),
    shell:
        "{params.run} analyses/{wildcards.name} {output:q} >{log:q} 2>&1"
