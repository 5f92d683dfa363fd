"""What the rules ask of the engine: batches, keys, resources and the command of a script."""

import json
import os
import pickle
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from datarich.commands.config_options import refuse_duplicate_keys, refuse_repeats, typed_outdir
from datarich.commands.forecast import forecast
from datarich.commands.snakemake_internals import PlannedJob, Snakemake
from datarich.core.errors import ConfigError
from datarich.core.locations import PACKAGE, PIPELINE
from datarich.studies.engine.job import plain_errors
from datarich.studies.engine.outdir import Outdir, package_link
from datarich.studies.engine.plan import Step, StoredSteps, step_name, write_steps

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
    job's own step is read from the output folder. The target `partial` only reads the `run_folder`,
    and has an `outdir` of its own, so that it can be made while a run goes on.
    """

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._snakemake = snakemake = Snakemake(workflow)
        outdir = typed_outdir(config, snakemake.config_files, snakemake.config_arguments)
        self.run_folder = Path(str(outdir)).expanduser()
        self.is_partial = "partial" in sys.argv and "partial" in snakemake.targets
        self.outdir = self.run_folder / "partial" if self.is_partial else self.run_folder
        self._begun = False
        self.config = config
        self.has_own_work = "sweeps" in config or "analyses" in config
        self.stores_samples = str(config["store_samples"]).strip().lower() == "true"
        self._steps: dict[str, Step] = StoredSteps(self.outdir)
        self._keyed: dict[tuple[str, str], Step] = {}
        if snakemake.is_main_process:
            with plain_errors():
                refuse_repeats(sys.argv[1:])
                if self.is_partial and len(snakemake.targets) > 1:
                    raise ConfigError("partial", "must be the only target")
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
            "outdir": self.run_folder,
            "partial": self.outdir if self.is_partial else None,
            "context": [
                Outdir(self.run_folder).identity if self.is_partial else self._folder.identity,
                environment,
            ],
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

    def batches(self, experiment: str, round_key: str = "") -> list[str]:
        """All that are planned so far, or those that a round is planned from."""
        collection = self._keyed["collect", experiment]
        step = self.step("plan_round", [experiment, round_key]) if round_key else collection
        return [name.rpartition("/")[2] for name in step.needs]

    def next_round(self, experiment: str) -> str | None:
        """The key of the job that plans it, unless the experiment's batches are all planned."""
        step = self._keyed.get(("plan_round", experiment))
        return step.name.rpartition("/")[2] if step else None

    def add_round(self, experiment: str, planned: str) -> None:
        """From the file that `plan_round` wrote."""
        answer = json.loads(Path(planned).read_bytes())
        batches = [Step(**fields) for fields in answer["batches"]]
        collection = replace(self._keyed["collect", experiment], needs=[s.name for s in batches])
        self._keyed["collect", experiment] = collection
        self._steps |= {step.name: step for step in [*batches, collection]}
        del self._keyed["plan_round", experiment]
        if answer["later"]:
            later = Step(**answer["later"])
            self._keyed["plan_round", experiment] = self._steps[later.name] = later
        if self._begun:
            self._store()

    def _store(self) -> None:
        write_steps(self.outdir, self._steps.values(), self._snakemake.attempts)

    def without_resources(self, rule: str, partner: str) -> None:
        """The rule shares a cluster job with its `partner`, whose requests are to be the job's."""
        if self._snakemake.has_stated_resources(rule):
            sys.exit(f"error: {rule} runs in the job of {partner}; set the resources of {partner}")
        self._snakemake.clear_resources(rule)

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
            self._folder.begin(paths, conda=self._snakemake.uses_conda)
            self._store()
        self._begun = True

    def end(self) -> None:
        """Name the results: reports, and what has none."""
        if self._snakemake.only_touches:
            return
        for outputs in sorted(self._results):
            page = next((path for path in outputs if path.endswith(".html")), outputs[0])
            print(f"Wrote {page}", file=sys.stderr)
