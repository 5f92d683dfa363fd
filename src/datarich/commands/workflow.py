"""What the rules ask of the engine: batches, keys, resources and the command of a script."""

import os
import pickle
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from datarich.commands.config_options import refuse_duplicate_keys, refuse_repeats, typed_outdir
from datarich.commands.forecast import forecast
from datarich.commands.snakemake_internals import PlannedJob, Snakemake
from datarich.core.locations import PACKAGE, PIPELINE
from datarich.studies.engine.job import plain_errors
from datarich.studies.engine.outdir import Outdir, package_link
from datarich.studies.engine.plan import Step, StoredSteps, step_name

ENVIRONMENT = PIPELINE / "envs" / "datarich.yaml"
# glibc otherwise returns freed arrays to the system, and each trial pays to map them again.
KEEP_MEMORY = f"MALLOC_MMAP_THRESHOLD_={2**25} MALLOC_TRIM_THRESHOLD_={2**28}"


def _checkout() -> Path | None:
    """The folder that holds the package, if that is a checkout, which need not be installed."""
    return PACKAGE.parent if PACKAGE.is_relative_to(PIPELINE) else None


def _import_path(package: Path | None) -> str:
    """With the working folder first, for a user's own study."""
    return os.pathsep.join(map(str, filter(None, [Path.cwd(), os.getenv("PYTHONPATH"), package])))


class Plan:
    """Made from Snakemake's `workflow` and `config`.

    Snakemake reads the Snakefile again inside each cluster job. There nothing is planned, and the
    job's own step is read from the output folder.
    """

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._snakemake = snakemake = Snakemake(workflow)
        outdir = typed_outdir(config, snakemake.config_files, snakemake.config_arguments)
        self.outdir = Path(str(outdir)).expanduser()
        self.config = config
        self.has_own_work = "sweeps" in config or "analyses" in config
        self.stores_samples = str(config["store_samples"]).strip().lower() == "true"
        self._steps: dict[str, Step] = StoredSteps(self.outdir)
        self._keyed: dict[tuple[str, str], Step] = {}
        if snakemake.is_main_process:
            with plain_errors():
                refuse_repeats(sys.argv[1:])
                for file in snakemake.config_files:
                    refuse_duplicate_keys(file)
                self._plan(config | {"outdir": outdir})
            snakemake.follow_job_counts(self._forecast)

    def _plan(self, config: dict[str, Any]) -> None:
        snakemake = self._snakemake
        self._folder = Outdir(self.outdir)
        environment = ENVIRONMENT.read_text("utf-8") if snakemake.uses_conda else ""
        question = {
            "config": config,
            "outdir": self.outdir,
            "context": [self._folder.identity, environment],
            "cores": snakemake.cores,
            "snakemake": metadata.version("snakemake"),
        }
        with tempfile.NamedTemporaryFile() as answer:
            python = snakemake.injected_python or sys.executable
            command = [python, "-P", "-m", "datarich.commands.planning", answer.name]
            settings = os.environ | {"PYTHONPATH": _import_path(_checkout())}
            done = subprocess.run(command, input=pickle.dumps(question), stdout=2, env=settings)
            if done.returncode:
                sys.exit(done.returncode)  # It has said why.
            self.config, self._steps, self._keyed = pickle.load(answer)

    def step(self, rule: str, wildcards: Iterable[str]) -> Step:
        return self._steps[step_name(rule, wildcards)]

    def key(self, rule: str, name: str) -> str:
        """That of the rule's files for an experiment or a figure, as settings and code now are."""
        return self._keyed[rule, name].key

    def batches(self, experiment: str) -> list[str]:
        return [name.rpartition("/")[2] for name in self._keyed["collect", experiment].needs]

    def names(self, rule: str) -> list[str]:
        """The values of its one wildcard."""
        return [n.removeprefix(f"{rule}/") for n in self._steps if n.startswith(f"{rule}/")]

    def pattern(self, rule: str) -> str:
        """A constraint that only those values meet."""
        return "|".join(map(re.escape, self.names(rule))) or "(?!)"

    @property
    def readings(self) -> list[str]:
        """Those of the figures under `run`."""
        return list(self._steps["judge_readings"].settings["choices"])

    def script(self, name: str) -> str:
        """The command that runs it. `script:` would load Snakemake itself in every job."""
        conda = self._snakemake.uses_conda
        words = [
            "python" if conda else sys.executable,
            "-P",
            str(PIPELINE / "workflow" / "scripts" / name),
            *(["--conda"] if conda else []),
            str(self.outdir.absolute()),
        ]
        imports = _import_path(package_link(self.outdir).parent if conda else _checkout())
        return f"{KEEP_MEMORY} PYTHONPATH={shlex.quote(imports)} {shlex.join(words)}"

    def remake_if_stale(
        self, rule: str, wildcards: Mapping[str, str], outputs: Iterable[str]
    ) -> list[str]:
        """Snakemake alone would take any file under a result's name for a finished one."""
        if not self._snakemake.is_main_process:
            return []
        name = step_name(rule, dict(wildcards.items()).values())
        if name not in self._steps:
            sys.exit(f"error: this config plans no job {name}, as it has sweeps or analyses")
        results = [str(output).format(**dict(wildcards.items())) for output in outputs]
        if not self._folder.is_current(results, self._steps[name].key):
            self._snakemake.force(results)
        return []

    def if_asked_for_or_made(self, target: str, outputs: list[str]) -> list[str]:
        """The record of a target's figures, unless that would add work that was not asked for."""
        made = self._folder.is_current(outputs, self._steps[f"record_{target}"].key)
        return list(outputs) if made or target in self._snakemake.targets else []

    def _jobs(self) -> list[tuple[PlannedJob, Step]]:
        named = ((job, step_name(job.rule, job.wildcards)) for job in self._snakemake.jobs())
        return [(job, self._steps[name]) for job, name in named if name in self._steps]

    def _forecast(self) -> str:
        return forecast([step for _, step in self._jobs()])

    def begin(self) -> None:
        self._results = [job.outputs for job, step in self._jobs() if step.published]
        paths = [path for outputs in self._results for path in outputs]
        with plain_errors():
            self._folder.begin(self._steps.values(), paths, conda=self._snakemake.uses_conda)

    def end(self) -> None:
        """Name the results: reports, and what has none."""
        if self._snakemake.only_touches:
            return
        for outputs in sorted(self._results):
            page = next((path for path in outputs if path.endswith(".html")), outputs[0])
            print(f"Wrote {page}", file=sys.stderr)
