"""Runs in progress."""

import os
from collections.abc import Hashable, Sequence
from operator import methodcaller

import numpy as np
from numpy.typing import ArrayLike

from followsuit.caching import remember
from followsuit.engine.integration.control import Breakdown
from followsuit.engine.integration.stepper import Stiffness
from followsuit.engine.tape import without_collecting
from followsuit.parameters import Array, Progress
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.continuous import ContinuousLoop
from followsuit.simulation.loops.loop import Loop
from followsuit.simulation.loops.sampled import SampledLoop
from followsuit.simulation.readout import Readout
from followsuit.simulation.record import Record
from followsuit.simulation.samples import record_of
from followsuit.simulation.setup import Setup

WORK_PER_THREAD = 12_000
"""Operations on blocks, in one pass, that make a further thread worth its waiting."""

_loops: dict[Hashable, Loop] = {}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def loop_for(
    setup: Setup, across_runs: bool = False, keep: bool = True, stiffness: Stiffness = Stiffness.REPORT
) -> Loop:
    """With `across_runs`, a lane for each run. Without `keep`, only the metrics are kept."""
    kind = SampledLoop if setup.structure.sampled else ContinuousLoop
    choices = setup.structure, across_runs, keep, stiffness
    with without_collecting():
        return remember(_loops, choices, lambda: kind(*choices))


def _threads_that_pay(loop: Loop, layout: Layout) -> int:
    lanes = min(layout.width, 8)
    work = sum(group.equations.size * layout.padded[group.index] for group in loop.groups) // lanes
    return max(1, min(cores(), work // WORK_PER_THREAD, layout.positions // (4 * lanes)))


class Simulation:
    """One run. A `loop` across runs takes up to a block's width of them, with the same structure and agents.

    If a plant turns out to be stiff, all is done again on machine code that can treat it.
    """

    def __init__(
        self, setups: Sequence[Setup], loop: Loop | None = None, *, threads: int | None = None
    ) -> None:
        for setup in setups if loop is None or loop.recorder.keep else ():
            setup.timing.require_room()
        self.system, self._setups, self._threads = setups[0].system, setups, threads
        self._done: list[methodcaller] = []
        self._start(loop or loop_for(setups[0]))

    def _start(self, loop: Loop) -> None:
        self.loop = loop
        across_runs = loop.wiring.program.across_runs
        layout = self.layout = Layout(self._setups, loop.compiled.width, across_runs, reorder=True)
        self.machine = loop.machine(layout, self._threads or _threads_that_pay(loop, layout))
        self.machine.run("start", brief=True)

    @property
    def time(self) -> float:
        return float(self.machine.read(self.loop.clock.t)[0, 0])

    @property
    def failed(self) -> bool:
        return bool(self.machine.read(self.loop.clock.failed)[0, 0])

    def advance(self, until: float = np.inf, progress: Progress | None = None) -> None:
        """Runs on to `until` (under sampling, to the first tick from then), or to the end or a failure."""
        self.machine.write(self.loop.clock.until, until)
        duration = self.system.settings.duration
        self.machine.run("advance", progress and (lambda: progress("Simulating", self.time / duration)))
        self._done.append(methodcaller("advance", until, progress))
        if any(Breakdown.STIFF in self.machine.read(alarm) for alarm in self.loop.alarms):
            across_runs, keep = self.loop.wiring.program.across_runs, self.loop.recorder.keep
            self._repeat(loop_for(self._setups[0], across_runs, keep, Stiffness.TREAT))

    def extend(self, setup: Setup) -> None:
        """Goes on under laws that can do more, but that would have acted just the same until now."""
        self.system, self._setups = setup.system, [setup]
        self._repeat(loop_for(setup))

    def _repeat(self, loop: Loop) -> None:
        self._start(loop)
        calls, self._done = self._done, []
        for call in calls:
            call(self)

    def readout(self) -> Readout:
        return Readout(self.loop, self.machine, self.layout)

    @property
    def states(self) -> Array:
        """(agent, state), now."""
        return self.readout().agents(self.loop.states.__getitem__, 0)

    @property
    def leader(self) -> Array:
        """The leader's own state z, now. It is empty for a trajectory."""
        return self.machine.read(self.loop.leader.y)[:, 0]

    def read(self, name: str) -> Array:
        """A memory of the laws', as (agent, row)."""
        return self.readout().agents(lambda group: self.loop.memory[group][name], 0)

    def write(self, name: str, values: ArrayLike) -> None:
        """Sets a memory from (agent, row). Rows beyond an agent's own are ignored."""
        values = np.array(values, dtype=float)
        self._done.append(methodcaller("write", name, values))
        for group, agents in zip(self.loop.groups, self.layout.agents, strict=True):
            field = self.loop.memory[group][name]
            self.machine.write(field, self.layout.spread(group.index, [values[agents, : field.numel()]]))

    def record(self) -> Record:
        return record_of(self.readout(), 0)
