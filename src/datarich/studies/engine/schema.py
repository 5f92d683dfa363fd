"""The shape of a config. Each study checks its own `data` and `method` settings."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from datarich.core.errors import ConfigError, suggestion
from datarich.studies.engine.answers import LEVEL
from datarich.studies.engine.external import TIME_LIMIT
from datarich.studies.engine.settings import unquote

_SPELT = BeforeValidator(unquote)  # since `--config` gives nested values as text


def _distinct(names: list[Any]) -> list[Any]:
    if len(set(names)) < len(names):
        raise ValueError("lists a value more than once")
    return names


def _distinct_folders(entries: dict[str, Any]) -> dict[str, Any]:
    """Some file systems would give two such names one folder."""
    first: dict[str, str] = {}
    for name in entries:
        if first.setdefault(name.casefold(), name) != name:
            raise _SameName(f"{first[name.casefold()]} and {name} differ only in letter case")
    return entries


_FOLDERS = AfterValidator(_distinct_folders)
Whole = Annotated[int, _SPELT]
Number = Annotated[float, _SPELT]
Seed = Annotated[Whole, Field(ge=0, lt=2**63)]
Name = Annotated[str, Field(pattern="^[A-Za-z][A-Za-z0-9_-]*$", max_length=80)]
Names = Annotated[list[str], Field(min_length=1), AfterValidator(_distinct)]
Module = Annotated[str, Field(pattern=r"^\w+(\.\w+)*$")]
Count = Annotated[Whole, Field(ge=2, le=10_000_000)]  # A standard error needs two trials.


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        """A misspelt key also makes a required one missing, and the spelling is the cause."""
        for key in values if isinstance(values, Mapping) else ():
            if key not in cls.model_fields:
                raise _UnknownKey(key, suggestion(key, cls.model_fields))
        return values

    @classmethod
    def check(cls, values: Any, *place: str) -> dict[str, Any]:
        """The values in their types, or a `ConfigError` for the first fault."""
        try:
            return cls.model_validate(values).model_dump(exclude_unset=True)
        except pydantic.ValidationError as errors:
            error = errors.errors()[0]
        path = [*place, *(str(part) for part in error["loc"] if not str(part).startswith("["))]
        cause = error.get("ctx", {}).get("error")
        if isinstance(cause, _UnknownKey):
            key, hint = cause.args
            raise ConfigError(".".join([*path, str(key)]), f"unknown key; {hint}")
        if isinstance(cause, _SameName):
            raise ConfigError(".".join(path), str(cause))
        problem = str(cause or error["msg"].removeprefix("Input "))
        given = "" if error["type"] == "missing" else f", not {error['input']!r:.60}"
        raise ConfigError(".".join(path) or "config", problem[0].lower() + problem[1:] + given)


class _UnknownKey(ValueError):
    """With the key and a hint."""


class _SameName(ValueError):
    pass


class TrialsByScale(Section):
    smoke: Count
    quick: Count
    thesis: Count


class Goal(Section):
    """Trials are added until the Monte Carlo error of `measure` is `mc_se`, or there are `cap`."""

    mc_se: Annotated[Number, Field(gt=0)]
    measure: str
    cap: Count


def _kind_of_trials(value: Any) -> str:
    keys = getattr(value, "__dict__", value)
    if not isinstance(keys, Mapping):
        return "[count]"
    return "[goal]" if keys.keys() & Goal.model_fields else "[scales]"


_Fixed = Annotated[Count, Tag("[count]")] | Annotated[TrialsByScale, Tag("[scales]")]
Trials = Annotated[_Fixed | Annotated[Goal, Tag("[goal]")], Discriminator(_kind_of_trials)]
_Seeds = Annotated[
    list[Seed],
    BeforeValidator(lambda seeds: seeds if isinstance(seeds, list) else [seeds]),
    Field(min_length=1),
    AfterValidator(_distinct),
]
TruthSeeds = Annotated[
    Annotated[Literal["each"], Tag("[each]")] | Annotated[_Seeds, Tag("[seeds]")],
    Discriminator(lambda v: "[each]" if isinstance(unquote(v), str) else "[seeds]"),
]


class Grid(Section):
    data: dict[Any, Any] = {}
    cases: Annotated[list[dict[Any, Any]], Field(min_length=1)] = [{}]
    method: dict[Any, Any] = {}


class Study(Grid):
    study: Module
    trials: Trials
    batch: Annotated[Whole, Field(ge=1)] = 1
    truth_seed: TruthSeeds = [0]


class Experiment(Study):
    smoke: Grid = Grid()


_ONE_OR_MORE = BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
_AnyNames = Annotated[list[str], AfterValidator(_distinct), _ONE_OR_MORE]


class Plot(Section):
    x: str = ""
    y: Annotated[Names, _ONE_OR_MORE] = []
    facets: _AnyNames = []


class Table(Section):
    rows: _AnyNames = []
    columns: _AnyNames = []
    measures: Annotated[Names, _ONE_OR_MORE] = []


class OfCell(Section):
    of_cell: str


_OwnMeasure = Annotated[
    Annotated[str, Tag("[trial]")] | Annotated[OfCell, Tag("[cell]")],
    Discriminator(lambda call: "[trial]" if isinstance(call, str) else "[cell]"),
]


class Sweep(Study):
    methods: Annotated[dict[Name, dict[Any, Any] | None], Field(min_length=1)] = {}
    plot: Plot = Plot()
    table: Table = Table()
    measures: dict[Name, _OwnMeasure] = {}
    level: Annotated[Number, Field(gt=0, lt=1)] = LEVEL
    time_limit: Annotated[Number, Field(gt=0)] = TIME_LIMIT


def spelt(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): spelt(item) for key, item in value.items()}
    return list(map(spelt, value)) if isinstance(value, list) else unquote(value)


class Figure(Section):
    experiments: Names
    summary: Module
    options: Annotated[dict[str, Any], BeforeValidator(spelt)] = {}
    plot: Module
    caption: str


class Reading(Section):
    """A figure's claims, judged on other experiments or with other options."""

    figure: str
    choice: str
    reason: str
    suggested_by_result: bool = False  # and so no evidence for the claim
    erratum: bool = False  # It contradicts the text's own assumption, and is no evidence either.
    experiments: Names
    options: Annotated[dict[str, Any], BeforeValidator(spelt)] = {}


class Config(Section):
    """An optional key that is left out stays out of the result, whatever its default here."""

    scale: Annotated[Literal["smoke", "quick", "thesis"], BeforeValidator(lambda s: str(s).lower())]
    seed: Seed
    truth_seed: Seed
    outdir: Annotated[str, Field(min_length=1)]
    batch_minutes: Annotated[Number, Field(gt=0, le=10_000)]
    store_samples: Annotated[bool, _SPELT]
    run: Names
    extensions: Names
    theorems: Names
    experiments: Annotated[dict[Name, Experiment], _FOLDERS]
    figures: Annotated[dict[Name, Figure], _FOLDERS]
    readings: dict[Name, Reading]
    sweeps: Annotated[dict[Name, Sweep], Field(min_length=1), _FOLDERS] = {}
    analyses: Annotated[dict[Name, dict[Any, Any]], Field(min_length=1)] = {}


def _resolved(name: str, experiments: Mapping[str, Any]) -> Any:
    """An experiment that is `like` another has that one's settings, but for those it states."""
    entry = experiments[name]
    if not isinstance(entry, Mapping) or "like" not in entry:
        return entry
    model = experiments.get(str(entry["like"]))
    if not isinstance(model, Mapping) or "like" in model:
        models = [n for n, e in experiments.items() if isinstance(e, Mapping) and "like" not in e]
        raise ConfigError(f"experiments.{name}.like", suggestion(entry["like"], models))
    merged = {**model, **entry}
    for group in ("data", "method"):
        if isinstance(model.get(group), Mapping) and isinstance(entry.get(group), Mapping):
            merged[group] = {**model[group], **entry[group]}
    del merged["like"]
    return merged


def _migrated(figure: Any) -> Any:
    """Up to format version 3, `undecidable` had a caveat, which now ends the caption."""
    if not (isinstance(figure, Mapping) and "undecidable" in figure):
        return figure
    figure = dict(figure)
    caveat = figure.pop("undecidable")
    return figure | {"caption": f"{figure.get('caption', '')} {caveat}".strip()}


def check_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """The values in their types, or a `ConfigError` for the first fault."""
    experiments = config.get("experiments")
    if isinstance(experiments, Mapping):
        config = {**config, "experiments": {n: _resolved(n, experiments) for n in experiments}}
    figures = config.get("figures")
    if isinstance(figures, Mapping):
        config = {**config, "figures": {name: _migrated(each) for name, each in figures.items()}}
    return Config.check(config)
