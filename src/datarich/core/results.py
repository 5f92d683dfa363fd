"""What every fit offers: `table()`, `plot()`, `summary()`, `notes` and `checks()`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from datarich.core.words import table_number

if TYPE_CHECKING:  # Jobs that take only arrays start sooner without these.
    import pandas as pd
    from matplotlib.figure import Figure

INTERVAL = ("estimate", "se", "lower", "upper", "df")
_MOST_ROWS = 40  # of a table in a summary


@dataclass(frozen=True)
class Check:
    """`passed` is None if the check could not be run. `note` says why, or what was found.

    `meaning` is that of a failure. A check of a term that should be zero has its `interval`. One
    that is `individual` bears on single units' answers, and not on averages.
    """

    name: str
    meaning: str
    passed: bool | None
    p_value: float = np.nan
    note: str = ""
    interval: Mapping[str, float] = field(default_factory=dict)
    individual: bool = False

    @classmethod
    def of_zero(cls, name: str, meaning: str, row: Any, false_alarms: float) -> "Check":
        """From the row of a table that estimates the term."""
        p_value = float(row["p_value"])
        passed = None if np.isnan(p_value) else p_value >= false_alarms
        return cls(name, meaning, passed, p_value, row["note"], {c: row[c] for c in INTERVAL})

    @property
    def warning(self) -> str:
        """A sentence, unless it passed."""
        if self.passed is None:
            return f"The check of the {self.name} could not be run: {self.note}."
        details = [] if np.isnan(self.p_value) else [f"p = {self.p_value:.1g}"]
        details += [self.note] if self.note else []
        evidence = f" ({'; '.join(details)})" if details else ""
        return (
            "" if self.passed else f"The check of the {self.name} fails{evidence}: {self.meaning}."
        )


def checks_table(checks: Iterable[Check]) -> "pd.DataFrame":
    import pandas as pd

    rows = {check.name: vars(check) | dict(check.interval) for check in checks}
    columns = [*INTERVAL, "p_value", "passed", "meaning", "note"]
    table = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="check"), columns)
    return table.astype(dict.fromkeys([*INTERVAL, "p_value"], float) | {"passed": "boolean"})


class Fit(ABC):
    """A fit is plain data, so it pickles. `notes` say what was assumed and what was left out."""

    if TYPE_CHECKING:

        @property
        def notes(self) -> tuple[str, ...]: ...

    @abstractmethod
    def table(self) -> "pd.DataFrame":
        """A row for each label, with the `INTERVAL` columns and a `note`."""

    @abstractmethod
    def plot(self) -> "Figure": ...

    @abstractmethod
    def summary(self) -> str: ...

    @abstractmethod
    def checks(self) -> "pd.DataFrame":
        """As `checks_table` lays them out."""

    def __repr__(self) -> str:
        return self.summary()


def brief(table: "pd.DataFrame") -> str:
    """A table's estimates and intervals as text, followed by its rows' notes."""
    numbers = table[["estimate", "se", "lower", "upper"]]
    notes = {note: label for label, note in table["note"][::-1].items() if note}
    lines = [numbers.to_string(float_format=table_number, index_names=False, max_rows=_MOST_ROWS)]
    for note, label in reversed(notes.items()):
        lines.append(f"{label}: {note}" if (table["note"] == note).sum() == 1 else note)
    return "\n".join(lines)
