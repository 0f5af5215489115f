"""A control barrier function that keeps agents apart, whatever their law asks for.

An agent at p with the velocity v would brake to a stop at q = p + T v. It claims the segment from p to q.
One whose input is its velocity has T = 0. For each neighbour, the barrier is

    h = (the distance between the two segments) - D,

and at each tick the agent may use up only its half of the share γ dt of h:

    n·Δq ≤ γ dt h / 2 + n·(front - q).

Here n points to the neighbour, and `front` is the end of the segment nearest to it. This must hold for every
input gain from 1/κ to κ times the model's. Braking κ times as hard as keeps q still meets every such
condition, so some input always does. docs/nearby.md has the argument.
"""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between
from followsuit.engine.tape import stack
from followsuit.errors import ScenarioError
from followsuit.laws.agent import Agent
from followsuit.phrases import listing

HORIZON = 0.2
"""T in seconds, for an agent whose inputs have no limit."""
ROUNDING = 1e-6
"""The share of D that is kept in hand."""
TINY = 1e-300


def filtered(agent: Agent, wanted: SX, position: tuple[str, ...], numbers: SX) -> SX:
    """The input near `wanted` that is safe. `numbers` has the range, then those of `Safety`."""
    sight, distance, rate, horizon, detour, kappa = ca.vertsplit(numbers)
    share, wanted = ca.fmin(rate * agent.dt, 0.5), agent.limited(wanted)
    motion = StoppingPoint(agent, position, (sight - distance) / 2, horizon, kappa)
    p, q, coasting = motion.p, motion.q, motion.coasting
    edge = agent.nearby(stack(p, q))
    n, gap, behind = _gap(p, q, edge.value[: p.numel()], edge.value[p.numel() :])
    room = share * (gap - distance * (1 + ROUNDING)) / 2 + behind - ca.dot(n, coasting)
    # w is the step that the model gives q, less that of braking. The condition is n·w ≤ most.
    most = ca.fmin(room / kappa, room * kappa) + kappa * ca.dot(n, coasting)
    asked = motion.push(wanted) + kappa * coasting

    def project(w: SX, aside: SX | float = 0) -> SX:
        return w - ca.if_else(edge.weight, ca.fmax(ca.dot(n, w) - most, 0) * (n - aside * _right(n)), 0)

    # Two sweeps of projections come near the best step. Shortening it then meets every condition exactly.
    w = edge.fold(_within(asked, motion.longest), lambda w: project(w, detour))
    w = asked + motion.J @ motion.inverse @ (edge.fold(w, project) - asked)
    w = _within(w, motion.longest)
    closing = ca.dot(n, w)
    allowed = ca.fmin(edge.min(ca.if_else(closing > ca.fmax(most, 0), ca.fmax(most, 0) / closing, 1)), 1)
    braking, going = wanted - motion.inverse @ asked, motion.inverse @ w
    if limits := agent.plant.input_limits(agent.plant_parameters):
        spare = ca.if_else(going > 0, limits[1] - braking, limits[0] - braking)
        allowed = ca.fmin(allowed, ca.fmax(ca.mmin(ca.if_else(going != 0, spare / going, 1)), 0))
    change = motion.inverse @ (allowed * w - asked)
    agent.show("safety", change)
    return wanted + change


class StoppingPoint:
    """By the model: the position `p` and the stopping point `q`, which moves `coasting` + `push(u)` a tick.

    `J` is the slope of `push`. With steps no longer than `longest`, it can brake within its `reach`.
    """

    def __init__(self, agent: Agent, position: tuple[str, ...], reach: SX, horizon: SX, kappa: SX) -> None:
        plant, parameters, dt = agent.plant, agent.plant_parameters, agent.dt
        x, self._u = SX.sym("x", len(plant.states)), SX.sym("u", len(plant.inputs))
        rate = plant.disturbed(agent.t, x, self._u, parameters)

        def derivative(value: SX) -> SX:
            return ca.jtimes(value, stack(agent.t, x), stack(SX(1), rate))

        p = stack(*map(plant.signals(x, parameters).get, position))
        v = derivative(p)
        direct = bool(ca.depends_on(v, self._u))
        self.p, v, driven = ca.substitute([p, v, v if direct else derivative(v)], [x], [agent.x])
        G = ca.jacobian(driven, self._u)
        if ca.depends_on(G, self._u) or not all(ca.which_depends(driven, self._u, 1, True)):
            cause = f"The inputs must act in proportion on the rates of {listing(position)}, or all on their"
            raise ScenarioError("safety", f"{cause} second derivatives.", "Choose another nearby.position.")
        GG = G @ G.T
        inverse = ca.solve(GG + (1e-9 * ca.trace(GG) + TINY) * SX.eye(p.numel()), G).T
        if direct:
            self.q, self.coasting, scale, self.longest = self.p, SX.zeros(p.shape), dt, reach / kappa
        else:
            most = self._braking(agent, inverse, ca.substitute(driven, self._u, 0 * self._u)) / kappa
            usual = ca.if_else(most < ca.inf, ca.sqrt(reach / most), HORIZON)
            first = ca.fmax(ca.if_else(horizon, horizon, usual), kappa**2 * dt)
            T = agent.memory("_horizon", first)
            top_speed = agent.memory("top_speed", ca.fmin(reach / (first + kappa**2 * dt), first * most))
            self.q, self.coasting, self.longest = self.p + T * v, dt * v, kappa * dt * top_speed
            scale = dt * (T + dt / 2)
        self._push, self.J, self.inverse = scale * driven, scale * G, inverse / scale

    @staticmethod
    def _braking(agent: Agent, inverse: SX, drift: SX) -> SX:
        """The acceleration that the inputs can give in every direction."""
        limits = agent.plant.input_limits(agent.plant_parameters)
        if limits is None:
            return SX(ca.inf)
        holding = -inverse @ drift
        spare = ca.fmax(ca.fmin(limits[1] - holding, holding - limits[0]), TINY)
        return ca.mmin(spare / ca.sqrt(ca.sum2(inverse**2)))

    def push(self, u: SX) -> SX:
        return ca.substitute(self._push, self._u, u)


def _gap(p: SX, q: SX, other_p: SX, other_q: SX) -> tuple[SX, SX, SX]:
    """n, the distance between the segments along it, and how far q is behind the front of its own."""
    a, b, apart = q - p, other_q - other_p, other_p - p
    aa, bb, ab = ca.sumsqr(a) + TINY, ca.sumsqr(b) + TINY, ca.dot(a, b)
    along_a, along_b = ca.dot(a, apart), ca.dot(b, apart)
    # The nearest points of the two segments are at the shares s and t of their lengths.
    s = between((along_a * bb - along_b * ab) / ca.fmax(aa * bb - ab**2, TINY), 0, 1)
    t = between((s * ab - along_b) / bb, 0, 1)
    s = between((t * ab + along_a) / aa, 0, 1)
    n = apart + t * b - s * a
    n /= ca.sqrt(ca.sumsqr(n) + TINY)
    front, theirs = ca.fmax(ca.dot(n, a), 0), ca.dot(n, apart) + ca.fmin(ca.dot(n, b), 0)
    return n, theirs - front, front - ca.dot(n, a)


def _right(n: SX) -> SX:
    """At right angles to n, in the plane of the first two axes."""
    return stack(n[1], -n[0], SX.zeros(n.numel() - 2)) if n.numel() > 1 else SX(0)


def _within(w: SX, length: SX) -> SX:
    return w * ca.fmin(length / ca.sqrt(ca.sumsqr(w) + TINY), 1)
