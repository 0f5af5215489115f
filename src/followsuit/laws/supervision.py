"""What a law declares about its own stops, for the simulator, a node and exported code alike."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Literal, TypeAlias

from casadi import SX
from pydantic import PositiveFloat

from followsuit.options import Options

if TYPE_CHECKING:
    from followsuit.laws.trace import Memory

Output: TypeAlias = Literal["torque", "torque-without-gravity", "reference"]


class Status(IntEnum):
    """The signal `status`, and a node's code. Every value above TRACKING is a stop."""

    STARTING = 0
    TRACKING = 1
    LEADER_SILENT = 2
    ERROR_TOO_LARGE = 3
    NEIGHBOUR_STOPPED = 4
    FORCE_TOO_LARGE = 5
    SATURATED = 6
    SHAKING = 7
    TOO_FAST = 8
    SQUEEZED = 9
    OUT_OF_REACH = 10
    BAD_MEASUREMENT = 11
    BAD_TIME = 12
    LAW_NOT_FINITE = 13
    NEIGHBOUR_SILENT = 14
    ASKED = 15
    CUT_OFF = 16
    PROCESS_DOWN = 17
    WRONG_TICK = 18


REASONS: dict[int, str] = {
    Status.STARTING: "it has not yet joined the leader",
    Status.TRACKING: "it follows the leader",
    Status.LEADER_SILENT: "the leader was silent past controller.timeout",
    Status.ERROR_TOO_LARGE: "the error passed controller.max_error",
    Status.NEIGHBOUR_STOPPED: "a neighbour had stopped",
    Status.FORCE_TOO_LARGE: "the unexplained force at the tool passed controller.max_force",
    Status.SATURATED: "a torque stayed saturated at its limit",
    Status.SHAKING: "it kept shaking past controller.max_shake",
    Status.TOO_FAST: "a joint's speed was well past its limit",
    Status.SQUEEZED: "it squeezed the object past controller.max_squeeze, or could not share the load",
    Status.OUT_OF_REACH: "the object's path jumped, or was about to leave its reach or its limits",
    Status.BAD_MEASUREMENT: "a measurement was not finite",
    Status.BAD_TIME: "the time was not finite, or far out of range",
    Status.LAW_NOT_FINITE: "its equations gave a value that is not finite",
    Status.NEIGHBOUR_SILENT: "a neighbour fell silent",
    Status.ASKED: "it was asked to stop",
    Status.CUT_OFF: "the leader was silent past links.expiry, or all that it hears were",
    Status.PROCESS_DOWN: "its process was not running",
    Status.WRONG_TICK: "the time between its steps did not match simulation.sample_time",
}


def reason(code: float) -> str:
    return REASONS.get(int(code), f"its law gave the status {code:g}")


@dataclass(frozen=True, eq=False)
class Supervision:
    """A law that brings its agent to rest by itself. A node writes its own faults to `stop`."""

    stop: "Memory"
    """The latched cause of a stop, or zero."""
    status: SX
    expected: SX | None = None
    """The state that stands in for a lost measurement."""
    reference: "Memory | None" = None
    """The positions to hand to a robot that takes no torque."""
    of_input: tuple["Memory", ...] = ()
    """What the law concludes from its own input. These keep their first values if it is not applied."""
    rejoining: "Memory | None" = None
    """Set to 1 when the agent starts afresh after a stop."""
    alarm: str | None = None
    """The channel whose first number tells others that the agent has stopped."""
    history: "Memory | None" = None
    """The cause and the time of its first stop, and the time at which it first shook. Zero until then."""
    pausable: bool = False
    """Whether the law follows the leader's clock, so that its path may be slowed and paused."""


@dataclass(frozen=True, eq=False)
class InputParts:
    """What a node needs to know of a law's input, to hand it to a robot that adds some of it itself."""

    gravity: bool = True
    """Whether it has the gravity torque of the model."""
    friction: SX = field(default_factory=lambda: SX(0))
    """The part that cancels friction."""
    rate_limit: SX | None = None
    """For each input, per second."""


class RobotOptions(Options):
    """The keys of a law that say what its robot takes."""

    torque_rate_limit: PositiveFloat | list[PositiveFloat] | None = None
    """N m/s."""
    output: Output | None = None
    """What a deployed node hands to the robot. A simulation always applies the whole torque."""
    robot_cancels_friction: bool | None = None
    """Whether the node leaves friction to the robot. Default: yes if it leaves gravity to it."""
