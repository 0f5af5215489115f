"""Listens in on the simulator: what one agent was given at each tick, and what it answered."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from casadi import SX

from followsuit.deploy.seat import Seat
from followsuit.deploy.wire import Wire, sent
from followsuit.engine.program import Assign, Body
from followsuit.engine.tape import stack
from followsuit.parameters import Array
from followsuit.simulation.loops.links import LinkedMailbox
from followsuit.simulation.loops.members import Part
from followsuit.simulation.loops.meter import Tick
from followsuit.simulation.loops.sampled import SampledLoop
from followsuit.simulation.setup import Setup
from followsuit.simulation.simulation import Simulation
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
        super().__init__(setup.structure, across_runs=False, keep=False)

    def act(self, part: Part, tick: Tick) -> Body:
        def keep(name: str, value: SX) -> Assign:
            field = self.taps[name][part] = part.table.field(value.numel(), kept=True)
            return Assign((field, value))

        trace, says = part.trace, self.says(tick.time)
        return [
            keep("measured", stack(trace.measurement, trace.wrench)),
            keep("said", self.wire.message(part.number, trace.t, [c.value for c in sent(trace)])),
            keep("leader", self.wire.message(SX(0), tick.time, [says[c.name] for c in self.wire.spoken])),
            *super().act(part, tick),
            keep("command", self.instruments[part].command),
        ]


class Tap:
    def __init__(self, setup: Setup) -> None:
        self.setup, self.loop = setup, TappedLoop(setup)

    def exchanges(self, agent: int) -> Iterator[Exchange]:
        """Simulates the network tick by tick, to its end or its failure. Agent 0 is the leader."""
        seat, loop = Seat(self.setup, agent), self.loop
        simulation = Simulation([self.setup], loop, threads=1)
        layout, machine = simulation.layout, simulation.machine
        run, places = machine.bare("advance"), {k: layout.place(k) for k in {1, agent, *seat.senders} - {0}}

        def read(name: str, number: int) -> Array:
            index, lane = places[number]
            return machine.read(loop.taps[name][loop.parts[index]])[:, lane]

        by_stamp, expiries = dict[tuple[int, float], bytes](), dict.fromkeys(seat.senders, (0.0, 0.0))
        for tick in range(whole_ticks(seat.system.settings.duration, seat.dt)):
            machine.write(loop.clock.until, (tick + 2 * SLACK) * seat.dt)
            run()
            if simulation.failed:
                return
            said = {k: read("said", k) if k else read("leader", 1) for k in (agent, *seat.senders)}
            inbox = {sender: said[sender].tobytes() for sender in seat.senders}
            by_stamp |= {(sender, float(said[sender][2])): message for sender, message in inbox.items()}
            if seat.system.links and agent:
                # A receiver's expiry moves on exactly when a message gets through.
                last, expiries = expiries, self._expiries(simulation, seat)
                arrived = {k: stamp for k, (end, stamp) in expiries.items() if end > last[k][0]}
                inbox = {k: by_stamp[k, stamp] for k, stamp in arrived.items()}
            measurement = read("measured", agent) if agent else None
            u = read("command", agent) if agent else np.zeros(0)
            yield Exchange(float(said[agent][2]), measurement, inbox, u, said[agent].tobytes())

    def _expiries(self, simulation: Simulation, seat: Seat) -> dict[int, tuple[float, float]]:
        """For each sender, when its last message expires, and that message's stamp."""
        mailbox = next(box for box in self.loop.mailboxes if isinstance(box, LinkedMailbox))
        machine, layout, graph = simulation.machine, simulation.layout, seat.system.graph
        found = {}
        for (part, _, from_leader), receiver in mailbox.receivers.items():
            if part.index == seat.index and machine.holds(receiver.expiry):
                ends = list(
                    zip(machine.read(receiver.expiry)[0], machine.read(receiver.held)[0], strict=True)
                )
                if from_leader:
                    found[0] = ends[seat.row]
                else:
                    senders, receivers = layout.on_edges(seat.index, [[graph.senders, graph.receivers]])
                    found |= {int(senders[k]): ends[k] for k in np.flatnonzero(receivers == seat.number)}
        return {sender: found.get(sender, (0.0, 0.0)) for sender in seat.senders}
