"""All that is read from, or done to, Snakemake beyond its documented interface.

pyproject.toml bounds Snakemake's version for the sake of this module.
"""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class PlannedJob:
    rule: str
    wildcards: list[str]
    outputs: list[str]


class Snakemake:
    """From the `workflow` of a Snakefile."""

    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow

    @property
    def is_main_process(self) -> bool:
        """It is not, when Snakemake reads the Snakefile again inside a cluster job."""
        return self._workflow.is_main_process

    @property
    def uses_conda(self) -> bool:
        methods = self._workflow.deployment_settings.deployment_method
        return any(method.name == "CONDA" for method in methods)

    @property
    def injected_python(self) -> str | None:
        """That of the environment which the Snakefile's own `conda:` made, if it made one."""
        injected = self._workflow.injected_conda_envs
        return f"{injected[0].env.path}/bin/python" if injected else None

    @property
    def config_files(self) -> list[Path]:
        """Those that were given on the command line."""
        return list(map(Path, self._workflow.config_settings.configfiles))

    @property
    def config_arguments(self) -> list[str]:
        """The values of --config, as they were typed."""
        return list(self._workflow.config_settings.config_args or [])

    @property
    def cores(self) -> int:
        """A cluster counts as one, since its jobs wait in a queue and should not be short."""
        resources = self._workflow.resource_settings
        return 1 if resources.nodes not in (None, resources.cores) else resources.cores or 1

    @property
    def targets(self) -> list[str]:
        """From the command line, since the workflow learns them only after the Snakefile."""
        from snakemake.cli import get_argument_parser

        return list(get_argument_parser().parse_known_args(sys.argv[1:])[0].targets)

    @property
    def attempts(self) -> int:
        """At a job that fails. That is known once the jobs are being chosen."""
        return 1 + (self._workflow.execution_settings.retries or 0)

    def clear_resources(self, rule: str) -> None:
        """Even of the defaults. A group job adds up its members' numbers, such as an account's."""
        found = self._workflow.get_rule(rule)
        kept = {n: v for n, v in found.resources.items() if n in ("_cores", "_nodes", "tmpdir")}
        found.resources = type(found.resources)(kept)

    def has_stated_resources(self, rule: str) -> bool:
        return rule in self._workflow.resource_settings.overwrite_resources

    @property
    def only_touches(self) -> bool:
        """Whether it runs with --touch. That is known once the jobs are being chosen."""
        return self._workflow.executor_plugin is not None and self._workflow.touch

    def jobs(self) -> Iterator[PlannedJob]:
        """Those that are to run."""
        for job in self._workflow.dag.needrun_jobs(exclude_finished=False):
            yield PlannedJob(job.rule.name, list(job.wildcards), list(map(str, job.output)))

    def force(self, files: Iterable[str]) -> None:
        """Have the job that writes them run, as --forcerun does. It is for input functions."""
        self._workflow.dag.forcefiles.update(files)

    def follow_job_counts(self, text: Callable[[], str]) -> None:
        """Add the text to the table of jobs, which a dry run prints too."""

        def extend(record: logging.LogRecord) -> bool:
            if getattr(getattr(record, "event", None), "value", "") == "run_info":
                record.msg = f"{record.msg}\n{text()}"
            return True

        logging.getLogger("snakemake.logging").addFilter(extend)
