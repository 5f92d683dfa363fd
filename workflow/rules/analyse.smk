rule analyse:
    """What `datarich effects` does. An `analysis` is "name/outcome", from the config's `analyses`."""
    input:
        data=lambda wildcards: ancient(list(PLAN.step("analyse", wildcards).files)),
        stale=stale("analyse"),
    output:
        [update(f"{OUT}/analyses/{{analysis}}/{file}") for file in EFFECTS_FILES],
    log:
        f"{OUT}/logs/analyse/{{analysis}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=memory_of("analyse"),
        runtime=minutes_of("analyse"),
    params:
        script=PLAN.script("analyse.py"),
    shell:
        "{params.script} analyse {wildcards.analysis:q}"
        " --input {input:q} --output {output:q} >{log:q} 2>&1"
