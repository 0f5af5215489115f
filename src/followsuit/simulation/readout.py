"""Reads a run's fields, and how it failed, out of a machine."""

from collections.abc import Callable

import numpy as np
from casadi import SX

from followsuit import limits
from followsuit.engine.integration.control import Breakdown
from followsuit.engine.machine import Machine
from followsuit.network.nearby import SKIN
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.loop import Loop
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.record import Failure

CAUSES = {
    Breakdown.UNBOUNDED: "its state grew without bound. Check the gains, their signs and the start.",
    Breakdown.UNDEFINED: "its equations gave no number, as for a division by zero or the root of a negative "
    "value. Check that its state stays where they are defined. For a power that keeps the sign of x, write "
    "sign(x) * abs(x)^p.",
    Breakdown.STALLED: "it changes too fast to follow, which is usually a blow-up. Check the gains, and any "
    "very short time constant.",
}


class Readout:
    """A machine at one moment. Each field is read once, for all the runs in its lanes."""

    def __init__(self, loop: Loop, machine: Machine, layout: Layout) -> None:
        self.loop, self.machine, self.layout = loop, machine, layout
        self._read: dict[int, Array] = {}

    def field(self, field: SX) -> Array:
        if id(field) not in self._read:
            self._read[id(field)] = self.machine.read(field)
        return self._read[id(field)]

    def hub(self, field: SX, run: int) -> float:
        return float(self.field(field)[0, run])

    def agents(self, field: Callable[[GroupFields], SX], run: int) -> Array:
        """(agent, row)"""
        return self.layout.collect([self.field(field(group)) for group in self.loop.groups], run)

    def failure(self, run: int) -> Failure | None:
        loop = self.loop
        if not self.hub(loop.clock.failed, run):
            return None
        if loop.nearby and (agent := round(self.hub(loop.nearby.cells.crowded, run))):
            now = max(self.hub(loop.clock.t, run) - self.hub(loop.clock.dt, run), 0)
            crowd = f"over {limits.NEARBY} others within {1 + SKIN:g} times nearby.range"
            fix = "Lower the range, or keep the agents further apart."
            return Failure(agent, now, f"Agent {agent} had {crowd} at t = {now:.6g} s. {fix}")

        def nodes(name: str) -> Array:
            own = self.agents(lambda group: getattr(loop.verdicts[group], name), run)
            return np.append(self.hub(getattr(loop.verdicts[None], name), run), own)

        breakdown, time = nodes("breakdown"), nodes("time")
        blame = 0 * time
        if loop.verdicts[loop.groups[0]].blame is not None:
            blame[1:] = self.agents(lambda group: loop.verdicts[group].blame, run)[:, 0]
        if (own := loop.verdicts[None].blame) is not None:
            blame[0] = self.hub(own, run)
        node = int(np.lexsort((-blame, time, breakdown == 0))[0])
        who = f"Agent {node}" if node else "The leader"
        message = f"{who} diverged at t = {time[node]:.6g} s: {CAUSES[Breakdown(int(breakdown[node]))]}"
        return Failure(node, float(time[node]), message)
