"""Finds that an arm shakes, and lowers its gains."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import between
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import duration, low_pass
from followsuit.plants.plant import Symbols

HIGH_PASS = 35.0
"""The double pole (rad/s) above which the feedback counts as shaking."""
ENVELOPE, TREND = 0.04, 0.12
"""The time constants (s) of its mean square, and of what that is compared with to see if it fades."""
FADING = 0.7
"""It fades while its mean square is under this share of the slower mean."""
SWINGS, FORGOTTEN = 5.0, 6.0
"""A joint shakes once it has swung from side to side so often, less so many swings a second."""
LARGE = 0.7
"""A swing counts if its square passes this share of the mean square. Ripples on a push do not."""
STOP_TIME = 0.35
"""Shaking for so long (s) is a fault, unless it is fading."""
FALL = 15.0
"""How quickly the gains fall (1/s) while it shakes more and more, or after a stop until it fades."""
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
    quick /= agent.parameters["max_shake"]
    level = low_pass(agent, "_shake", ca.mmax(quick**2), 1 / ENVELOPE)
    trend, swings = low_pass(agent, "_trend", level, 1 / TREND), _swings(agent, quick, level)
    shaking = ca.logic_and(level > 1, swings > SWINGS)
    falling = ca.logic_and(shaking, level > ca.if_else(stopped, FADING, 1) * trend)
    lowest = ca.if_else(stopped, LOWEST_STOPPED, LOWEST)
    lower = ca.fmin(share, ca.fmax(share / (1 + falling * FALL * agent.dt), lowest))
    long = duration(agent, "_long_shake", level > 1) > STOP_TIME
    return shaking * long * (level > FADING * trend), lower


def _swings(agent: Agent, quick: SX, level: SX) -> SX:
    """Of the joint that swings most. A push or a step gives only a few, however large it is."""
    side, count = (agent.memory(name, SX.zeros(quick.shape)) for name in ("_swing_side", "_swings"))
    now = ca.if_else(ca.fabs(quick) > ca.sqrt(ca.fmax(LARGE * level, 2)), ca.sign(quick), side)
    agent.update("_swing_side", now)
    agent.update("_swings", between(count + (now * side < 0) - FORGOTTEN * agent.dt, 0, 1.5 * SWINGS))
    return ca.mmax(count)
