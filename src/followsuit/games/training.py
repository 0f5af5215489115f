"""The account of how a policy was learned and validated."""

from followsuit.options import Options


class Stage(Options):
    """One candidate policy."""

    name: str
    curve: list[float] = []
    """The summed cost that was being minimised, at each iteration. Policy iteration gives the HJ residual."""
    step: float | None = None
    """The relative change of the input that one more iteration would have made."""
    cost: float | None = None
    """The mean summed cost on the validation starts. None if any diverged."""
    settled: float = 0.0
    """The share of the validation starts that had settled by `deadline` seconds."""
    deadline: float | None = None
    diverged: float = 0.0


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
    notes: list[str] = []

    def summary(self) -> list[str]:
        """What was done and what was checked, in sentences."""
        stage, done = self.stages[self.chosen], f"Learned by {self.method} in {self.seconds:.2g} s."
        if stage.deadline is None:
            checked = (
                "The closed loop's poles are stable, and each agent's cost is stationary in its own gain."
            )
        else:
            checked = (
                f"The policy is that of the stage '{stage.name}'. Of its validation starts, {stage.settled:.1%} "
                f"settled by {stage.deadline:.3g} s and {stage.diverged:.1%} diverged."
            )
        return [f"{done} {checked}", *self.notes]
