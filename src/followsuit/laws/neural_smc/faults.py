"""When an arm must stop. Each function gives pairs of a cause and its condition, the most telling first."""

from typing import TypeAlias

import casadi as ca
from casadi import SX

from followsuit.laws.agent import Agent
from followsuit.laws.neural_smc.signals import duration
from followsuit.laws.relay import Reference
from followsuit.laws.supervision import Status

Faults: TypeAlias = list[tuple[Status, SX]]

GRACE_TIME, STARTING_SLACK = 3.0, 1.0
"""An arm that has not settled in this long (s) may still pass `max_error` by this much (rad)."""
SPEEDING_TIME, RUNAWAY = 0.15, 3.0
"""A joint may pass `max_speed` for this long (s), and never by this factor."""


def first(faults: Faults) -> SX:
    """The first cause whose condition holds, or zero."""
    cause = SX(0)
    for status, condition in reversed(faults):
        cause = ca.if_else(condition, status.value, cause)
    return cause


def of_motion(agent: Agent, error: SX, speed: SX, age: SX, settled: SX) -> Faults:
    p = agent.parameters
    excess, fastest = ca.mmax(ca.fabs(error) - p["max_error"]), ca.mmax(ca.fabs(speed) / p["max_speed"])
    lost = ca.logic_and(age > GRACE_TIME, excess > STARTING_SLACK)
    speeding = duration(agent, "_speeding", fastest > 1) > SPEEDING_TIME
    return [
        (Status.ERROR_TOO_LARGE, ca.if_else(settled, excess > 0, lost)),
        (Status.TOO_FAST, ca.logic_or(speeding, fastest > RUNAWAY)),
    ]


def of_network(agent: Agent, leader: Reference, alarmed: SX | None) -> Faults:
    """`alarmed` is above zero if a neighbour has stopped, and None if the neighbours' faults do not count."""
    timeout, silence = agent.parameters["timeout"], leader.heard * leader.silence
    if alarmed is None:
        return [(Status.LEADER_SILENT, silence > timeout)]
    deserted = agent.silence[1] > timeout
    return [
        # Where the leader is heard only through the silent neighbour, its silence is the one to report.
        (Status.LEADER_SILENT, silence > ca.if_else(deserted, timeout / 2, timeout)),
        (Status.NEIGHBOUR_STOPPED, alarmed > 0),
        (Status.NEIGHBOUR_SILENT, deserted),
    ]


def of_torque(agent: Agent, force: SX, shakes: SX, saturated: SX) -> Faults:
    """`force` is the unexplained force over `max_force`."""
    return [
        (Status.FORCE_TOO_LARGE, force > 1),
        (Status.SHAKING, shakes),
        (Status.SATURATED, duration(agent, "_saturated", saturated) > agent.parameters["max_saturation"]),
    ]
