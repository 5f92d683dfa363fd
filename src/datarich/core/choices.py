"""What every specification shares: fields that are stated or chosen, each with its reason."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

from datarich.core.words import counted

STATED = "stated"
BY_DEFAULT = "the default, whatever the data"


@dataclass(frozen=True, repr=False)
class Choices:
    """A frozen set of choices. `dataclasses.replace` gives an edited copy."""

    # Each reason is kept with the value that it is for, so that an edit does not inherit it.
    _reasons: tuple[tuple[str, Any, str], ...] = field(
        default=(), kw_only=True, compare=False, repr=False
    )

    @classmethod
    def names(cls) -> list[str]:
        """List the choices that there are.

        Returns:
            The names of the fields that can be stated.
        """
        return [each.name for each in fields(cls) if each.repr]

    def values(self) -> dict[str, Any]:
        """List the choices that are made.

        Returns:
            Each field that is not None, by its name.
        """
        values = {name: getattr(self, name) for name in self.names()}
        return {name: value for name, value in values.items() if value is not None}

    def reasons(self) -> dict[str, str]:
        """Explain the choices that are made.

        Returns:
            For each of the `values`, the evidence for it, or "stated".
        """
        values = self.values()
        known = {name: why for name, value, why in self._reasons if values.get(name) == value}
        return {name: known.get(name, STATED) for name in values}

    def __repr__(self) -> str:
        reasons = self.reasons()
        settings = {name: f"{name}={brief_value(value)}," for name, value in self.values().items()}
        width = max(map(len, settings.values()), default=0)
        lines = [f"    {text:{width}}  # {reasons[name]}" for name, text in settings.items()]
        return "\n".join([f"{type(self).__name__}(", *lines, ")"])


AnyChoices = TypeVar("AnyChoices", bound=Choices)


def brief_value(value: Any) -> str:
    """Vectors of numbers would not fit on a line."""
    nested = isinstance(value, tuple) and any(isinstance(item, tuple) for item in value)
    return f"<{counted(len(value), 'vector')}>" if nested else repr(value)


def explained(choices: AnyChoices, reason: str, **values: Any) -> AnyChoices:
    """A copy with these values, and the reason for them."""
    added = tuple((name, value, reason) for name, value in values.items())
    return replace(choices, **values, _reasons=choices._reasons + added)


def filled(choices: AnyChoices, reason: str, **values: Any) -> AnyChoices:
    """As `explained`, but for those fields alone that are still None."""
    unset = {name: value for name, value in values.items() if getattr(choices, name) is None}
    return explained(choices, reason, **unset)


def as_stated(choices: AnyChoices) -> AnyChoices:
    """Without the reasons, which were drawn from other data."""
    return replace(choices, _reasons=())
