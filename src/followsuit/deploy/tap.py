"""Listens in on the simulator: what one agent was given at each tick, and what it answered."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from casadi import SX

from followsuit.deploy.machines import Stepper, start
from followsuit.deploy.seat import Seat
from followsuit.deploy.wire import Wire, sent
from followsuit.engine.program import Assign, Body
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.clock import Clock
from followsuit.simulation.loops.links import LinkedMailbox
from followsuit.simulation.loops.members import Part
from followsuit.simulation.loops.meter import Tick
from followsuit.simulation.loops.sampled import SampledLoop
from followsuit.simulation.setup import Setup
from followsuit.simulation.timing import SLACK, whole_ticks


@dataclass(frozen=True)
class Exchange:
    """The arguments of one `Node.step`, and its results as the simulator had them."""

    t: float
    measurement: Array | None
    inbox: dict[int, bytes]
    input: Array
    message: bytes


class TappedLoop(SampledLoop):
    """Keeps each tick's measurements, messages and commands where they can be read."""

    def __init__(self, setup: Setup) -> None:
        self.wire = Wire(setup)
        self.taps: dict[str, dict[Part, SX]] = {
            name: {} for name in ("measured", "said", "command", "leader")
        }
        super().__init__(setup, across_runs=False, keep=False)

    def _act(self, part: Part, tick: Tick) -> Body:
        def keep(name: str, value: SX) -> Assign:
            field = self.taps[name][part] = part.table.field(value.numel(), kept=True)
            return Assign((field, value))

        trace, says = part.trace, self.says(tick.time)
        return [
            keep("measured", trace.measurement),
            keep("said", self.wire.message(part.number, trace.t, [c.value for c in sent(trace)])),
            keep("leader", self.wire.message(SX(0), tick.time, [says[c.name] for c in self.wire.spoken])),
            *super()._act(part, tick),
            keep("command", self.instruments[part].command),
        ]


class Tap:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.loop = setup, TappedLoop(setup)
        self.layout = Layout([self.setup], self.loop.compiled.width, across_runs=False)

    def exchanges(self, agent: int) -> Iterator[Exchange]:
        """Simulates the network tick by tick, to its end or its failure. Agent 0 is the leader."""
        seat, loop = Seat(self.setup, agent), self.loop
        layout, machine = self.layout, start(loop, self.layout)
        run = machine.bound("advance")

        def read(name: str, number: int) -> Array:
            index = next(k for k, agents in enumerate(layout.agents) if number - 1 in agents)
            lane = np.searchsorted(layout.agents[index], number - 1)
            return machine.read(loop.taps[name][loop.parts[index]])[:, lane]

        history, expiries = list[dict[int, bytes]](), dict.fromkeys(seat.senders, 0.0)
        delay = Clock.ticks(self.setup, seat.links.delay)
        for tick in range(whole_ticks(seat.system.settings.duration, seat.dt)):
            machine.write(loop.clock.until, (tick + 2 * SLACK) * seat.dt)
            run()
            if machine.read(loop.clock.failed)[0, 0]:
                return
            said = {k: read("said", k) if k else read("leader", 1) for k in (agent, *seat.senders)}
            history.append({sender: said[sender].tobytes() for sender in seat.senders})
            inbox = history[-1]
            if seat.system.links and agent:
                # A receiver's expiry moves on exactly when a message gets through.
                last, expiries = expiries, self._expiries(machine, seat)
                inbox = {k: history[tick - delay][k] for k, end in expiries.items() if end > last[k]}
            measurement, u = (
                (read("measured", agent), read("command", agent)) if agent else (None, np.zeros(0))
            )
            yield Exchange(float(said[agent][2]), measurement, inbox, u, said[agent].tobytes())

    def _expiries(self, machine: Stepper, seat: Seat) -> dict[int, float]:
        mailbox = next(box for box in self.loop.mailboxes if isinstance(box, LinkedMailbox))
        layout, graph = self.layout, seat.system.graph
        found = {}
        for (part, _, from_leader), receiver in mailbox.receivers.items():
            if part.index == seat.index and machine.holds(receiver.expiry):
                ends = machine.read(receiver.expiry)[0]
                if from_leader:
                    found[0] = ends[np.searchsorted(layout.agents[seat.index], seat.number - 1)]
                else:
                    senders, receivers = layout.on_edges(seat.index, [[graph.senders, graph.receivers]])
                    found |= {int(senders[k]): ends[k] for k in np.flatnonzero(receivers == seat.number)}
        return {sender: found.get(sender, 0.0) for sender in seat.senders}
