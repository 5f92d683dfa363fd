rule analyse:
    """What `datarich effects` does, for one outcome of a file that the config lists."""
    output:
        [f"{OUT}/cache/analyses/{{name}}/{file}" for file in ANALYSIS_FILES],
    log:
        f"{OUT}/logs/analyse/{{name}}.log",
    conda:
        ENVIRONMENT
    resources:
        mem_mb=lambda wildcards, attempt: ANALYSES[wildcards.name].memory_mb * 2 ** (attempt - 1),
        runtime=lambda wildcards, attempt: ANALYSES[wildcards.name].memory_mb
        // 100
        * 2 ** (attempt - 1),
    params:
        run=command("analyse"),
        step=lambda wildcards: json.dumps(vars(ANALYSES[wildcards.name].step)),
    shell:
        "{params.run} {params.step:q} {output:q} >{log:q} 2>&1"


rule publish_analysis:
    """An analysis's tables and report under their stable names."""
    input:
        unpack(lambda wildcards: copies(analysis_files(wildcards.folder))),
    output:
        [f"{OUT}/analyses/{{folder}}/{file}" for file in ANALYSIS_FILES],
    log:
        f"{OUT}/logs/publish/analyses/{{folder}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=command("publish"),
    shell:
        "{params.run} {input.sources:q} --to {output:q} >{log:q} 2>&1"
