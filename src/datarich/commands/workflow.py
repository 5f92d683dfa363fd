"""What the Snakefile asks of the engine: the run's steps, their files and their commands."""

import os
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from datarich.commands.config_options import refuse_repeats, typed_outdir
from datarich.commands.progress import Progress
from datarich.core.locations import PIPELINE
from datarich.studies.engine.job import plain_errors
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.outdir import Outdir, package_link
from datarich.studies.engine.plan import TARGETS, Step, StoredSteps

ENVIRONMENT = PIPELINE / "envs" / "datarich.yaml"
# glibc otherwise returns freed arrays to the system, and each trial pays to map them again.
KEEP_MEMORY = f"MALLOC_MMAP_THRESHOLD_={2**25} MALLOC_TRIM_THRESHOLD_={2**28}"


class Run:
    """Made from Snakemake's `workflow` and `config`.

    Snakemake reads the Snakefile again inside each cluster job. There nothing is planned, and the
    job's own step is read from the output folder.
    """

    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._workflow = workflow
        methods = workflow.deployment_settings.deployment_method
        self._conda = any(method.name == "CONDA" for method in methods)
        typed = workflow.config_settings.config_args or []
        outdir = typed_outdir(config, workflow.config_settings.configfiles, typed)
        self.root = Path(str(outdir)).expanduser()
        self.steps: dict[str, Step] = StoredSteps(self.root)
        self._targets: dict[str, list[str]] = {name: [] for name in TARGETS}
        if workflow.is_main_process:
            with plain_errors():
                refuse_repeats(sys.argv[1:])
                self._plan(config | {"outdir": outdir})

    def _plan(self, config: dict[str, Any]) -> None:
        # Planning imports every study, which would cost a cluster job more memory than its work.
        from datarich.commands.analyses import analysis_steps
        from datarich.studies.engine.planner import Planner
        from datarich.studies.engine.schema import Config

        sys.path.insert(0, str(Path.cwd()))  # for a user's own study, as in every job
        config = Config.check(config) | {"outdir": str(self.root)}
        self._outdir = Outdir(self.root)
        environment = ENVIRONMENT.read_text("utf-8") if self._conda else ""
        keys = Keys(self.root, self._outdir.identity, environment)
        planner = Planner(config, keys, self._cores)
        for folder, step in analysis_steps(config, keys):
            planner.include(folder, step)
        self.steps = planner.steps
        self._targets = planner.targets
        self._progress = Progress(self._workflow, self.root, self.steps)

    @property
    def _cores(self) -> int:
        """A cluster counts as one, since its jobs wait in a queue and should not be short."""
        resources = self._workflow.resource_settings
        return 1 if resources.nodes not in (None, resources.cores) else resources.cores or 1

    def _paths(self, names: Iterable[str]) -> list[str]:
        return [f"{self.root}/{name}" for name in names]

    def outputs(self, steps: Iterable[str]) -> list[str]:
        return self._paths(output for name in steps for output in self.steps[name].outputs)

    def target(self, name: str) -> list[str]:
        return self.outputs(self._targets[name])

    def has_extensions(self) -> bool:
        """Whether this run is asked for the extensions, or finds them made and current."""
        step = self.steps.get("publish/extensions")
        asked = "extensions" in self._workflow.dag_settings.targets
        return step is not None and (asked or self._outdir.is_current(step))

    def inputs(self, step: str) -> list[str]:
        inputs = self.steps[step].inputs
        return self.outputs(self.steps[step].needs) if inputs is None else self._paths(inputs)

    def sweeps(self, kind: str) -> str:
        """A pattern for the names of the sweeps that publish this kind of files."""
        steps = [step for name, step in self.steps.items() if name.startswith(f"{kind}/")]
        return "|".join(step.settings["sweep"] for step in steps) or "(?!)"

    def sources(self, step: str) -> list[str]:
        """The inputs of a publishing step, which is forced to run unless its files are current.

        Snakemake alone would take any file under a stable name for a finished one.
        """
        if not self._outdir.is_current(self.steps[step]):
            self._workflow.dag.forcefiles.update(self.outputs([step]))
        return self._paths(self.steps[step].copies.values())

    def command(self, script: str) -> str:
        """For `shell:`, since `script:` would load Snakemake in every job."""
        folders = [str(Path.cwd()), os.getenv("PYTHONPATH")]
        folders += [str(package_link(self.root).parent)] if self._conda else []
        words = [
            "python" if self._conda else sys.executable,
            "-P",
            str(PIPELINE / "workflow" / "scripts" / f"{script}.py"),
            *(["--conda"] if self._conda else []),
            str(self.root.absolute()),
        ]
        imports = os.pathsep.join(filter(None, folders))
        return f"{KEEP_MEMORY} PYTHONPATH={shlex.quote(imports)} {shlex.join(words)}"

    def begin(self) -> None:
        outputs = [path for job in self._workflow.dag.needrun_jobs() for path in job.output]
        with plain_errors():
            for message in self._outdir.begin(self.steps, outputs, conda=self._conda):
                print(message, file=sys.stderr)

    def end(self) -> None:
        self._progress.end()
