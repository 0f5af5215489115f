"""The plant behind a node."""

from typing import Protocol, runtime_checkable

from numpy.typing import ArrayLike

from followsuit.parameters import Array


class Robot(Protocol):
    """What `serve` needs of a robot's driver: the methods `read` and `write`.

    Each is called once a tick, `read` first. Neither should block for long.
    """

    def read(self) -> ArrayLike | None:
        """The measurement. For the leader: a planner's new sample, or None."""

    def write(self, command: Array) -> None:
        """Applies the node's output until the next tick. The leader's is empty."""


@runtime_checkable
class PacingRobot(Robot, Protocol):
    """A robot with a clock of its own, which wants an answer to each report. `wait` comes before `read`."""

    def wait(self) -> float:
        """Blocks until the next report. Gives the robot's seconds since the last one that was read."""
