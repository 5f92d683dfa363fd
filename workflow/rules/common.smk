import inspect
import json
import os
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path

import yaml
from snakemake import __version__ as SNAKEMAKE_VERSION
from snakemake.settings.types import DeploymentMethod

import datarich
from datarich.core.errors import DatarichError
from datarich.studies.engine.batches import cover, parse_range
from datarich.studies.engine.config import validate
from datarich.studies.engine.outdir import Outdir
from datarich.studies.engine.plan import ANALYSIS_FILES, REPORT_FILES
from datarich.studies.engine.planner import make_plan


@contextmanager
def plain_errors():
    """Exit with the message alone, where Snakemake would add a traceback."""
    try:
        yield
    except (DatarichError, OSError) as error:
        sys.exit(f"error: {error}")


ROOT = Path(workflow.basedir)
PACKAGE = Path(datarich.__file__).parent
ENVIRONMENT = ROOT / "envs" / "datarich.yaml"
DEPARTURES = ROOT / "docs" / "departures.md"

# A user's own study is found in the working folder, by this process and by every job.
sys.path.insert(0, os.getcwd())

with plain_errors():
    SCHEMA = yaml.safe_load((ROOT / "workflow" / "schemas" / "config.yaml").read_bytes())
    CONFIG = validate(config, SCHEMA)
    IN_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    PLAN = make_plan(
        CONFIG,
        environment=ENVIRONMENT.read_text("utf-8") if IN_CONDA else "",
        pages="".join(
            path.read_text("utf-8")
            for path in [DEPARTURES, *sorted((PACKAGE / "figures" / "templates").iterdir())]
        ),
    )
    OUTDIR = Outdir(str(CONFIG["outdir"]), PLAN)

OUT = str(OUTDIR.root)
# A conda job gets this package through a link, and not the libraries that are installed beside it.
LINK = OUTDIR.root.absolute() / "cache" / "import" / "datarich"
IMPORT_PATH = [os.getcwd(), os.getenv("PYTHONPATH"), IN_CONDA and str(LINK.parent)]
PYTHON = "python" if IN_CONDA else shlex.quote(sys.executable)
TASKS = {task.name: task for e in PLAN.experiments.values() for task in e.tasks}
TRUTHS = {task.truth: task for task in TASKS.values()}
EXPERIMENTS = {experiment.name: name for name, experiment in PLAN.experiments.items()}
ANALYSES = {analysis.step.name: analysis for analysis in PLAN.analyses.values()}
SUMMARIES = {figure.summary.name: name for name, figure in PLAN.figures.items()}
PLOTS = {figure.plot.name: name for name, figure in PLAN.figures.items()}


wildcard_constraints:
    batch=r"\d+-\d+",
    name=r"[\w-]+",


onstart:
    with plain_errors():
        OUTDIR.begin()
        if IN_CONDA:
            LINK.parent.mkdir(exist_ok=True)
            LINK.unlink(missing_ok=True)
            LINK.symlink_to(PACKAGE)


def command(script):
    """A shell command, since `script:` would rerun a job whenever its file is touched."""
    path = shlex.quote(str(ROOT / "workflow" / "scripts" / f"{script}.py"))
    imports = shlex.quote(os.pathsep.join(filter(None, IMPORT_PATH)))
    return f"PYTHONPATH={imports} {PYTHON} -P {path}"


def out(*paths):
    return [f"{OUT}/{path}" for path in paths]


def figure_files(name):
    return [f"figures/{name}.pdf", f"figures/{name}.png", f"tables/{name}.csv"]


def sweep_files(name):
    files = ["plot.pdf", "plot.png", "summary.csv", "trials.parquet"]
    return [f"sweeps/{name}/{file}" for file in files]


def analysis_files(folder):
    return [f"analyses/{folder}/{file}" for file in ANALYSIS_FILES]


def figure_targets(key):
    return out(*(file for name in CONFIG[key] for file in figure_files(name)))


def default_targets():
    return figure_targets("run") + out(*REPORT_FILES) if PLAN.report else out(*OUTDIR.published)


def copies(names):
    """The inputs of a job that gives keyed files their stable names."""
    return {
        "sources": out(*(OUTDIR.published[name] for name in names)),
        "reminder": OUTDIR.reminder(names),
    }


def per_job(function):
    """Snakemake inspects these on every call, which is much of the time of a large dry run."""
    function.__signature__ = inspect.signature(function)
    return function


@per_job
def cell_of(wildcards):
    return TASKS[wildcards.cell].specification


@per_job
def truth_of(wildcards):
    truth = TASKS[wildcards.cell].truth
    return ancient(out(f"cache/truths/{truth}.npz")) if truth else []


@per_job
def samples_of(wildcards):
    task = TASKS[wildcards.cell]
    return out(f"{task.folder}/{wildcards.batch}.samples") if task.stores_samples else []


def batches_of(wildcards):
    experiment = PLAN.experiments[EXPERIMENTS[wildcards.name]]
    return [
        f"{OUT}/{task.folder}/{batch}.npz"
        for task in experiment.tasks
        for batch in cover(OUTDIR.root / task.folder, experiment.trials, task.batch_size)
    ]


def trials_of(wildcards):
    figure = PLAN.figures[SUMMARIES[wildcards.name]]
    return out(*(PLAN.experiments[name].table for name in figure.experiments))


def report_inputs(wildcards):
    figures = [PLAN.figures[name] for name in CONFIG["run"]]
    return out(*(path for figure in figures for path in (figure.claims, figure.image("png"))))


@per_job
def batch_memory(wildcards, attempt):
    return TASKS[wildcards.cell].memory_mb(attempt)


@per_job
def batch_minutes(wildcards, attempt):
    return TASKS[wildcards.cell].minutes(len(parse_range(wildcards.batch)), attempt)
