"""Every command and public fit, each on an input of any size.

Run as a script, it does one task in a process of its own, with whichever datarich is on the path.
"""

import json
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

ROLES = {"unit": "unit", "measurement": "period", "treatment": "a", "outcome": "y"}
_OPTIONS = " ".join(f"--{role} {column}" for role, column in ROLES.items())


@dataclass(frozen=True)
class Task:
    """The `input` is a function of inputs.py, for so many `units` and for `GROWTH` times as many.

    The work is a `command`, or else a `fit` of the package and the table, as a `peer` is.
    """

    input: str
    units: int
    command: str = ""
    fit: Callable[[Any, Any], Any] | None = None
    peer: Callable[[Any], Any] | None = None
    peer_name: str = ""


def _panel(dr: Any, frame: Any) -> Any:
    return dr.Panel.from_frame(frame, **ROLES)


def _overall(method: str | None = None) -> Callable[[Any, Any], Any]:
    return lambda dr, frame: dr.treatment_effects(_panel(dr, frame), method=method).table("overall")


def _simultaneous(dr: Any, frame: Any) -> Any:
    y, a = (frame.pivot(index="unit", columns="period", values=name) for name in "ya")
    return dr.fit_counterfactuals(y, a).effects(1, 0, by="overall")


def _imputation(dr: Any, frame: Any) -> Any:
    y, a, v = (frame[[name]] for name in ("x0", "x1", "x2"))
    clean = frame.index % 3 == 0
    return dr.impute_covariates(y, a, v[clean].reindex(v.index), clean=clean).table()


def _family(dr: Any, frame: Any) -> Any:
    return dr.fit_family(frame, dr.Family(dr.Box(-1, 1, frame.shape[1]), dr.Polynomial(2))).table()


def _callaway(frame: Any) -> Any:
    estimator = sys.modules["diff_diff"].CallawaySantAnna(control_group="not_yet_treated")
    return estimator.fit(frame, outcome="y", unit="unit", time="period", first_treat="first")


def _fixed_effects(frame: Any) -> Any:
    return sys.modules["pyfixest"].feols("y ~ a | unit + period", frame, vcov={"CRV1": "unit"})


GROWTH = 10
PEERS = {"Callaway-Sant'Anna": "diff_diff", "fixed effects": "pyfixest"}
_CALLAWAY: dict[str, Any] = {"peer": _callaway, "peer_name": "Callaway-Sant'Anna"}
_FIXED: dict[str, Any] = {"peer": _fixed_effects, "peer_name": "fixed effects"}
_BOUNDS = " ".join(f"x{column}=-1:1" for column in range(8))
_PLAN = "--treated-units 5 --duration 4 --lift 5 --draws 30"
TASKS = {
    "effects, a few adopt": Task("few_adopt", 50, f"effects {_OPTIONS}"),
    "effects, all adopt": Task("all_adopt", 800, f"effects {_OPTIONS}"),
    "effects, adoption with factors": Task("confounded_adoption", 1000, f"effects {_OPTIONS}"),
    "effects, switching": Task("switching", 300, f"effects {_OPTIONS}"),
    "effects, doses": Task("doses", 500, f"effects {_OPTIONS}"),
    "power": Task("untreated", 60, f"power --unit unit --measurement period --outcome y {_PLAN}"),
    "counterfactuals": Task("doses", 500, f"counterfactuals {_OPTIONS} --plan plan.csv"),
    "family": Task("bounded", 10_000, f"family --bounds {_BOUNDS}"),
    "family --graph": Task("bounded", 10_000, "family --graph"),
    "treatment_effects, a few adopt": Task("few_adopt", 2000, fit=_overall(), **_CALLAWAY),
    "treatment_effects, all adopt": Task("all_adopt", 2000, fit=_overall(), **_CALLAWAY),
    "treatment_effects, adoption with factors": Task(
        "confounded_adoption", 2000, fit=_overall(), **_CALLAWAY
    ),
    "treatment_effects, switching": Task("switching", 1000, fit=_overall(), **_FIXED),
    "treatment_effects, doses": Task("doses", 1000, fit=_overall(), **_FIXED),
    "treatment_effects, synthetic control": Task(
        "few_adopt", 20, fit=_overall("synthetic-control")
    ),
    "lagged_effects": Task(
        "switching", 300, fit=lambda dr, frame: dr.lagged_effects(_panel(dr, frame)).table()
    ),
    "fit_dynamic_panel": Task(
        "doses", 1000, fit=lambda dr, frame: dr.fit_dynamic_panel(_panel(dr, frame)).table()
    ),
    "fit_counterfactuals": Task("simultaneous", 500, fit=_simultaneous),
    "impute_covariates": Task("bounded", 5000, fit=_imputation),
    "fit_family": Task("bounded", 20_000, fit=_family),
    "fit_graph": Task("bounded", 20_000, fit=lambda dr, frame: dr.fit_graph(frame).table()),
    "compare_degrees": Task(
        "bounded", 20_000, fit=lambda dr, frame: dr.compare_degrees(frame[["x0"]], dr.Box(-1, 1))
    ),
}


def _seconds_of_fit(task: Task, file: str, peer: bool) -> float:
    """After a fit to a part of the table, which imports and compiles what it needs."""
    frame = import_module("pandas").read_csv(file)
    package = import_module(PEERS[task.peer_name] if peer else "datarich")
    work: Any = task.peer if peer else lambda rows: task.fit(package, rows)  # type: ignore[misc]
    warnings.simplefilter("ignore")
    work(frame[frame["unit"] < min(task.units, 300)] if "unit" in frame else frame[:1000])
    start = time.process_time()
    work(frame)
    return time.process_time() - start


def _run_command(task: Task, file: str, entry: str) -> None:
    name, *options = task.command.split()
    sys.argv = ["datarich", name, file, *options, "--out", "out"]
    module, function = entry.split(":")
    if getattr(import_module(module), function)():
        sys.exit(1)


def main(name: str, file: str, entry: str) -> None:
    """`entry` is the package's console script, or "peer". The last line printed has the figures."""
    task = TASKS[name]
    figures = {}
    if task.command:
        _run_command(task, file, entry)
    else:
        figures["seconds"] = _seconds_of_fit(task, file, entry == "peer")
    # Unlike ru_maxrss, this does not count the memory of the process that started this one.
    status = Path("/proc/self/status").read_text()
    figures["gigabytes"] = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
