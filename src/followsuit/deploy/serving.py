"""Runs a node against a clock, between its robot and its neighbours."""

import math
import time
from collections.abc import Callable
from typing import Self

from followsuit.deploy.node import Node
from followsuit.deploy.robots.robot import Robot
from followsuit.deploy.robots.simulated import Simulated
from followsuit.deploy.transport import Endpoints, Transport
from followsuit.errors import ScenarioError

BRAKING_TIME = 2.0
"""Seconds for which a real robot is still driven, to bring it to rest, once its loop is to end."""
SPEEDS = (1e-3, 1e3)


def require_speed(speed: float) -> None:
    if not SPEEDS[0] <= speed <= SPEEDS[1]:
        raise ScenarioError("--speed", f"It is {speed:g}.", f"Use {SPEEDS[0]:g} to {SPEEDS[1]:g}.")


class Server:
    """Tick k is at t = k * sample_time, counted from the Unix time `start`. Messages go out at `links.rate`.

    A follower with no `start` holds still and sends nothing, until a message tells it the leader's.
    """

    def __init__(self, node: Node, robot: Robot | None, endpoints: Endpoints, start: float | None) -> None:
        self.node, self.robot, self.start = node, robot, start
        self.tick = self.missed = self.strangers = 0
        """The next tick, the deadlines missed, and the messages ignored for being from another run."""
        self.shared = False
        """Whether `tick` counts from `start` yet."""
        self.stride, self.message = node.seat.stride, b""
        self.transport = Transport(node.agent, node.senders, endpoints)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.transport.close()

    def receive(self, sender: int) -> bytes | None:
        """The oldest waiting message of this run."""
        while arrived := self.transport.receive(sender):
            if self.start is None and 0 < arrived[0] < math.inf:
                self.start = arrived[0]
            if arrived[0] == self.start:
                return arrived[1]
            self.strangers += 1
        return None

    def newest(self) -> dict[int, bytes]:
        inbox = {}
        for sender in self.node.senders:
            while (message := self.receive(sender)) is not None:
                inbox[sender] = message
        return inbox

    def step(self, inbox: dict[int, bytes], skipped: int = 0) -> None:
        robot, t = self.robot, self.tick * self.node.sample_time
        command, message = self.node.step(t, robot.read() if robot else None, inbox)
        if isinstance(robot, Simulated):
            robot.time = t
        if robot:
            robot.write(command)
        self.tick += 1
        if self.tick % self.stride <= skipped:
            self.message = message
            if self.start is not None:
                self.transport.send(self.start, message)

    def keep_time(self, speed: float, done: Callable[[], bool]) -> None:
        """Steps on time, until it is `done`.

        A simulated robot waits, so its node catches up after a delay. For a real one, ticks are skipped.
        """
        period, unix = self.node.sample_time / speed, time.time() - time.monotonic()
        skips = self.robot is not None and not isinstance(self.robot, Simulated)
        origin = None
        while not done():
            if origin is None or self.shared != (self.start is not None):
                self.shared = self.start is not None
                origin = time.monotonic() if self.start is None else self.start - unix
                self.tick = max(0, math.ceil((time.monotonic() - origin) / period))
                continue
            time.sleep(max(0.0, origin + self.tick * period - time.monotonic()))
            inbox, skipped = self.newest(), 0
            if self.shared != (self.start is not None):
                continue  # It has just learned the start, and moves to the shared clock.
            if skips:
                skipped = max(0, int((time.monotonic() - origin) / period) - self.tick)
                self.tick += skipped
            self.step(inbox, skipped)
            self.missed += skipped + (time.monotonic() > origin + self.tick * period)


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
    At the end, or on Ctrl-C, a real robot is first brought to rest.
    """
    require_speed(speed)
    if node.agent and robot is None:
        raise ScenarioError("robot", f"Agent {node.agent} has no robot.", "Pass one with `read` and `write`.")
    if start is not None and not abs(start - time.time()) < 365 * 86400:
        raise ScenarioError(
            "--start", f"{start:g} is not a time near now.", "Give Unix time, as `date +%s` does."
        )
    if start is None and node.agent == 0:
        start = time.time()
    with Server(node, robot, endpoints or Endpoints(), start) as server:

        def over() -> bool:
            t = server.tick * node.sample_time
            return bool(watch and watch(t)) or (server.shared and t > duration)

        def brake() -> None:
            if node.agent and not isinstance(robot, Simulated):
                node.stop()
                end = time.monotonic() + BRAKING_TIME / speed
                server.keep_time(speed, lambda: time.monotonic() > end)

        try:
            server.keep_time(speed, over)
        except KeyboardInterrupt:
            brake()
            raise
        brake()
    counts = node.counts
    return counts | {"foreign": counts["foreign"] + server.strangers, "missed_deadlines": server.missed}
