"""Solves the derivative array inside an agent, for the target that the relay brings."""

from typing import NamedTuple

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import wrap
from followsuit.engine.tape import column, stack
from followsuit.laws.agent import Agent
from followsuit.laws.feedforward.derivative_array import ArrayShape, DerivativeArray, Given
from followsuit.laws.tracking import relayed_target
from followsuit.plants.plant import Symbols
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
    whole: bool
    """Whether `state` is the target itself, so that the local error vanishes there."""


def holding(agent: Agent) -> Holding:
    """Needs a plan's parameters. Until the leader is heard, the target is the planned start."""
    p, plant, shape = agent.parameters, agent.plant, _shape(agent.parameters)
    array, integrated = DerivativeArray(plant, agent.plant_parameters, shape), list(shape.integrated)
    before = agent.memory("_holding before", agent.trace.measurement[integrated]) if integrated else stack()
    closing = (p.get(name, stack()) for name in ("spare directions", "spare levels", "closure"))
    step = SX(0) if agent.dt is None else agent.dt
    given = Given(agent.t, step, before, _target(agent, shape.depth), *closing)

    def known(value: SX, unknown: SX) -> SX:
        return ca.substitute(value, stack(array.given.flat(), array.unknown), stack(given.flat(), unknown))

    if "holding start" not in p:
        unknown = known(_linear_solution(agent, array), array.unknown) if array.columns else stack()
    elif agent.dt is None:
        unknown = agent.memory("_holding", p["holding start"][array.columns])
        rates = SX(1), *(array.rate[k] for k in integrated), column(_target(agent, shape.depth + 1)[1:, :])
        moving = stack(array.given.t, array.given.before, column(array.given.target)), stack(*rates)
        agent.rate("_holding", known(_newton(agent, array, moving), unknown))
    else:
        last = agent.memory("_holding", p["holding start"][array.columns])
        unknown = last + known(_newton(agent, array), last)
        agent.update("_holding", unknown)

    state, effort = known(array.state, unknown), known(array.input, unknown)
    if integrated and agent.dt is None:
        agent.rate("_holding before", known(array.rate[integrated], unknown))
    elif integrated:
        agent.update("_holding before", state[integrated])
    for row in set(range(state.numel())).difference(array.relevant):
        state[row] = agent.x[row]
    agent.show(HELD_STATE, state)
    agent.show(HELD_INPUT, effort)
    angles = [row for row, name in enumerate(plant.states) if name in plant.angles]
    whole = not plant.output_map and len(shape.held) == len(plant.outputs)
    return Holding(state, effort, wrap(agent.x - state, angles), whole)


def _shape(p: Symbols) -> ArrayShape:
    """A law's equations may depend on its parameters' sizes and zeros, so those spell the shape."""

    def marked(name: str) -> tuple[int, ...]:
        return tuple(k for k, flag in enumerate(ca.vertsplit(p.get(name, stack()))) if not flag.is_zero())

    rows = ca.vertsplit(p["spare directions"]) if "spare directions" in p else ()
    spare = tuple(tuple(not entry.is_zero() for entry in ca.horzsplit(row)) for row in rows)
    return ArrayShape(
        p["planned target"].size1(), marked("held"), spare, marked("integrated"), "closure" in p
    )


def _target(agent: Agent, depth: int) -> SX:
    target, planned = relayed_target(agent, depth), agent.parameters["planned target"]
    return target if agent.dt is None else ca.if_else(agent.samples.heard, target, planned)


def _linear_solution(agent: Agent, array: DerivativeArray) -> SX:
    p = agent.parameters
    missing = -ca.substitute(array.residual, array.unknown, SX.zeros(array.unknown.shape))[array.rows]
    if "holding inverse" in p:
        return p["holding inverse"] @ missing
    rows, columns, slopes = _scaled(agent, array)
    return columns * _least_squares(slopes, rows * missing, SX(DAMPING**1.5))


def _newton(agent: Agent, array: DerivativeArray, moving: tuple[SX, SX] | None = None) -> SX:
    """The unknowns' step in a tick. Or their rate, if `moving` pairs what is given with its rates."""
    rows, columns, slopes = _scaled(agent, array)
    residual = rows * array.residual[array.rows]
    wanted = -CONVERGENCE * residual - ca.jtimes(residual, *moving) if moving else -residual
    inputs = column([float(k >= len(agent.plant.states)) for k in array.columns])
    leak = (LEAK if moving else ca.fmin(LEAK * agent.dt, 0.1)) * inputs * array.unknown / columns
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
