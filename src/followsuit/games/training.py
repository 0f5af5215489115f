"""The account of how a policy was learned and validated."""

import time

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
    box_cost: float | None = None
    """The same from the scenario's own box at time zero. Only the best stages and `lqr` have one."""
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
    discount: float = Field(default=0.0, ge=0)
    feedforward: bool = False
    """Whether the costs count only the input beyond the feedforward."""
    notes: list[str] = Field(default=[])

    def summary(self) -> list[str]:
        """What was done and what was checked, in sentences."""
        stage, done = self.stages[self.chosen], f"Learned by {self.method} in {self.seconds:,.1f} s."
        if stage.deadline is None:
            checked = "The poles are stable"
            stationary = stage.step is not None and stage.step < 1e-6
            checked += ", and each agent's cost is stationary in its own gain." if stationary else "."
        else:
            checked = f"The policy is that of the stage '{stage.name}'. {stage.verdict()}"
        return [f"{done} {checked}", *self.notes, *counted(self.feedforward, self.discount)]


def counted(feedforward: bool, discount: float) -> list[str]:
    """How the game's cost differs from a run's metric `cost`, in sentences."""
    return [
        *["The costs count only the input beyond the feedforward that holds the formation."] * feedforward,
        *[f"The costs are discounted by exp(-{discount:g} t)."] * bool(discount),
    ]


class Budget:
    """Reports the progress of learning, and tells when its `budget` of seconds is spent."""

    def __init__(self, progress: Progress | None, budget: float | None = None) -> None:
        self.progress, self.budget, self.began, self.ticks = progress, budget, time.perf_counter(), 0
        self.notes: list[str] = []

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    @property
    def over(self) -> bool:
        """Ask only where work would be left out."""
        if self.budget is None or self.seconds < self.budget:
            return False
        self.notes[:1] = [f"The budget of {self.budget:g} s ran out, so this is the best policy up to then."]
        return True

    def tick(self, stage: str) -> None:
        """The number of iterations is not known, so the share only approaches one."""
        if self.progress:
            self.progress(f"Learning: {stage}", 1 - 0.975**self.ticks)
        self.ticks += 1

    def go_on(self, stage: str) -> bool:
        """Before an iteration: reports it, and tells whether there is time for it."""
        self.tick(stage)
        return not self.over
