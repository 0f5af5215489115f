"""The string gain, from simulations in which the first agent's input is shaken."""

from dataclasses import replace

import casadi as ca
import numpy as np

from followsuit.engine.tape import stack
from followsuit.parameters import Array, Indices, PerAgent, Progress
from followsuit.plants.plant import SHAKE
from followsuit.simulation.ensemble import run_many
from followsuit.simulation.record import Record
from followsuit.simulation.setup import Setup
from followsuit.simulation.system import System
from followsuit.stability.string_gain import ratios
from followsuit.stability.trials import PROBES, tracking_errors

AMPLITUDE = 0.02
"""Of the shaking, as a share of the largest input in the scenario's own run."""
CLEAR = 0.8
"""A response counts if so much of its power is at the frequency of the shaking."""


def simulated_string_gain(
    system: System, nominal: Record, order: Indices, threads: int | None, progress: Progress | None
) -> tuple[float, float] | None:
    """The gain and its frequency (rad/s), or None if no response stands out from the noise.

    Each run is compared with the `nominal` one, which has the same seed, over the second half.
    """
    late, steady = nominal.time >= nominal.time[-1] / 2, tracking_errors(system, nominal)
    time, inputs = nominal.time[late], len(system.group_of(order[0] + 1).plant.inputs)
    amplitude = AMPLITUDE * (float(nominal.metrics.get("peak_input", 0)) or 1.0)
    skipped = int(len(order) > 2 and _sends_more_than_it_measures(system))

    def shaken(omega: float, row: int) -> System:
        groups = []
        for group in system.groups:
            values = np.zeros((len(group.agents), len(group.plant.inputs), 2))
            values[..., 0], values[..., 1] = 1e-300, omega  # No entry is zero, so all runs share their code.
            values[group.agents == order[0], row : row + 1, 0] = amplitude
            groups.append(replace(group, plant=group.plant.with_parameters({SHAKE: PerAgent(values)})))
        return replace(system, groups=tuple(groups))

    def gain(omega: float, records: list[Record]) -> float:
        if any(record.failure for record in records):
            return np.nan
        changes = np.array([(tracking_errors(system, each) - steady)[order][..., late] for each in records])
        changes = changes - changes.mean(axis=-1, keepdims=True)
        waves = np.array([np.cos(omega * time), np.sin(omega * time)])
        waves -= waves.mean(axis=1, keepdims=True)
        parts = changes @ np.linalg.pinv(waves)
        clear = ((parts @ waves) ** 2).sum(axis=(0, 2, 3)) >= CLEAR * (changes**2).sum(axis=(0, 2, 3))
        responses = np.moveaxis(parts @ [1, -1j], 0, -1)
        clear[:-1] &= abs(responses[:-1]).max(axis=(1, 2)) > 1e-6 * abs(responses).max()
        found = ratios(responses)[skipped:][(clear[:-1] & clear[1:])[skipped:]]
        return float(found.max()) if len(found) else np.nan

    def measure(grid: Array) -> Array:
        systems = [shaken(omega, row) for omega in grid for row in range(inputs)]
        records = run_many(systems, threads=threads, progress=progress)
        return np.array([gain(omega, records[k * inputs : (k + 1) * inputs]) for k, omega in enumerate(grid)])

    grid = np.geomspace(2 * np.pi / (time[-1] - time[0]), np.pi / 2 / (time[1] - time[0]), 2 * PROBES)
    if np.isnan(values := measure(grid)).all():
        return None
    best = int(np.nanargmax(values))
    finer = np.geomspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], PROBES + 2)[1:-1]
    grid, values = np.append(grid, finer), np.append(values, measure(finer))
    return float(np.nanmax(values)), float(grid[np.nanargmax(values)])


def _sends_more_than_it_measures(system: System) -> bool:
    """If so, the first agent is unlike the others: its messages do not tell of what moves it."""
    for group in Setup(system).groups:
        trace = group.equations.trace
        sent = stack(*(channel.value for channel in trace.channels if channel.name != "relay"))
        if ca.depends_on(sent, stack(trace.heard(), *(memory.symbols for memory in trace.memory.values()))):
            return True
    return False
