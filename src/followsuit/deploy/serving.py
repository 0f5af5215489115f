"""Runs a node against a clock, between its robot and its neighbours."""

import gc
import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from followsuit.deploy.endpoints import Endpoints
from followsuit.deploy.node import Node
from followsuit.deploy.pacing import HostPace, RobotPace, unix_offset
from followsuit.deploy.program import LARGEST
from followsuit.deploy.robots.robot import PacingRobot, Robot
from followsuit.deploy.robots.simulated import Simulated
from followsuit.deploy.transport import Transport
from followsuit.errors import ScenarioError

BRAKING_TIME = 2.0
"""Seconds for which a real robot is still driven, to bring it to rest, once its loop is to end."""
SPEEDS = (1e-3, 1e3)


def require_speed(speed: float) -> None:
    if not SPEEDS[0] <= speed <= SPEEDS[1]:
        raise ScenarioError("--speed", f"It is {speed:g}.", f"Use {SPEEDS[0]:g} to {SPEEDS[1]:g}.")


class Server:
    """Steps a node at times counted from the Unix time `start`. Messages go out at `links.rate`.

    A follower with no `start` holds still and sends nothing, until a message tells it the leader's.
    """

    hears_stops = True
    """Whether the leader hears the agents, to pause when they stop."""

    def __init__(
        self, node: Node, robot: Robot | None, endpoints: Endpoints, start: float | None, speed: float
    ) -> None:
        self.node, self.robot, self.start = node, robot, start
        self.missed = self.strangers = 0
        """The deadlines missed, and the messages ignored for being from another run."""
        self.shared: bool | None = None
        """Whether the pace counts from `start`. None until it counts at all."""
        self.stride, self.message = node.node_layout.stride, b""
        self._told: int | None = None
        self.measurement: ArrayLike | None = None
        self._warned = False
        self.unix = unix_offset()
        # A simulated robot waits, so its node catches up after a delay. A real one does not.
        real = robot is not None and not isinstance(robot, Simulated)
        self.pace = HostPace(node.sample_time, speed, skips=real)
        if isinstance(robot, PacingRobot):
            self.pace = RobotPace(node.sample_time, speed, robot)
        self.senders = node.senders if node.agent or self.hears_stops else ()
        self.transport = Transport(node.agent, self.senders, node.receivers, endpoints)

    def __enter__(self) -> Self:
        self._froze = not gc.get_freeze_count()
        gc.freeze()  # A full search for garbage would take many ticks.
        return self

    def __exit__(self, *_: object) -> None:
        if self._froze:
            gc.unfreeze()
        self.transport.close()

    def receive(self, sender: int) -> bytes | None:
        """The oldest gathered message of this run."""
        while arrived := self.transport.receive(sender):
            if self.start is None and 0 < arrived[0] < math.inf:
                self.start = arrived[0]
            if arrived[0] == self.start:
                return arrived[1]
            self.strangers += 1
        return None

    def newest(self) -> dict[int, bytes]:
        self.transport.gather()
        inbox = {}
        for sender in self.senders:
            while (message := self.receive(sender)) is not None:
                inbox[sender] = message
        return inbox

    def step(self, inbox: dict[int, bytes], skipped: int = 0) -> None:
        robot, t = self.robot, self.pace.t
        measurement = robot.read() if robot else None
        if self.measurement is None and self.node.agent and not self._usable(measurement):
            return
        self.measurement = measurement
        command, message = self.node.step(t, self.measurement, inbox)
        if isinstance(robot, Simulated):
            robot.time = t
        if robot:
            robot.write(command)
        if (self.pace.tick + 1) % self.stride <= skipped:
            self.message = message
            if self.start is not None and self.has_news():
                self.transport.send(self.start, message)

    def has_news(self) -> bool:
        """An event-triggered law sends each event once."""
        told, self._told = self._told, self.node.events
        return told is None or told != self._told

    def _usable(self, first: Any) -> bool:
        """No command is right for a robot that has never been measured, so it gets none until it is."""
        usable = bool((np.abs(np.asarray(first, dtype=float)) < LARGEST / len(self.node.measured)).all())
        if not (usable or self._warned):
            self._warned = True
            logging.getLogger("followsuit").warning(f"Node {self.node.agent} waits for a finite measurement.")
        return usable

    def keep_time(self, done: Callable[[], bool]) -> None:
        """Steps on time, until it is `done`."""
        while not done():
            if self._set_clock():
                continue
            skipped = self.pace.wait()
            inbox = self.newest()
            if self._set_clock() and not isinstance(self.pace, RobotPace):  # Such a robot awaits its answer.
                continue
            self.step(inbox, skipped)
            self.missed += skipped + self.pace.advance()

    def _set_clock(self) -> bool:
        """At first, and when it has learned the start. Gives whether it did."""
        if self.shared == (self.start is not None):
            return False
        self.shared = self.start is not None
        self.pace.count_from(time.perf_counter() if self.start is None else self.start - self.unix)
        return True

    def come_to_rest(self) -> None:
        """Stops the node, and drives the robot a while longer. If that fails, the neighbours are told."""
        self.node.stop()
        end = time.perf_counter() + BRAKING_TIME * self.pace.period / self.node.sample_time
        try:
            self.keep_time(lambda: time.perf_counter() > end)
        except Exception:
            if self.start is not None and self.measurement is not None:
                self.transport.send(self.start, self.node.step(self.pace.t, self.measurement)[1])
            raise


def serve(
    node: Node,
    robot: Robot | None = None,
    *,
    endpoints: Endpoints | None = None,
    start: float | None = None,
    duration: float = math.inf,
    speed: float = 1.0,
    watch: Callable[[float], object] | None = None,
) -> dict[str, int]:
    """Runs a node in real time, over Zenoh, until t = `duration`. Gives its counts and missed deadlines.

    `start` is the Unix time at which t is zero: by default the moment when the leader begins. The leader
    needs no robot. `watch(t)` is called between ticks, and ends the run by returning True.
    At the end, on Ctrl-C or on an error, a real robot is first brought to rest.
    """
    require_speed(speed)
    if node.agent and robot is None:
        raise ScenarioError("robot", f"Agent {node.agent} has no robot.", "Pass one with `read` and `write`.")
    if speed != 1 and isinstance(robot, PacingRobot):
        raise ScenarioError("--speed", "The robot keeps its own time.", "Remove it.")
    if start is not None and not abs(start - time.time()) < 365 * 86400:
        raise ScenarioError(
            "--start", f"{start:g} is not a time near now.", "Give Unix time, as `date +%s` does."
        )
    if start is None and node.agent == 0:
        start = time.time()
    with Server(node, robot, endpoints or Endpoints(), start, speed) as server:

        def over() -> bool:
            t = server.pace.t
            return bool(watch and watch(t)) or bool(server.shared and t > duration)

        real = node.agent and not isinstance(robot, Simulated)
        try:
            server.keep_time(over)
        except BaseException:
            if real:
                with suppress(Exception):  # The first error is the one to tell.
                    server.come_to_rest()
            raise
        if real:
            server.come_to_rest()
    counts = node.counts
    return counts | {"foreign": counts["foreign"] + server.strangers, "missed_deadlines": server.missed}
