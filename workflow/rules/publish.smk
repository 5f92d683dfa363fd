# Stable names are copies of the current keys' files. With `update`, Snakemake leaves it to the
# script to replace one, which it does only if nobody has changed it.


rule publish_figure:
    """A figure, its caption and its table."""
    input:
        sources_of("figures"),
    output:
        update(f"{OUT}/figures/{{name}}.pdf"),
        update(f"{OUT}/figures/{{name}}.txt"),
        report(
            update(f"{OUT}/figures/{{name}}.png"),
            caption="../report/figure.rst",
            category="Figures",
        ),
        report(
            update(f"{OUT}/tables/{{name}}.csv"), caption="../report/figure.rst", category="Tables"
        ),
    log:
        f"{OUT}/logs/publish/figures/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("publish"),
    shell:
        "{params.run} publish/figures/{wildcards.name} {output:q} >{log:q} 2>&1"


rule publish_sweep:
    """A sweep's report, figures, tables and trials."""
    input:
        sources_of("sweeps"),
    output:
        sweep_files("sweeps"),
    log:
        f"{OUT}/logs/publish/sweeps/{{name}}.log",
    wildcard_constraints:
        name=RUN.sweeps("sweeps"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("publish"),
    shell:
        "{params.run} publish/sweeps/{wildcards.name} {output:q} >{log:q} 2>&1"


# `use rule` does not carry `localrule` over.
localrules:
    publish_comparison,


use rule publish_sweep as publish_comparison with:
    output:
        sweep_files("comparisons"),
    wildcard_constraints:
        name=RUN.sweeps("comparisons"),


rule publish_analysis:
    """An analysis's tables and report."""
    input:
        sources_of("analyses"),
    output:
        [update(f"{OUT}/analyses/{{folder}}/{file}") for file in EFFECTS_FILES],
    log:
        f"{OUT}/logs/publish/analyses/{{folder}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("publish"),
    shell:
        "{params.run} publish/analyses/{wildcards.folder:q} {output:q} >{log:q} 2>&1"


rule publish_report:
    """The report, with its claims and provenance."""
    input:
        sources_of("report"),
    output:
        report(update(f"{OUT}/claims.csv"), caption="../report/claims.rst", category="Claims"),
        update(f"{OUT}/provenance.json"),
        update(f"{OUT}/report.html"),
    log:
        f"{OUT}/logs/publish/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("publish"),
    shell:
        "{params.run} publish/report {output:q} >{log:q} 2>&1"


rule publish_extensions:
    """The provenance of the extensions."""
    input:
        sources_of("extensions"),
    output:
        update(f"{OUT}/provenance_extensions.json"),
    log:
        f"{OUT}/logs/publish/extensions.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("publish"),
    shell:
        "{params.run} publish/extensions {output:q} >{log:q} 2>&1"


rule publish_theorems:
    """The report on the theorems, with its claims and provenance."""
    input:
        sources_of("theorems"),
    output:
        update(f"{OUT}/theorems/claims.csv"),
        update(f"{OUT}/theorems/provenance.json"),
        update(f"{OUT}/theorems/report.html"),
    log:
        f"{OUT}/logs/publish/theorems.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("publish"),
    shell:
        "{params.run} publish/theorems {output:q} >{log:q} 2>&1"


rule publish_sensitivity:
    """The verdicts under other readings."""
    input:
        sources_of("sensitivity"),
    output:
        update(f"{OUT}/sensitivity.csv"),
    log:
        f"{OUT}/logs/publish/sensitivity.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("publish"),
    shell:
        "{params.run} publish/sensitivity {output:q} >{log:q} 2>&1"
