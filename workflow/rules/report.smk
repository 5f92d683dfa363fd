rule write_report:
    """All claims, the provenance, and one page with everything."""
    input:
        inputs_of("reports"),
    output:
        f"{OUT}/cache/reports/{{name}}/claims.csv",
        f"{OUT}/cache/reports/{{name}}/provenance.json",
        f"{OUT}/cache/reports/{{name}}/report.html",
    log:
        f"{OUT}/logs/write_report/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("write_report"),
    shell:
        "{params.run} reports/{wildcards.name} {output:q} >{log:q} 2>&1"


rule record_extensions:
    """The provenance of the extensions."""
    input:
        inputs_of("records"),
    output:
        f"{OUT}/cache/records/{{name}}.json",
    log:
        f"{OUT}/logs/record_extensions/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("record_extensions"),
    shell:
        "{params.run} records/{wildcards.name} {output:q} >{log:q} 2>&1"


rule compare_with_reference:
    """Fails unless the tables agree with the reference run's within Monte Carlo error."""
    input:
        lambda wildcards: RUN.target("all"),
        lambda wildcards: RUN.target("extensions") if RUN.has_extensions() else [],
    output:
        temp(touch(f"{OUT}/cache/verified")),
    log:
        f"{OUT}/logs/compare_with_reference/verdict.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("verify"),
    shell:
        "{params.run} verify {output:q} 2>&1 | tee {log:q}"


rule report_sweep:
    """A sweep's summary, plot and report."""
    input:
        inputs_of("sweeps"),
    output:
        [f"{OUT}/cache/sweeps/{{name}}/{file}" for file in SWEEP_FILES["sweeps"]],
    log:
        f"{OUT}/logs/report_sweep/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("report_sweep"),
    shell:
        "{params.run} sweeps/{wildcards.name} {output:q} >{log:q} 2>&1"


rule compare_methods:
    """The performance of a sweep's methods, with figures and a report."""
    input:
        inputs_of("comparisons"),
    output:
        [f"{OUT}/cache/comparisons/{{name}}/{file}" for file in SWEEP_FILES["comparisons"]],
    log:
        f"{OUT}/logs/compare_methods/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("report_sweep"),
    shell:
        "{params.run} comparisons/{wildcards.name} {output:q} >{log:q} 2>&1"


rule judge_readings:
    """Each claim's verdict under each reading of the text."""
    input:
        inputs_of("sensitivity"),
    output:
        f"{OUT}/cache/sensitivity/{{name}}/sensitivity.csv",
    log:
        f"{OUT}/logs/judge_readings/{{name}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=RUN.command("judge_readings"),
    shell:
        "{params.run} sensitivity/{wildcards.name} {output:q} >{log:q} 2>&1"
