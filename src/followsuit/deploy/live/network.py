"""Conducts a live run: starts the nodes, keeps them in time, and gathers what they report."""

import math
import queue
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from followsuit import limits
from followsuit.deploy.deployment import Deployment, frozen, require_agent
from followsuit.deploy.layout import NodeLayout
from followsuit.deploy.live.processes import Process, free_endpoints
from followsuit.deploy.live.telemetry import Telemetry
from followsuit.deploy.node import Node
from followsuit.deploy.robots.kinds import stand_in
from followsuit.deploy.serving import require_speed
from followsuit.deploy.status import NodeStatus
from followsuit.errors import ComputationError, ScenarioError
from followsuit.extras import require
from followsuit.laws import supervision
from followsuit.parameters import Progress
from followsuit.scenario.scenario import Scenario
from followsuit.simulation.record import Failure

LEAD_TIME = 0.5
"""Real seconds from the last node's being ready to t = 0, for the connections to form."""
HUNG = 120.0
"""Real seconds without a word from any node, after which the run is given up."""


@dataclass(frozen=True)
class LivePlan:
    """`kills` are (time, node). A node that ends is started again `restart` seconds later."""

    plant: str = "simulator"
    output: str | None = None
    speed: float = 1.0
    lockstep: bool = False
    kills: Sequence[tuple[float, int]] = ()
    restart: float | None = None


class LiveNetwork:
    """In lock-step, all nodes run from one message to the next and then wait for each other."""

    def __init__(
        self, scenario: Scenario, plan: LivePlan, say: Callable[[str], None], progress: Progress
    ) -> None:
        agents = scenario.system.graph.agents
        if agents > limits.LIVE_AGENTS:
            cause = (
                f"Each of the {agents:,} agents would be a process, and the limit is {limits.LIVE_AGENTS}."
            )
            raise ScenarioError("graph", cause, "Use `followsuit run`, or fewer agents.", scenario.source)
        require("zenoh", "eclipse-zenoh")
        require_speed(plan.speed)
        if any(at > scenario.system.settings.duration for at, _ in plan.kills):
            cause = f"The run ends at {scenario.system.settings.duration:g} s."
            raise ScenarioError("--kill", cause, "Choose an earlier time.")
        self.plan, self.say, self.progress = plan, say, progress
        self.kills = sorted((at, require_agent(scenario, node)) for at, node in plan.kills)
        self.scenario = frozen(scenario, progress)
        deployment = Deployment.of(self.scenario, progress)
        self.node_layouts = [NodeLayout(deployment.setup, node) for node in range(agents + 1)]
        with scenario.blame():
            self.telemetry = Telemetry(deployment.setup)
            for node in range(1, agents + 1):  # Refuses here what a node would, and fills the cache of code.
                stand_in(Node(deployment, node, plan.output), plan.plant)
        self.processes: dict[int, Process] = {}
        self.started: list[Process] = []
        self.restarts: dict[int, float] = {}
        self.codes = dict.fromkeys(range(agents + 1), 0)
        self.events: list[tuple[float, int, int]] = []
        """(time, node, code), at each change of a status."""
        self.failure: Failure | None = None
        self.reports = queue.Queue[tuple[Process, dict | None]]()
        self.t, self.start, self.heard = 0.0, math.nan, time.monotonic()

    def run(self) -> None:
        """Whatever ends it, no process is left."""
        with tempfile.TemporaryDirectory(prefix="followsuit-") as folder:
            self.file = self.scenario.save(Path(folder, "scenario.toml"))
            self.endpoints = free_endpoints(len(self.node_layouts))
            try:
                self._begin()
                self._in_lock_step() if self.plan.lockstep else self._in_real_time()
            finally:
                for process in self.started:
                    process.kill()

    def counts(self, node: int) -> dict[str, int]:
        """Over all the processes that the node has had."""
        total = Counter[str]()
        for process in (process for process in self.started if process.node == node):
            total.update(process.counts)
        return dict(total)

    def _spawn(self, node: int) -> None:
        plan = self.plan
        arguments = [str(self.file), "--agent", str(node), "--conducted", "--plant", plan.plant]
        arguments += ["--speed", repr(plan.speed), "--listen", self.endpoints[node]]
        arguments += [f"--connect={self.endpoints[sender]}" for sender in self.node_layouts[node].senders]
        arguments += [f"--output={plan.output}"] if plan.output else []
        self.started.append(process := Process(node, arguments, self.reports))
        self.processes[node] = process
        process.order({"state": self.telemetry.resting_state(node).tolist()})

    def _begin(self) -> None:
        for node in range(len(self.node_layouts)):
            self._spawn(node)
        self.say("Processes: " + ", ".join(f"node {k} is {p.pid}" for k, p in self.processes.items()))
        self._until_ready()
        self.start = time.time() + LEAD_TIME
        for process in self.processes.values():
            self._let_go(process)

    def _until_ready(self) -> None:
        while not all(process.ready for process in self.processes.values()):
            self._listen()

    def _let_go(self, process: Process) -> None:
        process.order({"start": self.start, "lockstep": self.plan.lockstep})
        process.busy = not self.plan.lockstep

    def _in_real_time(self) -> None:
        duration = self.scenario.system.settings.duration
        while not self.failure and (self._busy() or (self.restarts and self.t < duration)):
            self.t = min(max(0.0, (time.time() - self.start) * self.plan.speed), duration)
            self._intervene()
            self._listen()

    def _in_lock_step(self) -> None:
        shape, stride = self.telemetry.shape, self.node_layouts[0].stride
        for tick in range(0, shape.last + 1, stride):
            self.t = tick * shape.dt
            self._intervene()
            self._until_ready()
            # Those whose last message is still to be heard.
            speakers = [k for k in self.processes if tick and self.telemetry.reached[k] == tick]
            for process in self.processes.values():
                process.order(
                    {"from": tick, "until": min(tick + stride, shape.last + 1), "speakers": speakers}
                )
                process.busy = True
            while self._busy() and not self.failure:
                self._listen()
            if self.failure:
                return

    def _busy(self) -> bool:
        return any(process.busy or not process.ready for process in self.processes.values())

    def _intervene(self) -> None:
        while self.kills and self.kills[0][0] <= self.t:
            if process := self.processes.get(self.kills.pop(0)[1]):
                self._lose(process)
        for node in [node for node, at in self.restarts.items() if at <= self.t]:
            del self.restarts[node]
            self._spawn(node)
            self.say(f"{self.t:8.3f} s  node {node} is started again, as process {self.processes[node].pid}")

    def _lose(self, process: Process) -> None:
        process.kill()
        del self.processes[process.node]
        self._note(self.t, process.node, supervision.Status.PROCESS_DOWN)
        if self.plan.restart is not None:
            self.restarts[process.node] = self.t + self.plan.restart

    def _listen(self) -> None:
        """Acts on one report, or on none for a short while."""
        self._show()
        try:
            process, report = self.reports.get(timeout=0.02)
        except queue.Empty:
            if self._busy() and time.monotonic() > self.heard + HUNG:
                raise ComputationError(f"No node has reported for {HUNG:g} s.") from None
            return
        self.heard, node = time.monotonic(), process.node
        if self.processes.get(node) is not process:
            return
        if report is None:
            if math.isnan(self.start):
                raise ComputationError(f"The process of node {node} ended before the run began.")
            return self._lose(process)
        process.counts = report.get("counts", process.counts)
        if "rows" in report:
            self.telemetry.add(node, report)
            codes = self.telemetry.rows[node, report["tick"] : self.telemetry.reached[node], 0]
            for k in np.flatnonzero(np.diff(codes, prepend=self.codes[node])).tolist():
                self._note((report["tick"] + k) * self.telemetry.shape.dt, node, int(codes[k]))
        if "ready" in report:
            process.ready = True
            if not math.isnan(self.start):
                self._let_go(process)
        if "done" in report:
            process.busy = False
        if "diverged" in report:
            self.failure = Failure(*report["diverged"])

    def _note(self, t: float, node: int, code: int) -> None:
        self.codes[node] = code
        self.events.append((t, node, code))
        why = f": {supervision.reason(code)}" if code > 1 else ""
        self.say(f"{t:8.3f} s  node {node} is {NodeStatus.of(code)}{why}")

    def _show(self) -> None:
        statuses = Counter(NodeStatus.of(code) for node, code in self.codes.items() if node)
        state = ", ".join(f"{statuses[status]} {status}" for status in NodeStatus if statuses[status])
        self.progress(f"t = {self.t:.1f} s: {state}", self.t / self.scenario.system.settings.duration)
