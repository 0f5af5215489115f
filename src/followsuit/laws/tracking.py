"""What an agent that follows a moving target takes from the relayed leader."""

import casadi as ca
from casadi import SX

from followsuit.engine.tape import stack
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design
from followsuit.laws.leader_samples import HORIZON
from followsuit.parameters import Parameters


def relayed_target(agent: Agent, depth: int) -> SX:
    """Where the outputs should be, and the derivatives of that: (order, output). See `samples.heard`."""
    samples = agent.samples
    time = agent.t if agent.dt is None else samples.stamp + samples.ahead(agent.t, HORIZON)
    return (ca.horzcat(*_leader(agent, depth)) + ca.horzcat(*agent.offsets(time, depth - 1))).T


def _leader(agent: Agent, depth: int) -> list[SX]:
    carried = agent.samples.carried(agent.samples.ahead(agent.t, HORIZON), depth - 1)
    return [each[: len(agent.plant.outputs)] for each in carried]


def ageing(design: Design) -> Parameters:
    """For `current_error`."""
    return {"states age": 1.0} if design.links and not design.links.extrapolate else {}


def current_error(agent: Agent) -> SX:
    """The local error, with each state that was heard moved on as far as the leader has moved since.

    Otherwise an agent would trail its neighbour by their speed times the age of the message.
    """
    if "states age" not in agent.parameters:
        return agent.error
    edge, orders = agent.state_edge, 1 + agent.plant.shared_rates
    ages, motion = edge.weighted_sum(stack(edge.age, edge.age**2 / 2)), _leader(agent, orders + 2)
    moved = ages[0] * stack(*motion[1 : 1 + orders]) - ages[1] * stack(*motion[2:])
    return agent.error - ca.if_else(agent.samples.heard, moved, 0)
