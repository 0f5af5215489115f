"""What an arm does when another may have died with the object in its grip: it goes where that one lets it."""

import casadi as ca
from casadi import SX

from followsuit.engine.arithmetic import clip
from followsuit.engine.tape import stack
from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import duration, low_pass
from followsuit.laws.neural_smc.supervisor import Supervisor

USUAL_TIME = 0.5
"""The time constant (s) of the usual load and torque."""
LOAD_BAND, TORQUE_BAND = 0.15, 0.1
"""How far the load and the torque may stray before the arm gives way, as shares of `max_squeeze`."""
LEVER, LEAST_LEVER = 0.2, 0.1
"""Metres, which turn the first band into a moment, and the second into a torque near the tool."""
LOAD_RATE, TORQUE_RATE = 5.0, 20.0
"""Times the rate of sharing. No link is in these loops, so they can be quicker."""


def giving_way(agent: Agent, J: SX, load: SX, beyond: SX, wary: SX, supervisor: Supervisor) -> SX:
    """What to add to κ Jᵀ d in `Sharing`. `beyond` is the torque beyond the model's.

    An arm that gave way for long would give way to gravity too. So it does not while it still finds its own
    weight, or once a dead neighbour would have stopped it.
    """
    p, age = agent.parameters, supervisor.age
    needless = duration(agent, "_wary_for", wary) > p["timeout"] + p["notice"]
    wary = wary * (age > USUAL_TIME) * ca.logic_or(supervisor.stopped, 1 - needless)
    forgetting = (1 - wary) / ca.fmin(age / 3 + agent.dt, USUAL_TIME)
    change = p["portion"] * (load - low_pass(agent, "_usual_load", load, forgetting))
    excess = [
        part * ca.fmax(1 - LOAD_BAND * p["max_squeeze"] * lever / (ca.norm_2(part) + 1e-9), 0)
        for part, lever in zip(ca.vertsplit(change, 3), (1, LEVER), strict=True)
    ]
    extra = beyond - low_pass(agent, "_usual_beyond", beyond, forgetting)
    band = TORQUE_BAND * p["max_squeeze"] * ca.sqrt(ca.sum1(J[:3, :] ** 2).T + LEAST_LEVER**2)
    push = LOAD_RATE * (J.T @ stack(*excess)[: J.shape[0]]) + TORQUE_RATE * (extra - clip(extra, band))
    return wary * p["sharing rate"] * push
