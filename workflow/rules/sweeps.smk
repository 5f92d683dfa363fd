rule report_sweep:
    """A sweep of a study's own results: their means, a plot and a report."""
    input:
        trials=lambda wildcards: trials_of([wildcards.sweep]),
        seconds=lambda wildcards: trials_of([wildcards.sweep], "seconds"),
        stale=stale("report_sweep"),
    output:
        page=update(f"{OUT}/sweeps/{{sweep}}/report.html"),
        trials=update(f"{OUT}/sweeps/{{sweep}}/trials.parquet"),
        summary=update(f"{OUT}/sweeps/{{sweep}}/summary.csv"),
        pdf=update(f"{OUT}/sweeps/{{sweep}}/plot.pdf"),
        png=report(
            update(f"{OUT}/sweeps/{{sweep}}/plot.png"),
            caption="../report/sweep.rst",
            category="Sweeps",
        ),
    log:
        f"{OUT}/logs/report_sweep/{{sweep}}.log",
    wildcard_constraints:
        sweep=PLAN.pattern("report_sweep"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("report_sweep.py"),
    shell:
        "{params.script} report_sweep {wildcards.sweep}"
        " --input {input:q} --output {output:q} >{log:q} 2>&1"


rule compare_methods:
    """A sweep with `methods`: their performance, its figures and a report."""
    input:
        trials=lambda wildcards: trials_of([wildcards.sweep]),
        seconds=lambda wildcards: trials_of([wildcards.sweep], "seconds"),
        stale=stale("compare_methods"),
    output:
        page=update(f"{OUT}/sweeps/{{sweep}}/report.html"),
        trials=update(f"{OUT}/sweeps/{{sweep}}/trials.parquet"),
        performance=update(f"{OUT}/sweeps/{{sweep}}/performance.csv"),
        latex=update(f"{OUT}/sweeps/{{sweep}}/performance.tex"),
        comparisons=update(f"{OUT}/sweeps/{{sweep}}/comparisons.csv"),
        zip_pdf=update(f"{OUT}/sweeps/{{sweep}}/zip.pdf"),
        zip_png=update(f"{OUT}/sweeps/{{sweep}}/zip.png"),
        pdf=update(f"{OUT}/sweeps/{{sweep}}/plot.pdf"),
        png=report(
            update(f"{OUT}/sweeps/{{sweep}}/plot.png"),
            caption="../report/sweep.rst",
            category="Sweeps",
        ),
    log:
        f"{OUT}/logs/compare_methods/{{sweep}}.log",
    wildcard_constraints:
        sweep=PLAN.pattern("compare_methods"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=PLAN.script("report_sweep.py"),
    shell:
        "{params.script} compare_methods {wildcards.sweep}"
        " --input {input:q} --output {output:q} >{log:q} 2>&1"
