"""Solves the derivative array inside an agent, for the target that the relay brings."""

from typing import NamedTuple

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import wrap
from followsuit.engine.tape import column, stack
from followsuit.laws.agent import Agent
from followsuit.laws.feedforward.derivative_array import DerivativeArray
from followsuit.laws.leader_samples import HORIZON
from followsuit.plants.rigid.posture import solve_definite

DAMPING = 1e-9
"""Of a Gauss-Newton step in scaled variables. The squared residual adds to it, which bounds the step."""
CONVERGENCE = 30.0
"""How fast the residual decays under continuous feedback (1/s)."""
LEAK = 1.0
"""How fast the inputs that no equation fixes decay (1/s)."""
HELD_STATE, HELD_INPUT = "_held state", "_held input"
"""The signals that show them. Learning and verification cost the input beyond the held one."""


class Holding(NamedTuple):
    state: SX
    input: SX
    error: SX
    """The agent's state less `state`, with angles wrapped."""


def holding(agent: Agent) -> Holding:
    """Needs a plan's parameters. Until the leader is heard, the target is the planned start."""
    p, plant = agent.parameters, agent.plant
    depth, outputs = p["planned target"].shape
    t, target = SX.sym("t"), SX.sym("target", depth, outputs)
    directions = p.get("spare directions", SX(0, len(plant.states)))
    closing = p.get("spare levels", stack()), p.get("closure", stack())
    array = DerivativeArray(plant, agent.plant_parameters, t, target, directions, *closing)

    def heard(value: SX) -> SX:
        """Takes the target's next derivative only if it is used, since each lengthens the message."""
        orders = depth + ca.depends_on(value, following)
        symbols = ca.vec(ca.vertcat(target, following)[:orders, :])
        return ca.substitute(value, stack(t, symbols), stack(agent.t, ca.vec(_target(agent, orders))))

    following = SX.sym("following", 1, outputs)
    if not array.columns:
        unknown = stack()
    elif "holding start" in p:
        memory = agent.memory("_holding", p["holding start"][array.columns])
        change = _newton(agent, array, ca.vertcat(target[1:, :], following) if depth > 1 else following)
        change = heard(ca.substitute(change, array.unknown, memory))
        if agent.dt is None:
            agent.rate("_holding", change)
        else:
            agent.update("_holding", memory := memory + change)
        unknown = memory
    else:
        unknown = _linear_solution(agent, array)

    found = heard(ca.substitute(stack(array.state, array.input), array.unknown, unknown))
    state, effort = found[: len(plant.states)], found[len(plant.states) :]
    for row in set(range(state.numel())).difference(array.relevant):
        state[row] = agent.x[row]
    angles = [row for row, name in enumerate(plant.states) if name in plant.angles]
    agent.show(HELD_STATE, state)
    agent.show(HELD_INPUT, effort)
    return Holding(state, effort, wrap(agent.x - state, angles))


def _target(agent: Agent, depth: int) -> SX:
    """(order, output)"""
    samples, planned = agent.samples, agent.parameters["planned target"]
    ahead = samples.ahead(agent.t, HORIZON)
    offsets = agent.offsets(agent.t if agent.dt is None else samples.stamp + ahead, depth - 1)
    leader = [each[: planned.size2()] for each in samples.carried(ahead, depth - 1)]
    target = (ca.horzcat(*leader) + ca.horzcat(*offsets)).T
    return target if agent.dt is None else ca.if_else(samples.heard, target, planned)


def _linear_solution(agent: Agent, array: DerivativeArray) -> SX:
    p = agent.parameters
    missing = -ca.substitute(array.residual, array.unknown, SX.zeros(array.unknown.shape))[array.rows]
    if "holding inverse" in p:
        return p["holding inverse"][array.columns, array.rows] @ missing
    rows, columns, slopes = _scaled(agent, array)
    return columns * _least_squares(slopes, rows * missing, SX(DAMPING**1.5))


def _newton(agent: Agent, array: DerivativeArray, target_rate: SX) -> SX:
    """The unknowns' step in a tick, or their rate under continuous feedback."""
    rows, columns, slopes = _scaled(agent, array)
    residual = rows * array.residual[array.rows]
    wanted, leak = -residual, SX.zeros(array.unknown.shape)
    if agent.dt is None:
        moving = stack(array.t, ca.vec(array.target)), stack(SX(1), ca.vec(target_rate))
        wanted = CONVERGENCE * wanted - ca.jtimes(residual, *moving)
    if len(array.columns) > len(array.rows):
        inputs = column([float(k >= len(agent.plant.states)) for k in array.columns])
        pace = LEAK if agent.dt is None else ca.fmin(LEAK * agent.dt, 0.1)
        leak = pace * inputs * array.unknown / columns
    return columns * (_least_squares(slopes, wanted + slopes @ leak, DAMPING + ca.sumsqr(residual)) - leak)


def _scaled(agent: Agent, array: DerivativeArray) -> tuple[SX, SX, SX]:
    """The equations' weights, the unknowns' sizes, and the slopes in those units."""
    p = agent.parameters
    rows, columns = p["holding weights"][array.rows], p["holding sizes"][array.columns]
    return rows, columns, ca.diag(rows) @ array.slopes @ ca.diag(columns)


def _least_squares(A: SX, b: SX, damping: SX) -> SX:
    """The z that minimises |A z - b|² + damping |z|², through the smaller of the two Gram matrices."""
    if A.size1() < A.size2():
        return A.T @ solve_definite(A @ A.T + damping * SX.eye(A.size1()), b)
    return solve_definite(A.T @ A + damping * SX.eye(A.size2()), A.T @ b)
