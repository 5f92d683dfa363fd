rule write_report:
    """The claims of the figures under `run`, the provenance, and one page with everything."""
    input:
        claims=lambda _: summaries_of(PLAN.config["run"], "claims"),
        tables=expand(rules.draw.output.table, figure=PLAN.config["run"]),
        images=expand(rules.draw.output.png, figure=PLAN.config["run"]),
        captions=expand(rules.draw.output.caption, figure=PLAN.config["run"]),
        stale=stale("write_report"),
    output:
        claims=report(
            update(f"{OUT}/claims.csv"), caption="../report/claims.rst", category="Claims"
        ),
        provenance=update(f"{OUT}/provenance.json"),
        page=update(f"{OUT}/report.html"),
    log:
        f"{OUT}/logs/write_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("write_report.py"),
    shell:
        "{params.script} write_report --input {input:q} --output {output:q} >{log:q} 2>&1"


rule write_theorems_report:
    """The same for the figures under `theorems`."""
    input:
        claims=lambda _: summaries_of(PLAN.config["theorems"], "claims"),
        tables=expand(rules.draw.output.table, figure=PLAN.config["theorems"]),
        images=expand(rules.draw.output.png, figure=PLAN.config["theorems"]),
        captions=expand(rules.draw.output.caption, figure=PLAN.config["theorems"]),
        stale=stale("write_theorems_report"),
    output:
        claims=update(f"{OUT}/theorems/claims.csv"),
        provenance=update(f"{OUT}/theorems/provenance.json"),
        page=update(f"{OUT}/theorems/report.html"),
    log:
        f"{OUT}/logs/write_theorems_report.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("write_report.py"),
    shell:
        "{params.script} write_theorems_report --input {input:q} --output {output:q} >{log:q} 2>&1"


rule record_extensions:
    """The provenance of the figures under `extensions`."""
    input:
        tables=expand(rules.draw.output.table, figure=PLAN.config["extensions"]),
        stale=stale("record_extensions"),
    output:
        provenance=update(f"{OUT}/provenance_extensions.json"),
    log:
        f"{OUT}/logs/record_extensions.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("record_extensions.py"),
    shell:
        "{params.script} record_extensions --input {input:q} --output {output:q} >{log:q} 2>&1"


rule judge_readings:
    """Each claim's verdict under our reading of the text, and under each of the `readings`."""
    input:
        ours=lambda _: summaries_of(PLAN.config["run"], "claims"),
        others=lambda _: summaries_of(PLAN.readings, "claims"),
        stale=stale("judge_readings"),
    output:
        verdicts=update(f"{OUT}/sensitivity.csv"),
    log:
        f"{OUT}/logs/judge_readings.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("judge_readings.py"),
    shell:
        "{params.script} judge_readings --input {input:q} --output {output:q} >{log:q} 2>&1"


rule compare_with_reference:
    """Fails unless the tables agree with the reference run's within Monte Carlo error."""
    input:
        tables=rules.write_report.input.tables,
        provenance=rules.write_report.output.provenance,
        extensions=lambda _: PLAN.if_asked_for_or_made("extensions", rules.record_extensions.output),
    output:
        verified=temp(touch(f"{OUT}/cache/verified")),
    log:
        f"{OUT}/logs/compare_with_reference.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("compare_with_reference.py"),
    shell:
        "{params.script} compare_with_reference --input {input:q} --output {output:q} 2>&1 | tee {log:q}"
