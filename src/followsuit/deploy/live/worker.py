"""A node's side of a live run. It takes orders and gives reports as JSON lines, on its standard streams."""

import json
import os
import queue
import struct
import threading
import time

import numpy as np

from followsuit.deploy.endpoints import Endpoints
from followsuit.deploy.live.telemetry import TelemetryLayout, pack
from followsuit.deploy.node import Node
from followsuit.deploy.robots.kinds import stand_in
from followsuit.deploy.robots.simulated import Simulated
from followsuit.deploy.serving import Server
from followsuit.deploy.wire import HEADER
from followsuit.errors import DivergenceError
from followsuit.parameters import Array

REPORT_EVERY = 0.05
RESEND_EVERY = 0.05
PATIENCE = 10.0
"""Real seconds. In lock-step, a message that is due is waited for this long."""
STAMP = struct.Struct(f"<{8 * HEADER.index('stamp')}xd")


def orders_from_input() -> queue.Queue[dict]:
    """The process ends at once when its input does, so it cannot outlive the one that started it.

    The pipe is taken away from standard input. On Windows, a library that looks at standard input while it
    loads, as SciPy's do, would wait for good behind the thread that reads it.
    """
    orders, pipe = queue.Queue[dict](), os.dup(0)
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)

    def listen() -> None:
        with open(pipe, "rb") as lines:  # noqa: PTH123
            for line in lines:
                orders.put(json.loads(line))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    return orders


def report(**facts: object) -> None:
    try:
        print(json.dumps(facts), flush=True)
    except BrokenPipeError:
        os._exit(0)


class Worker(Server):
    hears_stops = False  # Nobody resets a live run, and its errors are measured from the whole path.

    def __init__(self, node: Node, robot: Simulated | None, endpoints: Endpoints, speed: float) -> None:
        super().__init__(node, robot, endpoints, None, speed)
        self.simulated, self.shape = robot, TelemetryLayout(node.node_layout.setup)
        self.stepwise = False
        self.rows: list[Array] = []
        self.samples: list[Array] = []
        self.earlier = b""
        self.first, self.reported = 0, time.monotonic()

    def step(self, inbox: dict[int, bytes], skipped: int = 0) -> None:
        shape, node, robot, tick = self.shape, self.node, self.simulated, self.pace.tick
        row, state = np.zeros(shape.inputs.stop), robot.state if robot else 0
        super().step(inbox, skipped)
        row[0], row[shape.states][: np.size(state)] = node.code, state
        if robot:
            row[shape.inputs][: len(robot.input)] = robot.input
        if not self.rows:
            self.first = tick
        self.rows.append(row)
        if robot and (tick % shape.spacing == 0 or tick == shape.last):
            self.samples.append(sample := np.zeros(shape.sample_size))
            sample[0] = tick
            for name in shape.signals.keys() & node.signals:
                value = node.signal(name)
                sample[shape.signals[name]][: len(value)] = value

    def flush(self, **more: object) -> None:
        counts = self.node.counts | {"missed_deadlines": self.missed}
        if self.rows:
            more |= {"tick": self.first, "rows": pack(self.rows), "samples": pack(self.samples)}
        report(counts=counts, **more)
        self.rows, self.samples, self.reported = [], [], time.monotonic()

    def in_real_time(self) -> None:
        def done() -> bool:
            if time.monotonic() > self.reported + REPORT_EVERY:
                self.flush()
            return self.pace.tick > self.shape.last

        self.keep_time(done)
        self.flush(done=True)

    def in_lock_step(self, orders: queue.Queue[dict]) -> None:
        """Runs the ticks that each order grants, once the messages that it names have come."""
        self.stepwise = True
        while True:
            try:
                order = orders.get(timeout=RESEND_EVERY)
            except queue.Empty:
                self._resend()
                continue
            due = (sender for sender in self.senders if sender in order["speakers"])
            inbox = {k: m for k in due if (m := self._await(k, order["from"] - 1))}
            self.earlier = self.message
            for tick in range(order["from"], order["until"]):
                self.pace.tick = tick
                self.step(inbox)
                inbox = {}
            self.flush(done=True)

    def has_news(self) -> bool:
        """In lock-step, a neighbour waits for the message of every tick."""
        return self.stepwise or super().has_news()

    def _resend(self) -> None:
        """A neighbour that connected late has missed what was sent, and may be one order behind."""
        for message in filter(None, (self.earlier, self.message)):
            self.transport.send(self.start or 0.0, message)

    def _await(self, sender: int, tick: int) -> bytes | None:
        """The message of just that tick, so that the run does not depend on when others arrive."""
        began = resent = time.monotonic()
        while (now := time.monotonic()) < began + PATIENCE:
            self.transport.gather()
            if (message := self.receive(sender)) is None:
                time.sleep(1e-4)
            elif len(message) >= STAMP.size and STAMP.unpack_from(message)[0] == tick * self.shape.dt:
                return message
            if now > resent + RESEND_EVERY:
                resent = now
                self._resend()
        return None


def work(node: Node, plant: str, endpoints: Endpoints, speed: float, orders: queue.Queue[dict]) -> None:
    """The first order gives the robot's state, and the second the start."""
    robot = stand_in(node, plant, orders.get()["state"])
    with Worker(node, robot, endpoints, speed) as worker:
        report(ready=True)
        order = orders.get()
        worker.start = order["start"]
        try:
            worker.in_lock_step(orders) if order["lockstep"] else worker.in_real_time()
        except DivergenceError as error:
            worker.flush(diverged=[error.agent, error.time, str(error)])
        threading.Event().wait()
