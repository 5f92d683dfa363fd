"""Turning a config into steps, and deciding what each one's key covers."""

import inspect
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from datarich.core.errors import ConfigError, suggestion
from datarich.core.locations import PIPELINE
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.modules import import_module, require_module
from datarich.studies.engine.plan import EXTENSIONS_FILE, SWEEP_FILES, TARGETS, Step
from datarich.studies.engine.trials import experiment_cells, experiment_steps, hashes
from datarich.studies.measures import MEASURES
from datarich.studies.reference import OURS, full_scale_claims

REPORT_FILES = ("claims.csv", "provenance.json", "report.html")
_FIGURE_FILES = ("figure.pdf", "figure.png", "caption.txt")


class Planner:
    """`steps` are those of a validated config's sweeps or, with no such work, its figures.

    A step of the stage "publish" gives files their stable names. `targets` names such steps for
    each of the workflow's targets.
    """

    def __init__(self, config: Mapping[str, Any], keys: Keys, cores: int = 1) -> None:
        self.steps: dict[str, Step] = {}
        self.targets: dict[str, list[str]] = {name: [] for name in TARGETS}
        self._config = config
        self._keys = keys
        self._cores = cores
        self._cells: dict[str, list[Cell]] = {}
        self._trials: dict[str, Step] = {}
        if "sweeps" in config or "analyses" in config:
            self._sweeps()
        else:
            self._thesis()

    def _add(self, stage: str, name: str, files: Any, settings: Any, needs: list[Step]) -> Step:
        names = [step.name for step in needs]
        key = self._keys.current(stage, settings, names)
        step = f"{stage}/{name}-{key}"
        outputs = [f"cache/{step}/{file}" for file in files]
        return self.steps.setdefault(step, Step(step, outputs, settings, key, names))

    def _publish(self, name: str, copies: Mapping[str, str], replaces: Any = ()) -> str:
        """`copies` gives each stable name the keyed file that it is a copy of."""
        settings = {"sources": list(copies.values()), "replaces": list(replaces)}
        step = Step(f"publish/{name}", list(copies), settings)
        self.steps[step.name] = step
        return step.name

    def _experiments(self, section: str) -> None:
        for name in self._config.get(section, {}):
            self._cells[name] = experiment_cells(name, section, self._config)
            cells = self._cells[name]
            steps = list(experiment_steps(cells, section, self._config, self._keys, self._cores))
            self.steps |= {step.name: step for step in steps}
            self._trials[name] = steps[-1]

    def _table(self, name: str, experiments: list[str], summary: dict[str, Any]) -> Step:
        """`summary` holds a module and its options."""
        trials = [self._trials[experiment] for experiment in experiments]
        files = ("table.csv", "claims.csv")
        return self._add("tables", name, files, summary | {"figure": name}, trials)

    def _sweeps(self) -> None:
        self._experiments("sweeps")
        for name, entry in self._config.get("sweeps", {}).items():
            self._check_plot(name, entry)
            kind = "comparisons" if "methods" in entry else "sweeps"
            unused = dict.fromkeys(("run", "extensions", "experiments", "figures", "analyses"))
            settings = {"sweep": name} | self._record(**unused, sweeps={name: entry})
            step = self._add(kind, name, SWEEP_FILES[kind], settings, [self._trials[name]])
            files = (*SWEEP_FILES[kind], "trials.parquet")
            sources = (*step.outputs, self._trials[name].outputs[0])
            others = {file for listed in SWEEP_FILES.values() for file in listed}
            self._publish_folder(f"sweeps/{name}", files, sources, sorted(others))

    def _check_plot(self, name: str, entry: Mapping[str, Any]) -> None:
        options = entry.get("plot", {})
        cell = self._cells[name][0]
        known = [*cell.data, *(() if cell.entry else cell.method)]
        known += ["truth_seed"] if len({c.truth_seed for c in self._cells[name]}) > 1 else []
        if "x" in options and options["x"] not in known:
            problem = f"no setting {options['x']!r}; {suggestion(options['x'], known)}"
            raise ConfigError(f"sweeps.{name}.plot.x", problem)
        for measure in options.get("y", ()) if cell.entry else ():
            if measure not in (*MEASURES, "seconds"):
                problem = f"no measure {measure!r}; {suggestion(measure, (*MEASURES, 'seconds'))}"
                raise ConfigError(f"sweeps.{name}.plot.y", problem)

    def include(self, folder: str, step: Step) -> None:
        """Add a step that was planned elsewhere, and publish its files in the folder."""
        self.steps[step.name] = step
        self._publish_folder(folder, [Path(file).name for file in step.outputs], step.outputs)

    def _publish_folder(self, folder: str, files: Any, sources: Any, others: Any = ()) -> None:
        copies = {f"{folder}/{file}": source for file, source in zip(files, sources, strict=True)}
        replaces = [f"{folder}/{file}" for file in others if file not in files]
        self.targets["all"].append(self._publish(folder, copies, replaces))

    def _thesis(self) -> None:
        config = self._config
        figures = {}
        self._experiments("experiments")
        for name, entry in config["figures"].items():
            self._check_figure(f"figures.{name}", entry)
            summary = {"module": entry["summary"], "options": entry.get("options", {})}
            plot = {"module": entry["plot"], "caption": entry["caption"]}
            table = self._table(name, entry["experiments"], summary)
            drawing = self._add("figures", name, _FIGURE_FILES, plot, [table])
            figures[name] = table, drawing
            files = [f"figures/{name}{Path(file).suffix}" for file in _FIGURE_FILES]
            files.append(f"tables/{name}.csv")
            sources = (*drawing.outputs, table.outputs[0])
            self._publish(f"figures/{name}", dict(zip(files, sources, strict=True)))
        for target, key in (("all", "run"), ("extensions", "extensions"), ("theorems", "theorems")):
            for name in config[key]:
                if name not in figures:
                    raise ConfigError(key, f"no figure {name!r}; {suggestion(name, figures)}")
                self.targets[target].append(f"publish/figures/{name}")
        self._report("all", {name: figures[name] for name in config["run"]})
        self._report("theorems", {name: figures[name] for name in config["theorems"]})
        self._sensitivity({name: figures[name][0] for name in config["run"]})
        self._extensions([step for name in config["extensions"] for step in figures[name]])

    def _record(self, **changes: Any) -> dict[str, Any]:
        """The part of a provenance that is known when the run is planned."""
        config = {key: value for key, value in self._config.items() if key != "outdir"}
        # A conda job has neither of these installed.
        tools = {tool: metadata.version(tool) for tool in ("datarich", "snakemake")}
        config = {key: value for key, value in (config | changes).items() if value is not None}
        return {"config": config, "tools": tools}

    def _extensions(self, steps: list[Step]) -> None:
        needs = [step.name for step in steps]
        key = self._keys.current("records", needs, self._config["scale"])
        output = f"cache/records/{key}.json"
        step = Step(f"records/{key}", [output], self._record(), key, needs)
        self.steps[step.name] = step
        self.targets["extensions"].append(self._publish("extensions", {EXTENSIONS_FILE: output}))

    def _report(self, target: str, figures: Mapping[str, tuple[Step, Step]]) -> None:
        departures = hashes([PIPELINE / "docs" / "departures.md"], "run")
        shown = {
            name: {
                "caption": drawing.outputs[2],
                "table": table.outputs[0],
                "claims": table.outputs[1],
                "image": drawing.outputs[1],
            }
            for name, (table, drawing) in figures.items()
        }
        reference = self._reference(figures)
        scale = self._config["scale"]
        key = self._keys.current("reports", target, shown, scale, reference, *departures.values())
        name = f"reports/{key}"
        outputs = [f"cache/{name}/{file}" for file in REPORT_FILES]
        needs = [step.name for pair in figures.values() for step in pair]
        settings = {"figures": shown, "reference": reference} | self._record()
        self.steps[name] = Step(name, outputs, settings, key, needs, departures)
        folder = "" if target == "all" else f"{target}/"
        copies = {folder + file: output for file, output in zip(REPORT_FILES, outputs, strict=True)}
        self.targets[target].append(self._publish("report" if target == "all" else target, copies))

    def _reference(self, figures: Iterable[str]) -> list[dict[str, Any]]:
        """The full-scale claims of the figures that this run repeats."""
        return [] if self._config["scale"] == "smoke" else full_scale_claims(self._config, figures)

    def _sensitivity(self, ours: Mapping[str, Step]) -> None:
        tables: dict[str, list[Step]] = {OURS: list(ours.values())}
        choices = {}
        for name, reading in self._config["readings"].items():
            key = f"readings.{name}"
            if (figure := self._config["figures"].get(reading["figure"])) is None:
                problem = suggestion(reading["figure"], self._config["figures"])
                raise ConfigError(f"{key}.figure", problem)
            if reading["figure"] not in ours:
                continue
            options = figure.get("options", {}) | reading.get("options", {})
            self._check_figure(key, figure | reading | {"options": options})
            summary = {"module": figure["summary"], "options": options}
            tables[name] = [self._table(name, reading["experiments"], summary)]
            choices[name] = reading["choice"]
        claims = {name: [step.outputs[1] for step in steps] for name, steps in tables.items()}
        reference = self._reference(ours) if self._config["scale"] == "quick" else []
        settings = {"claims": claims, "choices": choices, "reference": reference}
        needs = [step for steps in tables.values() for step in steps]
        step = self._add("sensitivity", "claims", ["sensitivity.csv"], settings, needs)
        copies = {"sensitivity.csv": step.outputs[0]}
        self.targets["sensitivity"].append(self._publish("sensitivity", copies))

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
