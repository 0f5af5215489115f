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
