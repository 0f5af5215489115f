"""Reads a run's metrics, samples and failure out of a machine."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache

import numpy as np
from casadi import SX

from followsuit.engine.integration.control import Breakdown
from followsuit.engine.machine import Machine
from followsuit.engine.program import Buffer
from followsuit.parameters import Array
from followsuit.simulation.layout import Layout
from followsuit.simulation.loops.loop import Loop
from followsuit.simulation.loops.members import Part
from followsuit.simulation.record import Failure, Record
from followsuit.simulation.system import System

CAUSES = {
    Breakdown.UNBOUNDED: "its state grew without bound. Check the gains, their signs and the start.",
    Breakdown.UNDEFINED: "its equations gave no number, as for a division by zero or the root of a negative "
    "value. Check that its state stays where they are defined.",
    Breakdown.STALLED: "it changes too fast to follow, which is usually a blow-up. Check the gains, and any "
    "very short time constant.",
}


class Readout:
    def __init__(self, loop: Loop, machine: Machine, layout: Layout, shelves: Mapping[Buffer, Array]) -> None:
        self.loop, self.layout, self.shelves = loop, layout, shelves
        self._read = cache(lambda key: machine.read(self._fields[key]))
        self._fields: dict[int, SX] = {}

    def _field(self, field: SX) -> Array:
        self._fields[id(field)] = field
        return self._read(id(field))

    def hub(self, field: SX, run: int) -> float:
        return float(self._field(field)[0, run])

    def agents(self, field: Callable[[Part], SX], run: int) -> Array:
        """(agent, row)"""
        return self.layout.collect([self._field(field(part)) for part in self.loop.parts], run)

    def failure(self, run: int) -> Failure | None:
        loop = self.loop
        if not self.hub(loop.clock.failed, run):
            return None

        def nodes(name: str) -> Array:
            own = self.agents(lambda part: getattr(loop.verdicts[part], name), run)
            return np.append(self.hub(getattr(loop.verdicts[None], name), run), own)

        breakdown, time = nodes("breakdown"), nodes("time")
        blame = 0 * time if loop.verdicts[None].blame is None else nodes("blame")
        node = int(np.lexsort((-blame, time, breakdown == 0))[0])
        who = f"Agent {node}" if node else "The leader"
        message = f"{who} diverged at t = {time[node]:.6g} s: {CAUSES[Breakdown(int(breakdown[node]))]}"
        return Failure(node, float(time[node]), message)

    def metrics(self, run: int) -> dict[str, float | Array]:
        """Those that the run got far enough to define."""
        meter, system = self.loop.meter, self.layout.setups[run].system

        def tally(name: str) -> Array:
            return np.ascontiguousarray(self.agents(lambda part: getattr(meter.tallies[part], name), run))

        found: dict[str, float | Array] = {}
        weight, error, spread, drift = self._field(meter.totals)[:, run].tolist()
        if weight:
            found["rms_error"] = math.sqrt(max(error / weight / meter.tracked, 0))
            found["sync_error"] = math.sqrt(max(spread / weight / meter.tracked, 0))
            found["input_variation"] = float(tally("variation").mean()) / (
                self.hub(meter.span, run) or math.inf
            )
            if meter.tools:
                found["tool_drift"] = math.sqrt(max(drift / weight, 0))
        settled = self.hub(meter.last_worst, run) <= system.settings.settling_band
        if settled and not self.hub(self.loop.clock.failed, run):
            found["settling_time"] = self.hub(meter.settled, run)
        if self.hub(meter.entered, run):
            found["peak_error"] = self.hub(meter.peak, run)
        found["peak_input"] = float(tally("peak").max())
        ticks = system.graph.agents * self.hub(meter.weight, run)
        found["saturated_share"] = float(tally("saturated").sum()) / (ticks or math.inf)
        found["cost"] = tally("cost")[:, 0] + _neighbours_cost(system, meter.pairs, tally("products"))
        return {name: value for name, value in found.items() if np.isfinite(value).all()}

    def record(self, run: int) -> Record:
        loop, setup = self.loop, self.layout.setups[run]
        system, failure = setup.system, self.failure(run)
        taken = int(self.hub(loop.recorder.taken, run))
        time = np.append(np.arange(setup.timing.samples - 1) * setup.timing.spacing, system.settings.duration)

        def shelf(part: Part | None, name: str) -> Array:
            if (part, name) not in loop.recorder.shelves:
                return np.zeros((taken, 0, self.layout.positions))
            buffer, rows = loop.recorder.shelves[part, name]
            return self.shelves[buffer][:taken, rows]

        names = ["states", "inputs", *(f"law {name}" for name in setup.signals if loop.recorder.keep)]
        arrays = {
            name: self.layout.collect([shelf(part, name) for part in loop.parts], run) for name in names
        }
        arrays |= {name: shelf(None, name)[:, :, run].T for name in ("leader", "delayed")}
        if failure and loop.recorder.keep:
            arrays = _sound_part(arrays, time[:taken] <= failure.time, system)
        states, inputs, leader, delayed = (
            arrays.pop(name) for name in ("states", "inputs", "leader", "delayed")
        )
        time, signals = time[: leader.shape[1]], {name[4:]: value for name, value in arrays.items()}

        tick, clock = system.sample_time, loop.clock
        steps = self.hub(clock.tick, run)
        if tick:
            steps = self.hub(clock.t, run) / tick + self.agents(loop.retries.__getitem__, run).max()
        record = Record(
            time, states, inputs, leader, signals, self.metrics(run), round(steps), failure, sample_time=tick
        )
        if not len(time):
            return record
        remarks = (note for group in system.groups for note in group.law.remarks(time, signals))
        derived = _derived(system, time, states, leader, delayed, setup.lag)
        return replace(record, notes=tuple(dict.fromkeys(remarks)), **derived)


def _neighbours_cost(system: System, pairs: tuple[tuple[int, int], ...], products: Array) -> Array | float:
    """Σ_j ∫ u_jᵀ R_neighbour u_j, from each agent's ∫ u_a u_b in each phase."""
    if not pairs:
        return 0.0
    (a, b), agents = np.array(pairs).T, system.graph.agents
    weights, cost = np.zeros((agents, len(pairs))), np.zeros(agents)
    for group in system.groups:
        R = group.cost.R_neighbour
        weights[group.agents] = np.where(a == b, R[a, b], R[a, b] + R[b, a])
    graphs = [phase.graph for phase in system.phases] or [system.graph]
    for graph, own in zip(graphs, np.split(products, len(graphs), axis=1), strict=True):
        senders, receivers = graph.senders[graph.senders > 0] - 1, graph.receivers[graph.senders > 0] - 1
        cost += np.bincount(receivers, (weights[receivers] * own[senders]).sum(axis=1), agents)
    return cost


def _sound_part(arrays: dict[str, Array], early: np.ndarray, system: System) -> dict[str, Array]:
    """The samples before a failure. If it came at once, the start alone."""
    for array in arrays.values():
        early = early & np.isfinite(array).all(axis=tuple(range(array.ndim - 1)))
    if count := int(np.append(early, False).argmin()):
        return {name: array[..., :count] for name, array in arrays.items()}
    start = {name: np.zeros((*array.shape[:-1], 1)) for name, array in arrays.items()}
    start["states"][..., 0], start["leader"][:, 0] = system.initial, np.nan_to_num(system.leader.start())
    return start


def _derived(system: System, time: Array, states: Array, leader: Array, delayed: Array, lag: float) -> dict:
    """`Record.reference` and `Record.local_errors`, where the graph, offsets or lag call for them."""
    tracked, past, found = system.groups[0].plant.tracked, np.maximum(time - lag, 0), {}
    moved = system.paths.sample(past) if system.paths else np.zeros((1, 1, 1))
    if lag or system.paths:
        found["reference"] = (
            (delayed if lag else leader)[:tracked] + system.offsets[:, :tracked, None] + moved
        )
    if system.phases or system.paths:
        gaps = states - system.offsets[:, :, None]
        if system.paths:
            rates = (system.paths.sample(past, order) for order in range(1, len(leader) // tracked))
            gaps -= np.hstack([moved, *rates])
        ends = np.cumsum([phase.duration for phase in system.phases] or [np.inf])
        current = np.searchsorted(ends, time * (1 + 1e-12) % ends[-1], side="right")
        for k, graph in enumerate([phase.graph for phase in system.phases] or [system.graph]):
            if (chosen := current == k).any():
                gaps[..., chosen] = graph.local_errors(gaps[..., chosen], leader[:, chosen])
        found["local_errors"] = gaps
    return found
