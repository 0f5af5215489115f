"""The `[controller]` keys of `neural-smc`."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from followsuit.laws.supervision import RobotOptions


class NeuralSmcOptions(RobotOptions):
    """None of these needs tuning. Where one is None, the arm or the network gives its value."""

    surface: Literal["pd", "pid"] = "pid"
    model: Literal["nominal", "none"] = "nominal"
    """With "none", the arm's description only sets the scale of the gains."""
    mass_scale: PositiveFloat = 1.0
    """Multiplies the model's masses, to try a wrong model."""
    bandwidth: PositiveFloat | None = None
    """ω (rad/s). Raising it cuts the error, and passes more sensor noise to the torque."""

    switching: Literal["boundary-layer", "sign", "super-twisting"] = "boundary-layer"
    switching_gain: NonNegativeFloat = 5.0
    """The acceleration (rad/s²) that the switching term can ask for."""
    network: bool = True
    features: Literal["fourier", "gaussian"] = "fourier"
    nodes: int = Field(default=4, ge=0, le=128)
    """How many functions of the angles the network has."""

    playout: NonNegativeFloat = 0.0
    """All arms follow the leader of this many seconds ago, and so agree with each other on poor links."""
    horizon: PositiveFloat = 0.5
    """The longest that a sample of the leader is carried forward (s). Beyond it an arm waits."""
    coupling: float = Field(default=0.0, ge=0, lt=1)
    """The share of its in-neighbours' mean error that an arm goes along with."""

    timeout: PositiveFloat | None = None
    """The silence of the leader (s) that is a fault."""
    max_error: PositiveFloat | list[PositiveFloat] | None = None
    """The gap between a settled arm and its reference (rad) that is a fault."""
    max_force: PositiveFloat | None = None
    """The unexplained force at the tool (N) that is a fault."""
    max_saturation: PositiveFloat = 1.0
    """The time (s) at a torque limit, less the time since off it, that is a fault."""
    max_shake: PositiveFloat = 0.02
    """The quick part of the feedback, as a share of the torque limit, that is a fault if it lasts."""
    max_squeeze: PositiveFloat = 40.0
    """The internal force on a carried object (N) that is a fault."""
    sharing: bool = True
    """Whether arms that carry an object even out their loads."""
    on_fault: Literal["stop-all", "continue"] = "stop-all"
