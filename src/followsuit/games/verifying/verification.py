"""What verifying a network's feedback finds."""

from dataclasses import dataclass
from typing import Any

from followsuit.display.text import for_json
from followsuit.games.policy import Policy
from followsuit.games.verifying.theory import Bounds
from followsuit.parameters import Array


@dataclass(frozen=True, eq=False)
class Baseline:
    name: str
    cost: Array
    settled: float


@dataclass(frozen=True, eq=False)
class Verification:
    """Arrays run over the agents. Costs are means over the box of starts. NaN marks what is undefined."""

    exact: bool
    """Whether costs and gaps come from Lyapunov and Riccati equations. If not, a gap is a lower bound."""
    cost: Array
    nash_gap: Array
    """(J - J_best) / J, where J_best is the best response with full information."""
    gap_error: Array
    """The gap's standard error, from sampling the starts."""
    weight_ratio: Array
    """Theorem 2's largest σ_max(R_jj⁻¹ R_ij)."""
    least_effort: Array
    """Theorem 2's σ_min(R_ii)."""
    error_bound: Array
    """UUB as observed: the largest |e_i| in the last third of the horizon."""
    tracking_bound: Array
    """CUUB as observed: the largest |x_i - offset_i - x_0| there."""
    settled: float
    """The share of the starts that settle."""
    diverged: float
    horizon: float
    starts: int
    """How many the gaps were measured on."""
    notes: tuple[str, ...]
    feedforward: bool
    """Whether the costs count only the input beyond the feedforward that holds the formation."""
    discount: float
    baseline: Baseline | None
    """`lqr` on the same starts. None if it cannot be designed, or is itself what was measured."""
    hj_residual: Array | None = None
    """RMS of (22) over the box, relative to that of the running cost. None for a law without a critic."""
    learning_rate_limit: Array | None = None
    """The top of Remark 9's range."""
    bounds: Bounds | None = None
    """(31) to (33), if the ideal weights are known."""
    policy: Policy | None = None

    def to_dict(self) -> dict[str, Any]:
        """Plain data for JSON, with None for what is undefined or infinite."""
        training = self.policy and self.policy.training.model_dump()
        parts = {
            "bounds": self.bounds and vars(self.bounds),
            "baseline": self.baseline and vars(self.baseline),
        }
        return for_json(vars(self) | {"policy": training, **parts})
