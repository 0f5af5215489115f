"""One tick of a follower: its law's own expressions, inside the guards that a real robot needs."""

from functools import partial

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.deploy.brake import Brake, Idle
from followsuit.deploy.inbox import Inbox
from followsuit.deploy.layout import NodeLayout
from followsuit.deploy.outputs import Handover
from followsuit.deploy.program import LARGEST, NodeProgram, finite
from followsuit.deploy.ticks import Ticks
from followsuit.deploy.wire import Wire, sent
from followsuit.engine.program import Assign, If, Statement, Store, walk
from followsuit.engine.storage import reads
from followsuit.engine.tape import keys, stack
from followsuit.laws.supervision import Status, Supervision
from followsuit.laws.trace import Memory, Trace
from followsuit.plants.arm import Arm

RECENT = 0.1
"""An arm's pose outlives a reset if the node misses at most so many seconds of ticks."""


def supervision_of(trace: Trace) -> Supervision | None:
    """What the law declares. A user's law need only have the memory `stop`, and show `status`."""
    if trace.supervision is None and "stop" in trace.memory and "status" in trace.shown:
        return Supervision(trace.memory["stop"], trace.shown["status"][0])
    return trace.supervision


def _needed(trace: Trace, supervision: Supervision, reference: Memory) -> dict[str, Memory]:
    """The memory on which the reference, the status, the messages and the steps depend, now or later."""
    roots = stack(reference.symbols, supervision.status)
    memory = {
        k: Memory(m.symbols, m.initial) if m in supervision.of_input else m for k, m in trace.memory.items()
    }
    used = {key for step in trace.steps for statement in walk(step.body) for key in reads(statement)}
    found, pending = (
        dict[str, Memory](),
        stack(roots, *(channel.value for channel in trace.channels), *(fold.step for fold in trace.folds)),
    )
    while pending.numel():
        used |= set(keys(stack(*ca.symvar(pending))))
        new = {k: m for k, m in memory.items() if k not in found and used & set(keys(m.symbols))}
        pending = stack(*(stack(m.after(trace.dt), m.initial) for m in new.values()))
        found |= new
    return {name: own for name, own in memory.items() if name in found}


class Follower(NodeProgram):
    """If the law has a `Supervision`, a fault is written to its `stop`, and it brings the agent to rest.

    For any other law the node does, and freezes what it has learned.
    """

    def __init__(self, example: NodeLayout, wire: Wire, handover: Handover) -> None:
        super().__init__(example)
        equations, table = example.equations, self.table
        self.equations, self.handover, self.trace = equations, handover, equations.trace
        trace, plant = equations.trace, example.group.model
        self.supervision = supervision = supervision_of(trace)
        self.memory, self.shown, self.reference = trace.memory, trace.shown, None
        if handover.output == "reference":  # The torque, and all that is learned for it, would go nowhere.
            assert supervision is not None
            assert supervision.reference is not None
            self.shown, self.reference = {"status": supervision.status}, supervision.reference
            self.memory = _needed(trace, supervision, supervision.reference)
        self._adopt(example)

        self.running, self.fault, self.braking, self.continued, self.status = (
            table.field() for _ in range(5)
        )
        self.command = table.field(equations.u.numel())
        self.signals = {name: table.field(value.numel(), kept=True) for name, value in self.shown.items()}
        self.inherited = {name: table.field() for name in self.memory}
        """Set for a memory that is to keep its value when the law starts."""
        given, take = self.take(trace.measurement.numel() + trace.wrench.numel())
        self.sound = ca.mmin(ca.fabs(given) < LARGEST / given.numel())
        self.located, self.last_time = table.field(), table.field()
        """Whether `pose` comes from a measurement, and the time of the last step."""
        self.pose = table.field(len(plant.joints) if isinstance(plant, Arm) else 1)
        self.inbox = Inbox(self, example, wire, trace)
        self.brake = Brake(self, equations, plant) if isinstance(plant, Arm) else Idle(self, equations)
        self.ticks = Ticks(self, trace.dt) if isinstance(plant, Arm) else None

        body = [*take, Assign((trace.t, self.t)), *([self.ticks.watch] if self.ticks else [])]
        body += [*self.inbox.open, *self._measure(given)]
        body += trace.statements(0)
        for round_ in range(trace.rounds):
            body += [*self.inbox.receive(round_), *trace.statements(round_ + 1)]
        message = wire.message(self.own(lambda s: s.number), self.t, [c.value for c in sent(trace)])
        body += [
            *self._act(example, message),
            Assign((self.running, ca.logic_or(self.running, self.sound))),
        ]
        # The rate limit reaches across a reset, and the last status says whether it followed a stop.
        self.set_step(
            body, stack(self.command, self.continued, self.status, self.located, self.last_time, self.pose)
        )

    def _adopt(self, example: NodeLayout) -> None:
        trace = self.trace
        self.adopt_parameters(example)
        self.own(lambda node_layout: node_layout.dt, trace.dt)
        size = trace.measurement.numel()
        self.own(
            lambda node_layout: node_layout.system.initial[node_layout.number - 1, :size, None],
            trace.measurement,
        )
        for symbols in (trace.t, trace.lane, trace.wrench, *trace.fields):
            self.table.adopt(symbols)
        for memory in self.memory.values():
            self.table.adopt(memory.symbols, kept=True)
        for buffer, array in trace.tables.items():
            self.array(partial(lambda array, _: array, array), buffer)
        for buffer, length in trace.stores.items():
            self.array(partial(lambda length, _: np.zeros(length), length), buffer)

    def _measure(self, given: SX) -> list[Statement]:
        """Gives the law a measurement that is finite, starts its memory, and tells it of any fault."""
        memory, measurement, guess = self.memory, self.trace.measurement, self.brake.guess
        supervision = self.supervision
        if supervision and supervision.expected is not None:
            # With no error to act on, the law brakes by its model and by what it has learned.
            guess = ca.if_else(self.braking, guess, supervision.expected[: guess.numel()])
        n, recent = self.pose.numel(), ca.fabs(self.t - self.last_time) < RECENT + self.clock.dt
        remembered = self.located * recent * isinstance(self.brake, Brake)
        first = ca.if_else(remembered, stack(self.pose, SX.zeros(measurement.numel() - n)), measurement)
        guess = stack(ca.if_else(self.running, guess, first), self.trace.wrench)
        measurement = stack(measurement, self.trace.wrench)
        start = [
            If(ca.logic_not(self.inherited[name]), [Assign((own.symbols, own.initial))])
            for name, own in memory.items()
        ]
        if supervision and supervision.rejoining:
            start.append(
                If(self.status > Status.TRACKING.value, [Assign((supervision.rejoining.symbols, 1))])
            )
        body: list[Statement] = [
            Assign(
                (measurement, ca.if_else(ca.fabs(given) < LARGEST / given.numel(), given, guess)),
                (self.fault, ca.if_else(self.fault, self.fault, self._fault())),
                (self.located, self.running + self.sound + remembered > 0),
            ),
            Assign((self.pose, measurement[:n]), (self.last_time, self.t)),
            *self.brake.watch(self.running, self.braking),
            If(
                ca.logic_not(self.running),
                [*self.trace.statements(0, pure=True), *start, *self.inbox.initialise()],
            ),
        ]
        if supervision:
            stop = supervision.stop.symbols
            return [*body, Assign((stop, ca.if_else(stop > 0, stop, self.fault)))]
        return [*body, Assign((self.braking, self.fault > 0))]

    def _fault(self) -> SX:
        inbox, fault = self.inbox, SX(0)
        if not self.supervision and isinstance(self.brake, Brake) and self.trace.channels:
            fault = ca.logic_or(inbox.deaf, inbox.leader.quiet > inbox.lifetime) * Status.CUT_OFF.value
        if self.ticks:
            fault = ca.if_else(self.ticks.wrong, Status.WRONG_TICK.value, fault)
        fault = ca.if_else(self.asked, Status.ASKED.value, fault)
        fault = ca.if_else(self.timely, fault, Status.BAD_TIME.value)
        return ca.if_else(self.sound, fault, Status.BAD_MEASUREMENT.value)

    def _act(self, example: NodeLayout, message: SX) -> list[Statement]:
        """Evaluates the law, and lets out only what is finite."""
        table, trace, memory = self.table, self.trace, self.memory
        following = {name: table.field(own.symbols.numel()) for name, own in memory.items()}
        said, wanted = table.field(message.numel()), table.field(self.command.numel())
        reported, friction = table.field(), table.field(wanted.numel())
        cancelled = trace.input_parts.friction if self.handover.leaves_friction else 0
        law = Assign(
            (wanted, self.reference.after(trace.dt) if self.reference else trace.input),
            (reported, self._status()),
            (said, message),
            (friction, cancelled + SX.zeros(wanted.shape)),
            *((self.signals[name], value) for name, value in self.shown.items()),
            *((following[name], own.after(trace.dt)) for name, own in memory.items()),
        )

        def commit(private: bool) -> Assign:
            names = (name for name in memory if name.startswith("_") == private)
            return Assign(*((memory[name].symbols, following[name]) for name in names))

        broken = Assign(
            (self.fault, ca.if_else(self.fault, self.fault, Status.LAW_NOT_FINITE.value)), (self.braking, 1)
        )
        # A plant that is not located gets no torque, and no position: any would be for a guessed pose.
        if self.reference:
            rest = ca.if_else(self.continued, self.command, trace.measurement[: wanted.numel()])
            handed, commanded = wanted, self.located
        else:
            rest, commanded = self.brake.input, SX(1)
            handed = self.handover.command(
                example, wanted, self.command, self.continued, self.braking, friction, self.located
            )
        result = stack(self.status, ca.if_else(commanded, self.command, np.nan))
        sound = table.field()
        return [
            law,
            Assign((sound, finite(stack(wanted, *following.values())))),
            If(ca.logic_not(sound), [broken]),
            If(sound, [commit(private=True), If(ca.logic_not(self.braking), [commit(private=False)])]),
            If(self.braking, [Assign((wanted, rest))]),
            Assign((wanted, handed)),
            Assign(
                (self.command, ca.if_else(finite(wanted), wanted, self.command)),
                (self.status, ca.if_else(self.braking, self.fault, reported)),
                (self.continued, commanded),
            ),
            If(finite(said), [Store(self.port("message", said.numel()), 0, said)]),
            Store(self.port("result", 1 + wanted.numel()), 0, result),
        ]

    def _status(self) -> SX:
        if self.supervision:
            return self.supervision.status
        if not self.trace.channels:
            return SX(1)
        return ca.if_else(self.inbox.deaf, Status.CUT_OFF.value, self.inbox.heard)
