import posixpath

from datarich.commands.files import EFFECTS_FILES
from datarich.commands.workflow import ENVIRONMENT, Run
from datarich.studies.engine.plan import SWEEP_FILES, batch_trials

RUN = Run(workflow, config)
OUT = RUN.root


wildcard_constraints:
    batch=r"\d+-\d+",
    name=r"[\w-]+",


onstart:
    RUN.begin()


onsuccess:
    RUN.end()


def inputs_of(stage):
    return lambda wildcards: RUN.inputs(f"{stage}/{wildcards[0]}")


def sources_of(kind):
    return lambda wildcards: RUN.sources(posixpath.join("publish", kind, *wildcards))


def memory_of(stage):
    return lambda wildcards, attempt: RUN.steps[f"{stage}/{wildcards[0]}"].memory_mb(attempt)


def minutes_of(stage):
    return lambda wildcards, attempt: RUN.steps[f"{stage}/{wildcards[0]}"].minutes(attempt)


def batch_minutes(wildcards, attempt):
    trials = len(batch_trials(wildcards.batch))
    return RUN.steps[f"cells/{wildcards.cell}"].minutes(attempt, trials)


def stored_samples(wildcards):
    stored = RUN.steps[f"cells/{wildcards.cell}"].settings["sample_bytes"]
    return f"{OUT}/cache/cells/{wildcards.cell}/{wildcards.batch}.samples" if stored else []


def truth_of(wildcards):
    return ancient(RUN.inputs(f"cells/{wildcards.cell}"))


def sweep_files(kind):
    files = {file: update(f"{OUT}/sweeps/{{name}}/{file}") for file in SWEEP_FILES[kind]}
    files["plot.png"] = report(files["plot.png"], caption="../report/sweep.rst", category="Sweeps")
    return [*files.values(), update(f"{OUT}/sweeps/{{name}}/trials.parquet")]
