"""One agent's controller as a call for the user's own loop."""

from collections.abc import Iterable, Mapping
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from followsuit.deploy import snapshots
from followsuit.deploy.deployment import Deployment, require_agent
from followsuit.deploy.follower import Follower
from followsuit.deploy.inbox import slots
from followsuit.deploy.layout import NodeLayout
from followsuit.deploy.leader import LeaderNode
from followsuit.deploy.path_clock import OVERRIDE
from followsuit.deploy.program import GIVEN, KEPT
from followsuit.deploy.status import Count, NodeStatus
from followsuit.errors import ScenarioError
from followsuit.laws.supervision import reason
from followsuit.parameters import Array, Progress
from followsuit.phrases import listing, quote, suggest
from followsuit.plants.tool import WRENCH
from followsuit.scenario.scenario import Scenario


def node(
    scenario: Scenario, agent: int, *, output: str | None = None, progress: Progress | None = None
) -> "Node":
    """The controller of one agent, or for 0 the leader. A policy that is not saved is learned first.

    `output` stands in for `controller.output`, for laws that have no such key.
    """
    deployment = Deployment.of(scenario, progress)
    with scenario.blame():
        return Node(deployment, require_agent(scenario, agent), output)


class Node:
    """The controller of one agent, for a real-time loop. `node` returns it.

    Call `step` once every `sample_time`, from one thread at a time.

    Attributes:
        agent: Its number.
        senders: The nodes whose messages it needs.
        receivers: The nodes that need its messages.
        measured: The names of the numbers in a measurement.
        signals: The names that `signal` takes.
        output: What `step` returns: "torque" (or any plant's input), "torque-without-gravity" or "reference".
    """

    def __init__(self, deployment: Deployment, agent: int, output: str | None = None) -> None:
        self.deployment, self.agent = deployment, agent
        node_layout = self.node_layout = NodeLayout(deployment.setup, agent)
        node_program = self.node_program = deployment.node_program(node_layout, output)
        self.machine = node_program.machine(node_layout)
        wire = deployment.wire
        self.sample_time, self.senders = node_layout.dt, tuple(node_layout.senders or node_layout.followers)
        self.receivers = tuple(node_layout.receivers)
        self.output = node_program.handover.output if isinstance(node_program, Follower) else None

        ports = {name: self.machine.buffers[buffer] for name, buffer in node_program.ports.items()}
        self._kept = {name: ports[name] for name in KEPT if name in ports}
        self._given: Any = ports["given"].data
        self._measurement = ports["given"][len(GIVEN) :]
        self._shape, self._message = self._measurement.shape, ports["message"].data
        self._result, self._command = ports["result"].data, ports["result"][1:]
        self._counts = ports.get("counts", np.zeros(len(Count)))
        self.measured = (node_layout.group.model.states if agent else node_layout.system.leader_labels)[
            : self._shape[0]
        ]
        if agent and node_layout.equations.trace.wrench.numel():
            self.measured = (*self.measured[: self._shape[0] - len(WRENCH)], *WRENCH)
        mail, starts = ports.get("inbox", np.zeros(1)), slots(wire, node_layout)
        self._filled: Any = mail.data
        self._slots = {
            sender: (starts[sender], mail[starts[sender] + 1 :][: wire.size(sender)].data.cast("B"))
            for sender in self.senders
        }
        self._signals = self._memory() | node_program.signals
        self.signals = tuple(self._signals)
        self._run = self.machine.bare("step")
        self._arrays = snapshots.state_of(self.machine)
        self._blank = [array.copy() for array in self._arrays]

    def step(
        self, t: float, measurement: ArrayLike | None = None, inbox: Mapping[int, bytes] | None = None
    ) -> tuple[Array, bytes]:
        """One tick: gives the input to apply until the next, and the message for `receivers`.

        `t` is in seconds since a start that all nodes share. `inbox` maps senders to their newest messages.
        The leader's measurement is None, or its state from a planner: for arms, (q, q').
        Raises `ValueError`, and changes nothing, if the measurement has the wrong shape.
        """
        if type(measurement) is np.ndarray and measurement.shape == self._shape and measurement.dtype == "d":
            self._measurement[...] = measurement
            self._given[2] = 1.0
        else:
            self._measure(measurement)
        self._given[0] = t
        for sender, message in inbox.items() if inbox else ():
            try:
                start, slot = self._slots[sender]
                slot[:] = message
                self._filled[start] = 1.0
            except KeyError:
                self._counts[Count.FOREIGN] += 1
            except (TypeError, ValueError):
                self._counts[Count.MALFORMED] += 1
        self._run()
        withheld = self._result[-1] != self._result[-1]  # NaN: the node has no positions to give.
        return np.zeros(0) if withheld else self._command.copy(), self._message.tobytes()

    def _measure(self, measurement: Any) -> None:
        if measurement is None and self.agent == 0:
            self._given[2] = 0.0
            return
        size, outputs = len(self.measured), len(self.node_layout.system.outputs)
        try:
            values = np.asarray(measurement).astype(float, casting="same_kind")
            found = f"has shape {values.shape}"
        except (TypeError, ValueError):
            values, found = np.zeros(0), f"is {quote(measurement)}"
        if values.shape != (size,) and (self.agent or values.shape != (size // outputs, outputs)):
            needs = f"Node {self.agent} needs shape ({size},): {listing(self.measured, most=16)}."
            raise ValueError(f"The measurement {found}. {needs}")
        self._measurement[...], self._given[2] = values.ravel(), 1.0

    @property
    def events(self) -> int | None:
        """For a law that sends only at events, how many it has had, heartbeats included. Otherwise None.

        A message need be sent only if this has grown since the last one was.
        """
        place = self.deployment.wire.event
        return None if place is None or not self.agent else int(self._message[place])

    @property
    def code(self) -> int:
        """The status as a number: 0 starting, 1 tracking, and above that the cause of a stop."""
        return int(self._result[0])

    @property
    def status(self) -> NodeStatus:
        """One of "starting", "tracking" and "stopped"."""
        return NodeStatus.of(self.code)

    @property
    def reason(self) -> str:
        """Why it has that status."""
        return reason(self.code) if self.agent or self.code > 1 else "it is the leader"

    @property
    def counts(self) -> dict[str, int]:
        """How many messages were accepted, or ignored as repeated, stale, early, malformed or foreign."""
        return {count.name.lower(): int(self._counts[count]) for count in Count}

    @property
    def memory(self) -> dict[str, Array]:
        """Copies of the law's memory, such as "weights". Matrices run row by row."""
        return {name: self.machine.read(field)[:, 0] for name, field in self._memory().items()}

    def signal(self, name: str) -> Array:
        """A copy of one memory, or of a signal that the law shows, such as "surface"."""
        if name not in self.signals:
            raise ValueError(f"The node has no signal {quote(name)}. {suggest(str(name), self.signals)}")
        return self.machine.read(self._signals[name])[:, 0]

    def _memory(self) -> dict[str, Any]:
        memory = self.node_program.memory if isinstance(self.node_program, Follower) else {}
        return {name: own.symbols for name, own in memory.items()}

    def stop(self) -> None:
        """A fault from outside, such as an operator's button. It acts from the next step, until `reset`."""
        self._given[1] = 1.0

    def pause(self) -> None:
        """For the leader: slows its path to rest, in about a second. The arms keep tracking it."""
        self._override("paused", 1.0)

    def resume(self) -> None:
        """For the leader: carries on from where `pause` left the path."""
        self._override("paused", 0.0)

    def set_speed(self, speed: float) -> None:
        """For the leader: plays its path at this share of the full speed, from 0 to 1."""
        if not (isinstance(speed, Real) and 0 <= speed <= 1):
            raise ScenarioError("speed", f"It is {quote(speed)}.", "Use 0 to 1. The limits are checked at 1.")
        self._override("slowness", 1 - speed)

    def _override(self, name: str, value: float) -> None:
        if not isinstance(self.node_program, LeaderNode):
            raise ScenarioError("", "Only the leader's node keeps the path's time.", "Call this on node 0.")
        if self.machine.read(self.node_program.planned).any():
            raise ScenarioError("", "The leader follows a planner, which keeps its own time.", "Slow that.")
        if "override" not in self._kept:
            cause = "The agents do not all go by the leader's clock."
            fix = "Use neural-smc, with offsets that do not depend on the leader's state."
            raise ScenarioError("controller", cause, fix)
        self._kept["override"][OVERRIDE.index(name)] = value

    def reset(self, keep: Iterable[str] = ()) -> None:
        """Starts afresh from the next measurement, with any stop cleared. The memories in `keep` stay.

        After a stop, an arm rejoins its path slowly, and the leader carries on from where it paused.
        """
        self._start_with(self.memory, keep)

    def save(self, path: str | PathLike[str] | None = None) -> bytes:
        """All that the node remembers, which is also written to `path` if there is one."""
        return snapshots.write(self._identity(), self._arrays, self.memory, path)

    def restore(self, saved: bytes | str | PathLike[str], only: Iterable[str] | None = None) -> None:
        """Carries on exactly where `save` left off.

        If the robot or the clock has moved since, pass `only=["weights"]`: the node then starts afresh
        with just those memories.
        """
        snapshot = snapshots.read(saved)
        if snapshot.earlier:
            sizes = {name: symbols.numel() for name, symbols in self._memory().items()}
            only = snapshot.fitting(sizes, [only] if isinstance(only, str) else only and list(only))
        if only is not None:
            return self._start_with(snapshot.memory, only)
        snapshot.copy_into(self._identity(), self._arrays)

    def _identity(self) -> str:
        return snapshots.identity(self.node_program.compiled, self._blank)

    def _start_with(self, memory: Mapping[str, Array], names: Iterable[str]) -> None:
        own, node_program = self._memory(), self.node_program
        names = [names] if isinstance(names, str) else list(names)
        for name in names:
            if name not in own or name not in memory or memory[name].shape != (own[name].numel(),):
                fitting = [k for k in own if k in memory and k[0] != "_" and k != name]
                raise ScenarioError(
                    "", f"There is no memory {quote(name)} that fits.", suggest(name, fitting)
                )
        for array, blank in zip(self._arrays, self._blank, strict=True):
            if not any(array is kept for kept in self._kept.values()):
                array[...] = blank
        if isinstance(node_program, Follower):
            for name in names:
                self.machine.write(own[name], memory[name][:, None])
                self.machine.write(node_program.inherited[name], np.ones(1))

    def __repr__(self) -> str:
        return f"<Node {self.agent}, {self.status}: {self.reason}>"
