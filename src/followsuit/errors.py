"""The two ways to fail: bad input (exit status 2) and a computation that did not work out (1)."""

from typing import Any


class ScenarioError(ValueError):
    """Bad input. The command line prints it, and exits with status 2.

    Attributes:
        key: The key at fault, such as "plant.dynamics[1]".
        cause: What is wrong.
        fix: How to put it right.
        file: The scenario's file, if there is one.
    """

    def __init__(self, key: str, cause: str, fix: str, file: str | None = None) -> None:
        super().__init__(key, cause, fix)
        self.key, self.cause, self.fix, self.file = key, cause, fix, file

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.key, f"{self.cause} {self.fix}".strip()) if part)


class ComputationError(RuntimeError):
    """The input was valid, but the computation failed."""


class DivergenceError(ComputationError):
    """A run blew up at `time` in `agent` (0 is the leader). `result` holds the run up to there."""

    def __init__(self, message: str, agent: int, time: float, result: Any = None) -> None:
        super().__init__(message, agent, time)
        self.agent, self.time, self.result = agent, time, result

    def __str__(self) -> str:
        return str(self.args[0])


class LearningError(ComputationError):
    """Learning gave no policy that passed validation."""
