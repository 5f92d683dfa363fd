"""The errors that the package raises on purpose."""


class DatarichError(Exception):
    """Base class. The message names the cause and is meant for the user."""


class InputError(DatarichError, ValueError):
    """Data or arguments that the method cannot take."""


class EstimationError(DatarichError):
    """A question that these data cannot answer."""


class ConfigError(DatarichError):
    """A pipeline setting that is unknown, of the wrong type or impossible."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.key, self.problem = key, problem
