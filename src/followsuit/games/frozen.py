"""The law that runs a policy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from casadi import SX

from followsuit.engine.arithmetic import wrap
from followsuit.engine.tape import column, stack
from followsuit.games.critics.feedback import Feedback, learned_input, stacked
from followsuit.games.information import relayed
from followsuit.laws.agent import Agent
from followsuit.laws.feedforward import HELD_STATE, holding, plan
from followsuit.laws.feedforward.planning import NEGLIGIBLE
from followsuit.laws.law import Cost, Design, Law
from followsuit.laws.lqr import Lqr
from followsuit.laws.tracking import ageing, current_error
from followsuit.parameters import Parameters, PerAgent
from followsuit.plants.plant import Plant, Symbols
from followsuit.simulation.system import System

SEEN, HEARD = "_policy state", "_policy heard"
"""The signals that show what the critic is given."""


@dataclass(frozen=True, eq=False)
class Frozen(Law):
    """Runs a feedback for each of the network's agents.

    Those that it serves keep the `model` and the `cost` that they learned with. None takes the scenario's.
    """

    feedbacks: Sequence[Feedback]
    model: Plant | None = None
    cost: Cost | None = None

    def parameters(self, design: Design) -> Parameters:
        own, form = [self.feedbacks[i] for i in design.agents], self.feedbacks[0].form
        found: dict = stacked([feedback.parameters() for feedback in own])
        # No route may be zero, or a message would not be of its round.
        routes = zip(*(feedback.routes for feedback in own), strict=True)
        found |= {f"route {k}": PerAgent(np.array(each) + NEGLIGIBLE) for k, each in enumerate(routes)}
        known = {"plant": self.model or design.plant, "cost": self.cost or design.cost}
        design = replace(design, **known, sample_time=2 * form.lag or None, actuators=None)  # type: ignore[arg-type]
        if self.model:
            found |= _prefixed("model", self.model.parameters)
        if form.regulated:
            found |= _prefixed("lqr", Lqr().parameters(design))
        return found | (_feedforward(design) if form.tracking else {})

    def control(self, agent: Agent) -> SX:
        return self.input(agent, agent.parameters)

    def input(self, agent: Agent, p: Symbols, others: SX | None = None) -> SX:
        """With all its numbers from p. `others` stands in for what is relayed."""
        form, u = self.feedbacks[0].form, SX(0)
        if self.model:
            agent.plant, agent.plant_parameters = self.model, _section("model", p)
        if form.regulated:
            agent.parameters = _section("lqr", p)
            u = Lqr().control(agent)
        angles = [row for row, name in enumerate(agent.plant.states) if name in agent.plant.angles]
        if form.tracking:
            own = agent.degree * wrap(agent.x - _held_state(agent, p), angles)
            heard = stack(own, current_error(agent))
        else:
            own = heard = agent.error
        if routes := [p[f"route {k}"] for k in range(len(self.feedbacks[0].routes))]:
            padded = stack(own, SX.zeros(form.width - own.numel()))
            heard = stack(heard, relayed(agent, padded, routes) if others is None else others)
        agent.parameters, x = p, wrap(agent.x, angles)
        agent.show(SEEN, x)
        agent.show(HEARD, heard)
        return u + learned_input(p, x, heard, agent.affine()[1])


@dataclass(frozen=True, eq=False)
class BesideFeedforward(Law):
    """Any `law`, unchanged, with the feedforward that its input is counted from."""

    law: Law

    def parameters(self, design: Design) -> Parameters:
        return {**self.law.parameters(design), **_feedforward(design)}

    def control(self, agent: Agent) -> SX:
        u = column(self.law.control(agent))
        _held_state(agent, agent.parameters)
        return u


def with_law(system: System, law: Law) -> System:
    return replace(system, groups=tuple(replace(group, law=law) for group in system.groups))


def _feedforward(design: Design) -> dict:
    return _prefixed("feedforward", {**plan(design).parameters, **ageing(design)})


def _held_state(agent: Agent, p: Symbols) -> SX:
    """Solves for the feedforward, unless the agent already has."""
    agent.parameters = _section("feedforward", p)
    return agent.trace.shown[HELD_STATE] if HELD_STATE in agent.trace.shown else holding(agent).state


def _prefixed(owner: str, parameters: Parameters) -> dict:
    return {f"{owner}'s {name}": value for name, value in parameters.items()}


def _section(owner: str, p: Symbols) -> Symbols:
    prefix = f"{owner}'s "
    return {name.removeprefix(prefix): p[name] for name in p if name.startswith(prefix)}
