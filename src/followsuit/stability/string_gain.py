"""How much a motion can grow from one agent of a chain to the next."""

from collections.abc import Callable

import numpy as np

from followsuit.network.graph import Graph
from followsuit.parameters import Array, Indices
from followsuit.simulation.symbolic_loop import Unsupported
from followsuit.stability.linear_loop import Complex, frequencies
from followsuit.stability.linearisation import Linearisation


def chain_order(graph: Graph) -> Indices | None:
    """The agents from the front, counted from zero, if each hears the one ahead. Else None.

    They may also hear the leader, agents further ahead, and the one just behind.
    """
    between = graph.senders > 0
    senders, receivers = graph.senders[between] - 1, graph.receivers[between] - 1
    hearers: list[list[int]] = [[] for _ in range(graph.agents)]
    for sender, receiver in zip(senders.tolist(), receivers.tolist(), strict=True):
        hearers[sender].append(receiver)
    heard = np.bincount(receivers, minlength=graph.agents)
    fronts = [k for k in np.flatnonzero(graph.pinning) if heard[k] <= 1]
    for front in sorted(fronts, key=lambda k: heard[k])[:2] if graph.agents > 1 else ():
        order, waiting, place = [int(front)], heard.copy(), np.full(graph.agents, -1)
        place[front] = 0
        while following := [k for k in hearers[order[-1]] if place[k] < 0]:
            waiting[following] -= 1
            order.append(min(following, key=lambda k: waiting[k]))
            place[order[-1]] = len(order) - 1
        if len(order) == graph.agents and (place[senders] <= place[receivers] + 1).all():
            return np.array(order)
    return None


def ratios(responses: Complex, floor: float = 1e-280) -> Array:
    """From (agent, output, direction): the most that each agent moves for a motion of the one ahead."""
    with np.errstate(all="ignore"):
        sizes = abs(responses[:-1]).max(axis=1, keepdims=True)
        usable = np.isfinite(responses[1:]).all(axis=1, keepdims=True) & np.isfinite(sizes) & (sizes > floor)
        ahead, behind = (np.where(usable, each / sizes, 0) for each in (responses[:-1], responses[1:]))
    return np.linalg.norm(behind @ np.linalg.pinv(ahead, 1e-7), 2, axis=(1, 2))


def peak(function: Callable[[float], float], grid: Array) -> tuple[float, float]:
    """The largest value over a grid of frequencies, refined around its best peaks, and where it is."""
    from scipy.optimize import minimize_scalar

    values = np.array([*map(function, grid)])
    best = [(float(values.max()), float(grid[values.argmax()]))]
    tops = 1 + np.flatnonzero((values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:]))
    for k in tops[np.argsort(-values[tops])][:3]:
        options = {"xatol": 1e-5 * grid[k]}
        found = minimize_scalar(lambda omega: -function(omega), bounds=grid[[k - 1, k + 1]], options=options)
        best.append((-float(found.fun), float(found.x)))
    return max(best)


def exact_string_gain(linear: Linearisation, order: Indices) -> tuple[float, float]:
    """The gain, and its frequency (rad/s).

    The first agent is shown a leader that moves as its own plant can. What others have of the leader stays.
    """
    network, symbolic = linear.network, linear.network.loop
    sorted_ = np.concatenate(linear.loop.components)  # So that a tiny response is not lost in rounding.
    loop, heard = linear.loop.part(sorted_), network.from_leader(order[0])
    outputs = linear.outputs()[order]
    entry, C = linear.rows[sorted_][:, heard], linear.signals[outputs.ravel()][:, linear.kept[sorted_]]
    late = symbolic.lateness[0][heard]
    everything = symbolic.matrix(linear.motion.slopes)
    said = (symbolic.copies[heard] @ everything)[:, network.leader.ravel()].toarray()
    leader = _leader_like(linear, int(order[0]))

    def responses(omega: float) -> Complex:
        s = 1j * omega
        motion = np.vstack([s**k * leader(s) for k in range(len(network.leader))])
        push = entry @ (np.exp(-s * late)[:, None] * (said @ motion))
        return (C @ loop.factorised(s, "NATURAL").solve(push)).reshape(*outputs.shape, -1)

    grid = frequencies(linear.loop.blocks, 24)
    if not any(responses(omega)[0].any() for omega in grid[:: len(grid) // 3]):
        raise Unsupported("the first agent has the leader's motion by relay alone")
    return peak(lambda omega: float(ratios(responses(omega)).max()), grid[grid < 0.999 * grid[-1]])


def _leader_like(linear: Linearisation, agent: int) -> Callable[[complex], Complex]:
    """Gives the leader's state (signal, input) at s, if it answered its inputs as this agent's plant does."""
    system, J = linear.setup.system, linear.network.loop.matrix(linear.motion.slopes)
    own = next(own for own in linear.network.groups if agent in own.agents)
    x, u, y = (rows[np.searchsorted(own.agents, agent)] for rows in (own.x, own.acting, own.outputs))
    A, B = J[x][:, x].toarray(), J[x][:, u].toarray()
    states = np.array(system.group_of(agent + 1).plant.states)
    C = np.vstack([J[y][:, x].toarray(), *(states == name for name in system.leader_labels[len(y) :])])
    return lambda s: C @ np.linalg.solve((s + 1e-9 * abs(s)) * np.eye(len(x)) - A, B)
