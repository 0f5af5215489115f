"""Switching terms. Each gives the rate (rad/s²) at which it drives s to zero, for gain γ and bandwidth ω."""

from collections.abc import Callable

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import clip
from followsuit.laws.agent import Agent


def sign(agent: Agent, s: SX, gain: SX, bandwidth: SX) -> SX:
    """γ sign(s), as in the textbook. It chatters."""
    return gain * ca.sign(s)


def boundary_layer(agent: Agent, s: SX, gain: SX, bandwidth: SX) -> SX:
    """γ sat(ω s / γ)."""
    return clip(bandwidth * s, gain)


def super_twisting(agent: Agent, s: SX, gain: SX, bandwidth: SX) -> SX:
    """k1 √|s| sign(s) + ∫ k2 sign(s), with k2 = γω/5 and k1 = 1.5 √k2. The integral stays within ±γ.

    s is taken at the end of an implicit step of 1/ω, so the sign is an exact fraction near zero.
    """
    step, k2 = 1 / bandwidth, gain * bandwidth / 5
    k1, layer = 1.5 * ca.sqrt(k2), step**2 * k2
    inside = clip(s, layer)
    root = ca.sqrt((step * k1 / 2) ** 2 + ca.fabs(s - inside)) - step * k1 / 2
    integral = agent.memory("_twist", SX.zeros(s.shape))
    agent.update("_twist", clip(integral + agent.dt * inside / step**2, gain))
    return k1 * root * ca.sign(s) + inside / step + integral


SWITCHING: dict[str, Callable[[Agent, SX, SX, SX], SX]] = {
    "boundary-layer": boundary_layer,
    "sign": sign,
    "super-twisting": super_twisting,
}
