rule write_report:
    """All claims, the provenance, and one page with everything."""
    input:
        report_inputs,
    output:
        out(*(f"cache/reports/{PLAN.report or 'none'}/{name}" for name in REPORT_FILES)),
    log:
        f"{OUT}/logs/write_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=command("write_report"),
        plan=OUTDIR.plan_file,
        departures=DEPARTURES,
        version=SNAKEMAKE_VERSION,
    shell:
        "{params.run} {params.plan:q} {params.departures:q}" " {params.version} >{log:q} 2>&1"


rule publish_report:
    """The current report under its stable names."""
    input:
        unpack(lambda wildcards: copies(REPORT_FILES)),
    output:
        report(f"{OUT}/claims.csv", caption="../report/claims.rst", category="Claims"),
        f"{OUT}/provenance.json",
        f"{OUT}/report.html",
    log:
        f"{OUT}/logs/publish_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=command("publish"),
    shell:
        "{params.run} {input.sources:q} --to {output:q} >{log:q} 2>&1"


rule compare_with_reference:
    """Fails unless the tables agree with the reference run's within Monte Carlo error."""
    input:
        default_targets(),
        provenance=out("provenance.json"),
    output:
        temp(touch(f"{OUT}/cache/verified")),
    log:
        f"{OUT}/logs/verify.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        run=command("verify"),
        reference=ROOT / "results" / "reference",
    shell:
        "{params.run} {input.provenance:q} {params.reference:q} 2>&1 | tee {log:q}"
