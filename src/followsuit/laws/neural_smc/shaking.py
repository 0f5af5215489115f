"""Finds that an arm shakes, and lowers its gains."""

import casadi as ca
from casadi import SX

from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import duration, low_pass
from followsuit.plants.plant import Symbols

HIGH_PASS = 35.0
"""The double pole (rad/s) above which the feedback counts as shaking."""
ENVELOPE, TREND = 0.04, 0.12
"""The time constants (s) of its mean square, and of what that is compared with to see if it fades."""
EARLY_SHARE, EARLY_TIME = 0.5, 0.15
"""The gains fall once this share of `max_shake` has lasted so long (s) without fading."""
STOP_TIME = 0.35
"""All of `max_shake` for so long (s) is a fault."""
FALL = 20.0
"""How quickly the gains fall (1/s)."""
LOWEST, LOWEST_STOPPED = 0.4, 0.12
"""The least share of the bandwidth, while the arm tracks and once it has stopped."""
LONGEST_TICK = 0.08
"""The longest tick that the gains stand, times the bandwidth."""

POWERS = {
    **dict.fromkeys(("slope", "coupled", "K", "M"), 1),
    **dict.fromkeys(("P", "learning", "mass_learning"), 2),
    "integral": 3,
}
"""How each gain goes with the bandwidth."""


def lowered_gains(p: Symbols, share: SX, tick: SX) -> Symbols:
    """The gains at this share of the bandwidth, or at what suits a `tick` that is longer than designed."""
    share = ca.fmin(share, ca.fmax(p["tick"], LONGEST_TICK / p["bandwidth"]) / tick)
    return {**p, **{name: p[name] * share**power for name, power in POWERS.items()}, "lowered": share}


def watch(agent: Agent, feedback: SX, share: SX, stopped: SX) -> tuple[SX, SX]:
    """Gives whether the arm has shaken for too long, and the share of the bandwidth for the next tick."""
    quick = feedback
    for name in ("_slow_feedback", "_slower_feedback"):
        quick = quick - low_pass(agent, name, quick, HIGH_PASS / (1 + HIGH_PASS * agent.dt))
    level = low_pass(agent, "_shake", ca.mmax((quick / agent.parameters["max_shake"]) ** 2), 1 / ENVELOPE)
    lasting = ca.logic_and(level > EARLY_SHARE**2, level > 0.8 * low_pass(agent, "_trend", level, 1 / TREND))
    falling = ca.logic_and(lasting, duration(agent, "_early_shake", lasting) > EARLY_TIME)
    lowest = ca.if_else(stopped, LOWEST_STOPPED, LOWEST)
    lower = ca.fmin(share, ca.fmax(share / (1 + falling * FALL * agent.dt), lowest))
    return duration(agent, "_long_shake", level > 1) > STOP_TIME, lower
