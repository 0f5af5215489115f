"""One tick of a follower: its law's own expressions, inside the guards that a real robot needs."""

from functools import partial

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.deploy.blueprint import LARGEST, Blueprint, finite
from followsuit.deploy.brake import Brake, Idle
from followsuit.deploy.inbox import Inbox
from followsuit.deploy.outputs import Output, command
from followsuit.deploy.seat import Seat
from followsuit.deploy.status import Fault
from followsuit.deploy.wire import Wire, sent
from followsuit.engine.program import Assign, Each, If, Statement, Store, walk
from followsuit.engine.storage import reads
from followsuit.engine.tape import keys, stack
from followsuit.laws.trace import Memory, Trace
from followsuit.plants.arm import Arm


def stops_all(seat: Seat) -> bool:
    return getattr(seat.group.law, "on_fault", None) == "stop-all"


def _needed(trace: Trace, roots: SX) -> dict[str, Memory]:
    """The memory on which the roots, the messages and the steps depend, now or later."""
    used = {key for step in trace.steps for statement in walk(step.body) for key in reads(statement)}
    found, pending = (
        dict[str, Memory](),
        stack(roots, *(channel.value for channel in trace.channels), *(fold.step for fold in trace.folds)),
    )
    while pending.numel():
        used |= set(keys(stack(*ca.symvar(pending))))
        new = {k: m for k, m in trace.memory.items() if k not in found and used & set(keys(m.symbols))}
        pending = stack(*(stack(memory.after(trace.dt), memory.initial) for memory in new.values()))
        found |= new
    return {name: memory for name, memory in trace.memory.items() if name in found}


class Follower(Blueprint):
    """A law is *supervised* if it has the memory `stop` and shows `status`. A fault is then written there,
    and the law brings the agent to rest. For any other law the node does, and freezes what it has learned.
    """

    def __init__(self, example: Seat, wire: Wire, output: Output) -> None:
        super().__init__(example)
        equations, table = example.equations, self.table
        self.equations, self.output, self.trace = equations, output, equations.trace
        trace, plant = equations.trace, example.group.model
        self.supervised = "stop" in trace.memory and "status" in trace.shown
        self.memory, self.shown = trace.memory, trace.shown
        if output == "reference":  # The torque, and all that is learned for it, would go nowhere.
            self.shown = {name: value for name, value in trace.shown.items() if name == "status"}
            self.memory = _needed(trace, stack(trace.memory["reference"].symbols, *self.shown.values()))
        self._adopt(example)

        self.running, self.fault, self.braking, self.continued, self.status = (
            table.field() for _ in range(5)
        )
        self.command = table.field(equations.u.numel())
        self.signals = {name: table.field(value.numel(), kept=True) for name, value in self.shown.items()}
        self.inherited = {name: table.field() for name in self.memory}
        """Set for a memory that is to keep its value when the law starts."""
        given, take = self.take(trace.measurement.numel())
        self.inbox = Inbox(self, example, wire, trace)
        self.brake = Brake(self, equations, plant) if isinstance(plant, Arm) else Idle(self, equations)

        body = [*take, Assign((trace.t, self.t)), *self.inbox.open, *self._measure(example, given)]
        body += trace.statements(0)
        for round_ in range(trace.rounds):
            body += [*self.inbox.receive(round_), *trace.statements(round_ + 1)]
        message = wire.message(self.own(lambda s: s.number), self.t, [c.value for c in sent(trace)])
        body += [
            *self._act(example, message),
            Assign((self.running, ca.logic_or(self.running, finite(given)))),
        ]
        self.program.entries["step"] = [Each({table: body})]

    def _adopt(self, example: Seat) -> None:
        trace = self.trace
        self.adopt_parameters(example)
        self.own(lambda seat: seat.dt, trace.dt)
        size = trace.measurement.numel()
        self.own(lambda seat: seat.system.initial[seat.number - 1, :size, None], trace.measurement)
        for symbols in (trace.t, trace.lane, *trace.fields):
            self.table.adopt(symbols)
        for memory in self.memory.values():
            self.table.adopt(memory.symbols, kept=True)
        for buffer, array in trace.tables.items():
            self.array(partial(lambda array, _: array, array), buffer)
        for buffer, length in trace.stores.items():
            self.array(partial(lambda length, _: np.zeros(length), length), buffer)

    def _measure(self, example: Seat, given: SX) -> list[Statement]:
        """Gives the law a measurement that is finite, starts its memory, and tells it of any fault."""
        memory, measurement, guess = self.memory, self.trace.measurement, self.brake.guess
        if self.supervised and {"reference", "_reference_velocity"} <= memory.keys():
            # With no error to act on, the law brakes by its model and by what it has learned.
            planned = stack(memory["reference"].symbols, memory["_reference_velocity"].symbols)
            guess = ca.if_else(self.braking, guess, planned[: guess.numel()])
        guess = ca.if_else(self.running, guess, measurement)
        start = [
            If(ca.logic_not(self.inherited[name]), [Assign((own.symbols, own.initial))])
            for name, own in memory.items()
        ]
        body: list[Statement] = [
            Assign(
                (measurement, ca.if_else(ca.fabs(given) < LARGEST / given.numel(), given, guess)),
                (self.fault, ca.if_else(self.fault, self.fault, self._fault(example, given))),
            ),
            *self.brake.watch(self.running, self.braking),
            If(
                ca.logic_not(self.running),
                [*self.trace.statements(0, pure=True), *start, *self.inbox.initialise()],
            ),
        ]
        if self.supervised:
            stop = memory["stop"].symbols
            return [*body, Assign((stop, ca.if_else(stop > 0, stop, self.fault)))]
        return [*body, Assign((self.braking, self.fault > 0))]

    def _fault(self, example: Seat, given: SX) -> SX:
        inbox, fault = self.inbox, SX(0)
        if self.supervised and stops_all(example):
            timeout = self.equations.p["law"].get("timeout", inbox.lifetime)
            fault = (inbox.most_quiet > timeout) * Fault.NEIGHBOUR_SILENT.value
        elif not self.supervised and isinstance(self.brake, Brake) and self.trace.channels:
            fault = ca.logic_or(inbox.deaf, inbox.leader.quiet > inbox.lifetime) * Fault.CUT_OFF.value
        fault = ca.if_else(self.asked, Fault.ASKED.value, fault)
        fault = ca.if_else(self.timely, fault, Fault.BAD_TIME.value)
        sound = ca.mmin(ca.fabs(given) < LARGEST / given.numel())
        return ca.if_else(sound, fault, Fault.BAD_MEASUREMENT.value)

    def _act(self, example: Seat, message: SX) -> list[Statement]:
        """Evaluates the law, and lets out only what is finite."""
        table, trace, memory = self.table, self.trace, self.memory
        following = {name: table.field(own.symbols.numel()) for name, own in memory.items()}
        said, wanted = table.field(message.numel()), table.field(self.command.numel())
        positions = self.output == "reference"
        law = Assign(
            (wanted, memory["reference"].after(trace.dt) if positions else trace.input),
            (said, message),
            *((self.signals[name], value) for name, value in self.shown.items()),
            *((following[name], own.after(trace.dt)) for name, own in memory.items()),
        )

        def commit(private: bool) -> Assign:
            names = (name for name in memory if name.startswith("_") == private)
            return Assign(*((memory[name].symbols, following[name]) for name in names))

        broken = Assign(
            (self.fault, ca.if_else(self.fault, self.fault, Fault.LAW_NOT_FINITE.value)), (self.braking, 1)
        )
        if positions:
            rest = ca.if_else(self.continued, self.command, trace.measurement[: wanted.numel()])
            handed = wanted
        else:
            rest = self.brake.input
            handed = command(example, self.output, wanted, self.command, self.continued)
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
                (self.status, ca.if_else(self.braking, self.fault, self._status())),
                (self.continued, 1),
            ),
            If(finite(said), [Store(self.port("message", said.numel()), 0, said)]),
            Store(self.port("result", 1 + wanted.numel()), 0, stack(self.status, self.command)),
        ]

    def _status(self) -> SX:
        if self.supervised:
            return self.signals["status"][0]
        if not self.trace.channels:
            return SX(1)
        return ca.if_else(self.inbox.deaf, Fault.CUT_OFF.value, self.inbox.heard)
