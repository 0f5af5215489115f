"""Machines that run on the caller's thread, a short step at a time."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from followsuit.engine.llvm.target import Target
from followsuit.engine.machine import Compiled, Machine, address
from followsuit.engine.program import Table
from followsuit.parameters import Indices
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.loop import Loop
from followsuit.simulation.loops.wiring import Wiring


@dataclass(frozen=True)
class OneLane(Target):
    """Takes exp, atan2 and the like from where the `simulator` does, to get the very same bits."""

    width: int = 1
    simulator: Target = field(default_factory=Target.host)

    def function(self, name: str, arguments: int) -> tuple[str, int]:
        return self.simulator.function(name, arguments)


class Stepper(Machine):
    """Memory with a lane for each agent of the layout, filled by the wiring's recipes."""

    def __init__(self, compiled: Compiled, wiring: Wiring, layout: Layout, slots: Sequence[Indices]) -> None:
        lanes: Mapping[Table, int] = dict(zip(wiring.tables, layout.lanes, strict=False))
        super().__init__(compiled, lanes, dict(zip(wiring.tables, slots, strict=False)))
        self.buffers = wiring.load(self, layout)

    def bound(self, entry: str) -> Callable[[], None]:
        """An entry as one bare call. It is good for as long as the machine lives."""
        return partial(self.compiled.entries[entry], ctypes.c_void_p(address(self._directory)))


def start(loop: Loop, layout: Layout) -> Stepper:
    """A simulation's loop, ready for its entry "advance"."""
    machine = Stepper(loop.compiled, loop.wiring, layout, [layout.slots(part.index) for part in loop.parts])
    machine.bound("start")()
    return machine
