"""What a study is: a module with these names.

`Data`, `Method`
    Frozen dataclasses of numbers, words and flags. `Data` enters a trial's seed and `Method` does
    not, so that methods see the same data. A study whose method has no settings needs no `Method`.
`generate(data, truth, rng)`
    One trial's sample, as a dict of arrays.
`estimate(sample, data, method, truth, rng)`
    That trial's results, as a dict of numbers and one-dimensional arrays. A false `converged`,
    or an `EstimationError`, marks the trial as failed. A study that only compares `methods` needs
    a `target` in its place.

These are optional:

`TRUTH`, `draw_truth(rng, **settings)`
    The names of the data settings that the true parameters depend on, and a function that draws
    those parameters from `truth_seed`, as a dict of arrays. Without them `truth` is empty.
`check(data, method)`
    Raises `ConfigError`, with the setting's name, for values that cannot work.
`files(data, method)`
    The paths of the data files that the study reads. A change to one repeats the cell's trials.
`notes(data)`
    Sentences on those files, such as a value that looks like a slip, for a sweep's report.
`ADDED`
    The names of data settings that were added after trials had been run. They enter no seed while
    they have their defaults, so earlier trials stay as they were.
`cost(data, method)`
    A `Cost`, from which batch sizes and cluster requests follow. Without it a pilot is timed.
`target(sample, data, truth)`, `HIDDEN`
    What a sweep's `methods` are to estimate, and the sample's keys that they do not see.
`answer(sample, data, method, truth, rng)`
    The study's own estimate of the target, as a method of one's own would return it.
`ANY_METHOD`
    The method settings that `check` and `files` are given beside a method of one's own.
"""

from dataclasses import dataclass, fields
from typing import Any

from datarich.core.errors import ConfigError

Arrays = dict[str, Any]


@dataclass(frozen=True)
class Cost:
    """The rough needs of one trial on one core.

    Args:
        seconds: Its CPU time.
        sample_bytes: The size of its sample.
        memory_bytes: Its peak memory.
        result_bytes: The size of its results.
        startup_seconds: The time that is paid once a job.
        guessed: Whether no pilot could time it.
    """

    seconds: float = 1.0
    sample_bytes: float = 1e6
    memory_bytes: float = 1e9
    result_bytes: float = 200
    startup_seconds: float = 0.0
    guessed: bool = False


@dataclass(frozen=True)
class _NoSettings:
    pass


def method_class(study: Any) -> type:
    return getattr(study, "Method", _NoSettings)


def setting_names(group: Any) -> list[str]:
    """Those of a study's `Data` or `Method`."""
    return [field.name for field in fields(group)]


def require(condition: bool, setting: str, problem: str) -> None:
    if not condition:
        raise ConfigError(setting, problem)


def require_positive(settings: Any, *names: str) -> None:
    """Each named setting is above zero, or unset."""
    for name in names:
        value = getattr(settings, name)
        require(value is None or value > 0, name, f"must be above 0, not {value}")
