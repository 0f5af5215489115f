"""Turns the recorder's shelves into a run's record."""

from dataclasses import replace

import numpy as np

from followsuit.parameters import Array
from followsuit.simulation.alerts import alerts_of
from followsuit.simulation.loops.members import GroupFields
from followsuit.simulation.metrics import metrics_of
from followsuit.simulation.readout import Readout
from followsuit.simulation.record import Record
from followsuit.simulation.system import System


def record_of(readout: Readout, run: int) -> Record:
    """Its arrays are empty if the loop keeps no samples."""
    loop, setup = readout.loop, readout.layout.setups[run]
    system, failure, tick = setup.system, readout.failure(run), setup.system.sample_time
    steps = readout.hub(loop.clock.tick, run)
    if tick:
        steps = readout.hub(loop.clock.t, run) / tick + readout.agents(loop.retries.__getitem__, run).max()
    none = np.zeros((system.graph.agents, 0, 0))
    metrics = metrics_of(readout, run)
    record = Record(np.zeros(0), none, none, none[0], {}, metrics, round(steps), failure, sample_time=tick)
    if not loop.recorder.keep:
        return record

    time = np.append(np.arange(setup.timing.samples - 1) * setup.timing.spacing, system.settings.duration)
    arrays = _shelved(readout, run)
    if failure:
        arrays = _sound_group(arrays, time[: arrays["leader"].shape[1]] <= failure.time, system)
    states, inputs, motion, delayed = (arrays.pop(name) for name in ("states", "inputs", "leader", "delayed"))
    shared, leader = arrays.pop("shared", None), motion[: len(system.shared)]
    time = time[: leader.shape[1]]
    signals, on_edges = (
        {name.removeprefix(kind): v for name, v in arrays.items() if name.startswith(kind)}
        for kind in ("law ", "edge ")
    )
    record = replace(record, edge_signals=on_edges, local_errors=arrays.pop("errors", None))
    record = replace(
        record, time=time, states=states, inputs=inputs, leader=leader, signals=signals, shared=shared
    )
    if not len(time):
        return record
    alerts = alerts_of(readout, run, record)
    derived = _derived(system, record, delayed if setup.lag else motion, setup.lag)
    return replace(record, alerts=alerts, **derived)


def _shelved(readout: Readout, run: int) -> dict[str, Array]:
    """The samples taken so far, by the name of their shelf."""
    recorder, layout, groups = readout.loop.recorder, readout.layout, readout.loop.groups
    taken = int(readout.hub(recorder.taken, run))

    def shelf(group: GroupFields | None, name: str) -> Array:
        if (group, name) not in recorder.shelves:
            return np.zeros((taken, 0, layout.positions))
        buffer, rows = recorder.shelves[group, name]
        return readout.machine.buffers[buffer][:taken, rows]

    names = ["states", "inputs", *(f"law {name}" for name in layout.setups[run].signals)]
    names += ["errors"] * readout.loop.structure.by_distance
    arrays = {name: layout.collect([shelf(group, name) for group in groups], run) for name in names}
    if any((group, "shared") in recorder.shelves for group in groups):
        size = groups[0].offset.numel()
        own = [
            shelf(group, "shared" if (group, "shared") in recorder.shelves else "states") for group in groups
        ]
        arrays["shared"] = layout.collect([values[:, :size] for values in own], run)
    graph = layout.setups[run].system.graph
    pinned = np.flatnonzero(graph.senders == 0)
    for name, size in layout.setups[run].edge_signals.items():
        values = arrays[f"edge {name}"] = np.zeros((len(graph.weights), size, taken))
        kept = layout.collect([shelf(group, f"pinned {name}") for group in groups], run)
        values[pinned, : kept.shape[1]] = kept[graph.receivers[pinned] - 1]
        for group in groups:
            (lanes, edges), kept = layout.edge_lanes(group.index, run), shelf(group, f"edge {name}")
            if kept.shape[1]:
                values[edges, : kept.shape[1]] = kept[:, :, lanes].T
    return arrays | {name: shelf(None, name)[:, :, run].T for name in ("leader", "delayed")}


def _sound_group(arrays: dict[str, Array], early: np.ndarray, system: System) -> dict[str, Array]:
    """The samples before a failure. If it came at once, the start alone."""
    for array in arrays.values():
        early = early & np.isfinite(array).all(axis=tuple(range(array.ndim - 1)))
    if count := int(np.append(early, False).argmin()):
        return {name: array[..., :count] for name, array in arrays.items()}
    start = {name: np.zeros((*array.shape[:-1], 1)) for name, array in arrays.items()}
    start["states"][..., 0], leader = system.initial, np.nan_to_num(system.leader.start())
    start["leader"][: len(leader), 0] = leader
    return start


def _derived(system: System, record: Record, followed: Array, lag: float) -> dict:
    """`Record.reference` and `Record.local_errors`, and the leaders, where the scenario calls for them.

    `followed` has the state of the leader that the agents should be beside, then any derivatives of it.
    """
    time, outputs, found = record.time, len(system.outputs), {}
    offsets = system.offsets[:, :, None]
    if system.paths:
        motion, past = followed.reshape(-1, len(system.leader_labels), len(time)), np.maximum(time - lag, 0)
        orders = range(len(system.shared) // outputs)
        offsets = offsets + np.hstack([system.paths.sample(past, k, motion.__getitem__) for k in orders])
    gaps = (record.states if record.shared is None else record.shared)[:, : len(system.shared)]
    leader, point = record.leader, followed[:outputs]
    if implied := system.implied:
        if system.leaders:
            leader = found["leaders"] = followed.reshape(implied.shares.shape[1], -1, len(time))[
                :, : len(leader)
            ]
        elif implied.leaderless:
            leader = found["leader"] = implied.mean(gaps - offsets, system.wrapped)
        if (implied.shares != 1).any():
            point = implied.points(leader.reshape(-1, *record.leader.shape)[:, :outputs])
    if lag or system.paths or point.ndim > 2:
        found["reference"] = point + offsets[:, :outputs]
    if (system.phases or system.paths or system.leaders) and not system.by_distance:
        gaps = gaps - offsets
        ends = np.cumsum([phase.duration for phase in system.phases] or [np.inf])
        current = np.searchsorted(ends, time * (1 + 1e-12) % ends[-1], side="right")
        for k, graph in enumerate(system.graphs):
            if (chosen := current == k).any():
                gaps[..., chosen] = graph.local_errors(
                    gaps[..., chosen], leader[..., chosen], angles=system.wrapped
                )
        found["local_errors"] = gaps
    return found
