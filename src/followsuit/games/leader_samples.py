"""Samples of the leader's path, on which learning and verification place their starts."""

from dataclasses import dataclass

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.packing import Packed
from followsuit.parameters import Array
from followsuit.plants.leader import Leader

SAMPLES = 512
ESCAPE = 1e6


@dataclass(frozen=True, eq=False)
class LeaderSamples:
    """The leader at evenly spaced times, which run along the last axis."""

    t: Array
    z: Array
    """The leader's own state."""
    x: Array
    rate: Array
    escapes: bool
    """Whether the samples end early, because the leader grows without bound."""


def motion(leader: Leader) -> ca.Function:
    """(t, z) -> (dz/dt, x_0, dx_0/dt)."""
    p = Packed(leader.parameters)
    t, z = SX.sym("t"), SX.sym("z", len(leader.initial))
    x = leader.state(t, z, p.symbols)
    outputs = [leader.rate(t, z, p.symbols), x, leader.derivative(x, t, z, p.symbols)]
    return ca.Function("leader", [t, z], ca.substitute(outputs, [p.vector], [SX(p.values)]))


def follow(leader: Leader, duration: float) -> LeaderSamples:
    from scipy.integrate import solve_ivp

    move = motion(leader)
    t = np.linspace(0, duration, SAMPLES)
    z = np.zeros((0, SAMPLES))
    if len(leader.initial):
        bound = ESCAPE * (1 + np.abs(leader.initial).max())

        def escape(_: float, z: Array) -> float:
            return bound - np.abs(z).max()

        escape.terminal = True  # type: ignore[attr-defined]
        solved = solve_ivp(
            lambda t, z: move(t, z)[0].nonzeros(),
            (0, duration),
            leader.initial,
            "LSODA",
            t,
            events=escape,
            rtol=1e-4,
            atol=1e-9,
        )
        t, z = solved.t, solved.y
    _, x, rate = (part.full() for part in move.map(len(t))(t[None], z))
    return LeaderSamples(t, z, x, rate, len(t) < SAMPLES)
