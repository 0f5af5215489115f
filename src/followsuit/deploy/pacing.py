"""When a node's ticks happen: by the host's clock, or as its robot reports."""

import math
import time
from time import perf_counter

from followsuit.deploy.robots.robot import PacingRobot

SLEW = 0.01
"""The share of its gap to the host's clock that a robot's time closes in a tick."""


def unix_offset() -> float:
    """Unix time less `perf_counter`, which is the one clock that is fine on every platform.

    On Windows before Python 3.13, Unix time moves in steps of 15.6 ms and is right only just after one.
    A reading can only be late, so this takes the largest over a few steps.
    """
    offset, seen = -math.inf, set[float]()
    while len(seen) < 5:
        unix = time.time()
        offset = max(offset, unix - perf_counter())
        seen.add(unix)
    return offset


class HostPace:
    """Tick k is at t = k * sample_time. If it `skips`, it leaves out the ticks that it is too late for."""

    def __init__(self, sample_time: float, speed: float, skips: bool) -> None:
        self.sample_time, self.period, self.skips = sample_time, sample_time / speed, skips
        self.origin, self.tick = 0.0, 0

    def count_from(self, origin: float) -> None:
        """Makes t zero at this reading of `perf_counter`."""
        self.origin = origin
        self.tick = max(0, math.ceil((perf_counter() - origin) / self.period))

    @property
    def t(self) -> float:
        """The time of the next step."""
        return self.tick * self.sample_time

    def wait(self) -> int:
        """Until the next step is due. Gives the number of ticks skipped."""
        time.sleep(max(0.0, self.origin + self.tick * self.period - perf_counter()))
        skipped = max(0, int((perf_counter() - self.origin) / self.period) - self.tick) if self.skips else 0
        self.tick += skipped
        return skipped

    def advance(self) -> bool:
        """After a step. Gives whether the next is already due."""
        self.tick += 1
        return perf_counter() > self.origin + self.tick * self.period


class RobotPace(HostPace):
    """A tick for each of the robot's reports. Its own clock drifts, so t is steered towards the host's."""

    def __init__(self, sample_time: float, speed: float, robot: PacingRobot) -> None:
        super().__init__(sample_time, speed, skips=True)
        self.robot, self.drift = robot, 0.0

    def count_from(self, origin: float) -> None:
        self.origin, self.tick, self.drift = origin, round((perf_counter() - origin) / self.period), 0.0

    @property
    def t(self) -> float:
        return (self.tick + self.drift) * self.sample_time

    def wait(self) -> int:
        skipped = max(0, round(self.robot.wait() / self.sample_time) - 1)
        self.tick += skipped
        self.drift += SLEW * ((perf_counter() - self.origin) / self.period - self.tick - self.drift)
        return skipped

    def advance(self) -> bool:
        self.tick += 1
        return False
