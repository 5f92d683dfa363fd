"""Turning a config into steps, and deciding what each one's key covers."""

import inspect
import sys
from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from datarich import __version__
from datarich.core.errors import ConfigError, listing, suggestion
from datarich.core.locations import PIPELINE
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.modules import import_module, require_module
from datarich.studies.engine.plan import Step
from datarich.studies.engine.shipped import changes
from datarich.studies.engine.sweep_options import check_sweep
from datarich.studies.engine.trials import Experiment, hashes
from datarich.studies.reference import full_scale_claims

_RUN_SETTINGS = ("scale", "seed", "truth_seed")
_REPORT_BYTES = 1.5e8  # for a sweep's tables and figures
_REPORT_TRIAL_BYTES = 100  # and for each trial of one cell


class Planner:
    """`steps` are those of a validated config's sweeps or, with no such work, its figures.

    `keyed` has the steps whose files hold a key, by their rule and their other wildcard. With
    `partial`, which has the keys of the folder for results so far, only finished batches are used.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        keys: Keys,
        cores: int = 1,
        snakemake: str = "",
        partial: Keys | None = None,
    ) -> None:
        # Their versions, for the provenance. A conda job has neither of them installed.
        self._tools = {"datarich": __version__, "snakemake": snakemake}
        self.steps: dict[str, Step] = {}
        self.keyed: dict[tuple[str, str], Step] = {}
        self._config = config
        self._trial_keys = keys
        self._keys = partial or keys
        self._partial = partial is not None
        self._cores = cores
        self._cells: dict[str, list[Cell]] = {}
        if self._partial and "sweeps" not in config:
            raise ConfigError("partial", "is for sweeps, and this config has none")
        if "sweeps" in config or "analyses" in config:
            self._sweeps()
        else:
            self._thesis()

    def _key(self, rule: str, settings: Any, needs: list[Step], *others: Any) -> str:
        return self._keys.current(rule, settings, [step.key for step in needs], *others)

    def _publish(
        self,
        name: str,
        settings: dict[str, Any],
        needs: list[Step],
        config: Mapping[str, Any],
        files: Mapping[str, str] | None = None,
    ) -> Step:
        """`config` is what its results say that they were made with."""
        files = dict(files or {})
        key = self._key(name, settings, needs, config, list(files.values()))
        settings = settings | {"config": config, "tools": self._tools}
        names = [step.name for step in needs]
        return self.steps.setdefault(name, Step(name, key, settings, names, files, published=True))

    def _excerpt(self, figures: Iterable[str] = (), **sections: Any) -> dict[str, Any]:
        """The run's settings, with these figures and their experiments, and any other sections."""
        config = self._config
        excerpt = {name: config[name] for name in _RUN_SETTINGS} | sections
        entries = {name: config["figures"][name] for name in figures}
        if entries:
            names = [name for entry in entries.values() for name in entry["experiments"]]
            excerpt["experiments"] = {name: config["experiments"][name] for name in names}
            excerpt["figures"] = entries
        return excerpt

    def _experiments(self, section: str, skipped: Container[str] = ()) -> None:
        for name in self._config.get(section, {}):
            if name in skipped:
                continue
            experiment = Experiment(name, section, self._config, self._trial_keys, self._cores)
            self._cells[name] = experiment.cells
            if section == "sweeps":
                check_sweep(f"sweeps.{name}", self._config[section][name], experiment.cells)
            outdir = Path(self._config["outdir"])
            batches, later = experiment.dealer.steps(outdir, finished_only=self._partial)
            key = experiment.dealer.key
            if self._partial:
                key = self._keys.current("collect", key, [step.name for step in batches])
            collection = experiment.collection(key, batches, partial=self._partial)
            self.keyed["collect", name] = collection
            self.steps |= {step.name: step for step in [*batches, collection]}
            if later:
                self.keyed["plan_round", name] = self.steps[later.name] = later

    def _summary(
        self, name: str, experiments: list[str], module: str, options: Any, changed: str = ""
    ) -> Step:
        trials = [self.keyed["collect", experiment] for experiment in experiments]
        settings = {"module": module, "options": options, "figure": name, "changes": changed}
        key = self._key("summarize", settings, trials)
        step = Step(f"summarize/{name}/{key}", key, settings, [step.name for step in trials])
        self.steps[step.name] = self.keyed["summarize", name] = step
        return step

    def _sweeps(self) -> None:
        self._experiments("sweeps")
        sweeps = self._config.get("sweeps", {})
        idle = [name for name in sweeps if not self.keyed["collect", name].needs]
        if idle:
            problem = f"no batch of {listing(idle)} has finished with this config and code"
            if len(idle) == len(sweeps):
                raise ConfigError("partial", problem)
            print(f"Left out, since {problem}.", file=sys.stderr)
        for name, entry in sweeps.items():
            rule = "compare_methods" if "methods" in entry else "report_sweep"
            needs = [self.keyed["collect", name]]
            if name not in idle:
                config = self._excerpt(sweeps={name: entry})
                step = self._publish(f"{rule}/{name}", {"sweep": name}, needs, config)
                trials = needs[0].settings["parts"][0]["trials"][1]
                memory = _REPORT_BYTES + _REPORT_TRIAL_BYTES * trials
                self.steps[step.name] = replace(step, memory_bytes=memory)

    def _reads(self, reading: Mapping[str, Any]) -> bool:
        """A changed figure is not the thesis's, so the text has no readings of it."""
        figure = reading["figure"]
        return figure not in self._config["figures"] or not changes(self._config, figure)

    def _of_other_readings(self) -> set[str]:
        """The experiments that only the readings of changed figures use."""
        readings = self._config["readings"].values()
        users = [*self._config["figures"].values(), *filter(self._reads, readings)]
        used = {name for entry in users for name in entry["experiments"]}
        return {name for reading in readings for name in reading["experiments"]} - used

    def _thesis(self) -> None:
        config = self._config
        self._experiments("experiments", self._of_other_readings())
        for name, entry in config["figures"].items():
            self._check_figure(f"figures.{name}", entry)
            options = entry.get("options", {})
            changed = changes(config, name)
            table = self._summary(name, entry["experiments"], entry["summary"], options, changed)
            plot = {"module": entry["plot"], "caption": entry["caption"], "changes": changed}
            self._publish(f"draw/{name}", plot, [table], self._excerpt([name]))
        for key in ("run", "extensions", "theorems"):
            for name in config[key]:
                if name not in config["figures"]:
                    problem = suggestion(name, config["figures"])
                    raise ConfigError(key, f"no figure {name!r}; {problem}")
        self._report("write_report", "run")
        self._report("write_theorems_report", "theorems")
        self._publish("record_extensions", {}, *self._drawn("extensions"))
        self._sensitivity()

    def _drawn(self, key: str) -> tuple[list[Step], dict[str, Any]]:
        """The steps that draw the figures which the config lists under `key`, and their config."""
        names = self._config[key]
        return [self.steps[f"draw/{name}"] for name in names], self._excerpt(names, **{key: names})

    def _report(self, rule: str, key: str) -> None:
        names = self._config[key]
        settings = {"figures": names, "reference": self._reference(names)}
        pages = hashes([PIPELINE / "docs" / name for name in ("departures.md", "findings.md")], key)
        self._publish(rule, settings, *self._drawn(key), pages)

    def _reference(self, figures: Iterable[str]) -> list[dict[str, Any]]:
        """The full-scale claims of the figures that this run repeats."""
        if self._config["scale"] == "smoke":
            return []
        return full_scale_claims(self._config, [f for f in figures if not changes(self._config, f)])

    def _sensitivity(self) -> None:
        figures = self._config["figures"]
        ours = self._config["run"]
        tables = [self.keyed["summarize", name] for name in ours]
        choices = {}
        suggested = []
        errata = []
        for name, reading in self._config["readings"].items():
            key = f"readings.{name}"
            if name in figures:
                raise ConfigError(key, "has the name of a figure")
            figure = figures.get(reading["figure"])
            if figure is None:
                raise ConfigError(f"{key}.figure", suggestion(reading["figure"], figures))
            if reading["figure"] in ours and self._reads(reading):
                options = figure.get("options", {}) | reading.get("options", {})
                self._check_figure(key, figure | reading | {"options": options})
                tables.append(
                    self._summary(name, reading["experiments"], figure["summary"], options)
                )
                choices[name] = reading["choice"]
                suggested += [name] if reading.get("suggested_by_result") else []
                errata += [name] if reading.get("erratum") else []
        reference = self._reference(ours) if self._config["scale"] == "quick" else []
        settings = {
            "choices": choices,
            "suggested": suggested,
            "errata": errata,
            "reference": reference,
        }
        self._publish("judge_readings", settings, tables, {})

    def _check_figure(self, key: str, entry: Mapping[str, Any]) -> None:
        options = entry.get("options", {})
        for wanted in entry["experiments"]:
            if wanted not in self._cells:
                problem = f"no experiment {wanted!r}; {suggestion(wanted, self._cells)}"
                raise ConfigError(f"{key}.experiments", problem)
        require_module(entry["plot"], f"{key}.plot")
        summary = import_module(entry["summary"], f"{key}.summary")
        known = list(inspect.signature(summary.table).parameters)[1:]
        try:
            for option in options:
                if option not in known:
                    raise ConfigError(f"options.{option}", f"unknown; {suggestion(option, known)}")
            if hasattr(summary, "check"):
                summary.check([c for e in entry["experiments"] for c in self._cells[e]], **options)
        except ConfigError as error:
            raise ConfigError(f"{key}.{error.key}", error.problem) from None
