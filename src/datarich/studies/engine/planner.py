"""Turning a config into steps, and deciding what each one's key covers."""

import inspect
from collections.abc import Container, Iterable, Mapping
from typing import Any

from datarich import __version__
from datarich.core.errors import ConfigError, suggestion
from datarich.core.locations import PIPELINE
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.modules import import_function, import_module, require_module
from datarich.studies.engine.plan import Step
from datarich.studies.engine.shipped import changes
from datarich.studies.engine.trials import Experiment, hashes
from datarich.studies.measures import EXTRA, MEASURES
from datarich.studies.reference import full_scale_claims

_RUN_SETTINGS = ("scale", "seed", "truth_seed")


class Planner:
    """`steps` are those of a validated config's sweeps or, with no such work, its figures.

    `keyed` has the steps whose files hold a key, by their rule and their other wildcard.
    """

    def __init__(
        self, config: Mapping[str, Any], keys: Keys, cores: int = 1, snakemake: str = ""
    ) -> None:
        # Their versions, for the provenance. A conda job has neither of them installed.
        self._tools = {"datarich": __version__, "snakemake": snakemake}
        self.steps: dict[str, Step] = {}
        self.keyed: dict[tuple[str, str], Step] = {}
        self._config = config
        self._keys = keys
        self._cores = cores
        self._cells: dict[str, list[Cell]] = {}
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
            experiment = Experiment(name, section, self._config, self._keys)
            batches = experiment.batches(self._cores)
            self._cells[name] = experiment.cells
            self.keyed["collect", name] = collection = experiment.collection(batches)
            self.steps |= {step.name: step for step in [*batches, collection]}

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
        for name, entry in self._config.get("sweeps", {}).items():
            self._check_measures(f"sweeps.{name}", entry)
        self._experiments("sweeps")
        for name, entry in self._config.get("sweeps", {}).items():
            self._check_plot(name, entry)
            rule = "compare_methods" if "methods" in entry else "report_sweep"
            config = self._excerpt(sweeps={name: entry})
            self._publish(f"{rule}/{name}", {"sweep": name}, [self.keyed["collect", name]], config)

    def _check_measures(self, key: str, entry: Mapping[str, Any]) -> None:
        for setting in ("measures", "level", "time_limit"):
            if setting in entry and "methods" not in entry:
                raise ConfigError(f"{key}.{setting}", "is for a sweep with `methods`")
        for name, call in entry.get("measures", {}).items():
            if name in (*MEASURES, "seconds"):
                raise ConfigError(f"{key}.measures.{name}", "is the name of a built-in measure")
            import_function(call, f"{key}.measures.{name}")

    def _check_plot(self, name: str, entry: Mapping[str, Any]) -> None:
        options = entry.get("plot", {})
        cell = self._cells[name][0]
        known = [*cell.data, *(() if cell.entry else cell.method)]
        known += ["truth_seed"] if len({c.truth_seed for c in self._cells[name]}) > 1 else []
        if "x" in options and options["x"] not in known:
            problem = f"no setting {options['x']!r}; {suggestion(options['x'], known)}"
            raise ConfigError(f"sweeps.{name}.plot.x", problem)
        measures = [*MEASURES, *entry.get("measures", ()), "seconds"]
        for measure in options.get("y", ()) if cell.entry else ():
            if measure not in measures and not measure.startswith(EXTRA):
                problem = f"no measure {measure!r}; {suggestion(measure, measures)}"
                raise ConfigError(f"sweeps.{name}.plot.y", problem)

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
