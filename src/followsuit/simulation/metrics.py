"""Turns the meter's running sums into a run's metrics."""

import math

import numpy as np

from followsuit.parameters import Array
from followsuit.simulation.readout import Readout
from followsuit.simulation.system import System
from followsuit.simulation.timing import SLACK, whole_ticks


def metrics_of(readout: Readout, run: int) -> dict[str, float | Array]:
    """Those that the run got far enough to define."""
    meter, system = readout.loop.meter, readout.layout.setups[run].system

    def tally(name: str) -> Array:
        return np.ascontiguousarray(readout.agents(lambda group: getattr(meter.tallies[group], name), run))

    found: dict[str, float] = {}
    weight, error, spread, drift = readout.field(meter.totals)[:, run].tolist()
    if weight:
        found["rms_error"] = math.sqrt(max(error / weight / meter.outputs, 0))
        found["sync_error"] = math.sqrt(max(spread / weight / meter.outputs, 0))
        span = readout.hub(meter.span, run) or math.inf
        found["input_variation"] = float(tally("variation").sum()) / system.graph.agents / span
        if meter.tools:
            found["tool_drift"] = math.sqrt(max(drift / weight, 0))
    settled = readout.hub(meter.last_worst, run) <= system.settings.settling_band
    if settled and not readout.hub(readout.loop.clock.failed, run):
        found["settling_time"] = readout.hub(meter.settled, run)
    if readout.hub(meter.entered, run):
        found["peak_error"] = readout.hub(meter.peak, run)
    found["peak_input"] = float(tally("peak").max())
    ticks = readout.hub(meter.weight, run)
    if any(own.saturated.numel() for own in meter.tallies.values()):
        found["saturated_share"] = float(tally("saturated").sum()) / (system.graph.agents * ticks or math.inf)
    if readout.loop.messages:
        found["messages"] = float(readout.agents(readout.loop.messages.__getitem__, run).sum())
    elif system.sample_time and any(c.sent and not c.sensed for c in readout.loop.groups[0].trace.channels):
        sent = whole_ticks(readout.hub(readout.loop.clock.t, run), system.sample_time)
        share = readout.layout.setups[run].timing.sending_share
        found["messages"] = float(system.graph.agents * (math.floor((sent - 1) * share + SLACK) + 1))
    if carried := readout.loop.carried:
        found["squeeze"] = float(readout.agents(carried.squeeze.__getitem__, run).max())
        found["clearance"] = readout.layout.setups[run].carried.plan.clearance
        found |= {"object_error": readout.hub(carried.error, run)} if weight else {}
    if nearby := readout.loop.nearby:
        found["clearance"] = math.sqrt(
            readout.agents(lambda group: nearby.neighbours[group].closest, run).min()
        )
    found |= _own_metrics(readout, run, {True: weight, False: ticks})
    finite: dict[str, float | Array] = {name: value for name, value in found.items() if math.isfinite(value)}
    cost = tally("cost")[:, 0]
    if meter.pairs:
        cost = cost + _neighbours_cost(system, meter.pairs, tally("products"))
    return finite | {"cost": cost} if np.isfinite(cost).all() else finite


def _own_metrics(readout: Readout, run: int, weights: dict[bool, float]) -> dict[str, float]:
    """Each over the agents that have its signals. `weights` is that of the window, and that of the run."""
    layout, found = readout.layout, {}
    for entry in readout.loop.structure.metrics:
        name, reduction, windowed = entry
        totals = np.concatenate(
            [
                readout.field(own.metrics)[
                    own.own.index(entry), run : layout.lanes[group.index] : layout.step
                ]
                for group, own in readout.loop.meter.tallies.items()
                if entry in own.own
            ]
        )
        with np.errstate(all="ignore"):
            mean = totals.mean() / weights[windowed]
            values = {"max": totals.max(), "min": -totals.max(), "integral": totals.sum(), "mean": mean}
            found[name] = float((values | {"rms": np.sqrt(mean)})[reduction]) + 0.0
    return found


def _neighbours_cost(system: System, pairs: tuple[tuple[int, int], ...], products: Array) -> Array:
    """Σ_j ∫ u_jᵀ R_neighbour u_j, from each agent's ∫ u_a u_b in each phase."""
    (a, b), agents = np.array(pairs).T, system.graph.agents
    weights, cost = np.zeros((agents, len(pairs))), np.zeros(agents)
    for group in system.groups:
        R = group.cost.R_neighbour
        weights[group.agents] = np.where(a == b, R[a, b], R[a, b] + R[b, a])
    graphs = system.graphs
    for graph, own in zip(graphs, np.split(products, len(graphs), axis=1), strict=True):
        senders, receivers = graph.senders[graph.senders > 0] - 1, graph.receivers[graph.senders > 0] - 1
        cost += np.bincount(receivers, (weights[receivers] * own[senders]).sum(axis=1), agents)
    return cost
