rule draw:
    """A figure, from its table alone."""
    input:
        inputs_of("figures"),
    output:
        f"{OUT}/cache/figures/{{name}}/figure.pdf",
        f"{OUT}/cache/figures/{{name}}/figure.png",
        f"{OUT}/cache/figures/{{name}}/caption.txt",
    log:
        f"{OUT}/logs/draw/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("draw"),
    shell:
        "{params.run} figures/{wildcards.name} {output:q} >{log:q} 2>&1"
