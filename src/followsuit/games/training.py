"""The account of how a policy was learned and validated."""

import itertools
from collections.abc import Callable

from pydantic import Field

from followsuit.options import Options
from followsuit.parameters import Progress


class Stage(Options):
    """One candidate policy."""

    name: str
    curve: list[float] = Field(default=[])
    """The summed cost that was being minimised, at each iteration. Policy iteration gives the HJ residual."""
    step: float | None = None
    """The relative change of the input that one more iteration would have made."""
    cost: float | None = None
    """The mean summed cost on the validation starts. None if any diverged."""
    settled: float = 0.0
    """The share of the validation starts that had settled by `deadline` seconds."""
    deadline: float | None = None
    diverged: float = 0.0

    def verdict(self) -> str:
        settled = f"{self.settled:.1%} settled by {self.deadline or 0:.3g} s"
        return f"Of the validation starts, {settled} and {self.diverged:.1%} diverged."


class Training(Options):
    method: str
    seed: int
    seconds: float
    stages: list[Stage]
    chosen: int
    """The stage that became the policy."""
    horizon: float | None = None
    """Of the training rollouts, in seconds."""
    step: float | None = None
    """Of the training rollouts, in seconds."""
    notes: list[str] = Field(default=[])

    def summary(self) -> list[str]:
        """What was done and what was checked, in sentences."""
        stage, done = self.stages[self.chosen], f"Learned by {self.method} in {self.seconds:,.1f} s."
        if stage.deadline is None:
            checked = "The poles are stable, and each agent's cost is stationary in its own gain."
        else:
            checked = f"The policy is that of the stage '{stage.name}'. {stage.verdict()}"
        return [f"{done} {checked}", *self.notes]


def ticker(progress: Progress | None) -> Callable[[str], None]:
    """Reports each iteration of a stage. Their number is not known, so the share only approaches one."""
    ticks = itertools.count()
    return lambda stage: progress(f"Learning: {stage}", 1 - 0.975 ** next(ticks)) if progress else None
