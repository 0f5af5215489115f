"""What must be said first about a run: that arms stopped, saturated or shook, and the likely cause."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np

from followsuit.laws.supervision import Status, reason
from followsuit.network.conditions import Links, Outage
from followsuit.parameters import Array
from followsuit.phrases import name_agents
from followsuit.plants.arm import Arm
from followsuit.simulation.readout import Readout
from followsuit.simulation.record import Record
from followsuit.simulation.setup import Setup
from followsuit.simulation.system import DEFAULT_SAMPLE_TIME

SATURATED_SHARE = 0.02
"""Of the samples in the window of the metrics."""
RARE_SILENCES = 0.05
"""A run in which fewer are expected is not warned of them."""
SHAKES = "The likely cause is a delay, a soft gear or a rotor that actuators and plant.drive do not describe."
SATURATES = "The likely cause is a path or a load that is too much for the motors, or a wrong plant.drive."
ADVICE = {
    Status.FORCE_TOO_LARGE: "It touched something, or took a heavy load.",
    Status.SATURATED: SATURATES,
    Status.SQUEEZED: "Check the bases, the grips, and the sign and the axes of any wrist sensor.",
    Status.SHAKING: SHAKES,
    Status.TOO_FAST: "It was pushed, or its model is far from the arm.",
}


def stops(events: Iterable[tuple[float, int, int]]) -> list[str]:
    """A sentence for each cause, the earliest first, from (time, node, status). Node 0 is the leader."""
    found = sorted((code, not node, t, node) for t, node, code in events if code > Status.TRACKING)
    sentences = []
    for (code, leader), group in groupby(found, key=lambda stop: stop[:2]):
        times, nodes = zip(*(stop[2:] for stop in group), strict=True)
        who = "The leader" if leader else _named(nodes)
        text = f"{who} stopped, from {times[0]:.3g} s: {reason(code)}. {ADVICE.get(code, '')}"
        sentences.append((times[0], text.rstrip()))
    return [text for _, text in sorted(sentences)]


def alerts_of(readout: Readout, run: int, record: Record) -> tuple[str, ...]:
    setup, history = readout.layout.setups[run], _history(readout, run)
    found = stops((history[k, 1], k + 1, int(history[k, 0])) for k in np.flatnonzero(history[:, 0]).tolist())
    if len(shook := np.flatnonzero((history[:, 2] > 0) & (history[:, 0] != Status.SHAKING))):
        since = history[shook, 2].min()
        found.append(f"{_named(shook + 1)} shook, from {since:.3g} s, so the gains were lowered. {SHAKES}")
    return (*found, *saturation(setup, record), *_cut_off(setup), *_too_close(setup, record))


def _too_close(setup: Setup, record: Record) -> Iterator[str]:
    safety, least = setup.system.safety, record.metrics.get("clearance", np.inf)
    if safety and least < safety.distance:
        found = (
            f"Two agents came within {least:.4g} of each other, and safety.distance is {safety.distance:g}."
        )
        yield f"{found} They started too close or too fast, or the model is wrong."


def _history(readout: Readout, run: int) -> Array:
    """(agent, 3): `Supervision.history` at the end of the run."""
    history = np.zeros((readout.layout.setups[run].system.graph.agents, 3))
    kept = [group.trace.supervision and group.trace.supervision.history for group in readout.loop.groups]
    if any(kept):
        blank = np.zeros((0, readout.layout.positions))
        history = readout.layout.collect([readout.field(m.symbols) if m else blank for m in kept], run)
    return np.nan_to_num(history)


def saturation(setup: Setup, record: Record) -> Iterator[str]:
    system, shares = setup.system, np.zeros(len(record.inputs))
    late = record.time >= system.settings.window
    for group in system.groups:
        if (
            isinstance(group.plant, Arm)
            and late.any()
            and np.isfinite(limit := group.plant.torque_limit).any()
        ):
            torques = record.inputs[group.agents, : len(limit)][..., late]
            shares[group.agents] = (np.abs(torques) >= (1 - 1e-9) * limit[:, None]).any(axis=1).mean(axis=1)
    if len(agents := np.flatnonzero(shares > SATURATED_SHARE)):
        yield (
            f"{_named(agents + 1)} saturated: a torque was at its limit for up to {shares.max():.0%} of "
            f"the time after {system.settings.window:.3g} s. {SATURATES}"
        )


def _cut_off(setup: Setup) -> Iterator[str]:
    """A node brakes an arm that is cut off, if its law has no stop of its own. The simulator does not."""
    system, why = setup.system, reason(Status.CUT_OFF)
    if not system.links:
        return
    arms = [
        agent
        for group in setup.groups
        if group.equations.trace.channels and not group.equations.trace.supervision
        for agent in (group.agents + 1).tolist()
        if isinstance(system.group_of(agent).plant, Arm)
    ]
    if not arms:
        return
    for outage in sorted(system.links.outages, key=lambda outage: outage.start):
        long = min(outage.end or np.inf, system.settings.duration) - outage.start > setup.lifetime
        if long and outage.start > 0 and (agents := [k for k in arms if _deafens(outage, setup, k)]):
            yield f"{_named(agents)} would stop if deployed, at {outage.start + setup.lifetime:.3g} s: {why}."
            return
    silences = _expected_silences(setup, system.links)
    if agents := [agent for agent in arms if silences[agent] > RARE_SILENCES]:
        yield f"{_named(agents)} may stop if deployed, from lost messages: {why}. Raise links.expiry."


def _expected_silences(setup: Setup, links: Links) -> Array:
    """(node,): about how often in the run the leader, or all of its senders, are silent for too long."""
    graph, tick = setup.system.graph, setup.system.sample_time or DEFAULT_SAMPLE_TIME
    period, loss = np.maximum(1 / links.on_edges(graph, "rate"), tick), links.on_edges(graph, "loss")
    silent = loss ** np.floor(setup.lifetime / period)
    chance, heard = np.ones(graph.agents + 1), np.zeros(graph.agents + 1)
    np.multiply.at(chance, graph.receivers, silent)
    np.maximum.at(chance, graph.receivers[graph.senders == 0], silent[graph.senders == 0])
    np.maximum.at(heard, graph.receivers, (1 - loss) / period)
    return chance * heard * setup.system.settings.duration


def _deafens(outage: Outage, setup: Setup, agent: int) -> bool:
    graph = setup.system.graph
    senders = set(graph.senders[graph.receivers == agent].tolist())
    cut = senders if outage.edges is None else {j for j, i in outage.edges if i == agent}
    return 0 in cut or senders <= cut


def _named(agents: Iterable[int]) -> str:
    return name_agents(sorted(set(map(int, agents)))).capitalize()
