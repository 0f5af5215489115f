"""A learned policy: one feedback for each agent, with the account of how it was learned."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.engine.batch import Batch
from followsuit.files import write_text
from followsuit.games.critics.critic import Critic
from followsuit.games.critics.feedback import Feedback
from followsuit.games.model import models_of
from followsuit.games.policy_file import Saved
from followsuit.games.purpose import Models
from followsuit.games.rollouts.closed_loop import Control, stacked
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law
from followsuit.parameters import Array, Parameters
from followsuit.phrases import count, name_agents
from followsuit.plants.plant import Plant, Symbols
from followsuit.simulation.system import Group, System

MODEL = "model's "


@dataclass(frozen=True, eq=False)
class Frozen(Law):
    """Runs a feedback for each of the network's agents, with a `model` of its own for those it serves."""

    feedbacks: Sequence[Feedback]
    model: Plant | None
    """None to take the scenario's."""

    def parameters(self, design: Design) -> Parameters:
        own = {MODEL + name: value for name, value in self.model.parameters.items()} if self.model else {}
        return {**stacked([self.feedbacks[i] for i in design.agents]), **own}

    def control(self, agent: Agent) -> SX:
        return self.input(agent, agent.parameters)

    def input(self, agent: Agent, p: Symbols) -> SX:
        shape = next(each for each in self.feedbacks if len(each.scale) == len(agent.plant.inputs))
        heard = agent.error
        if shape.hears_neighbours:
            heard = ca.vertcat(heard, agent.neighbour_sum(heard))
        return shape.control(p, agent.x, heard, self._believing(agent).affine()[1])

    def _believing(self, agent: Agent) -> Agent:
        if self.model is None:
            return agent
        own, p = copy.copy(agent), agent.parameters
        own.plant = self.model
        own.plant_parameters = {name.removeprefix(MODEL): p[name] for name in p if name.startswith(MODEL)}
        return own


def with_law(system: System, law: Law) -> System:
    return replace(system, groups=tuple(replace(group, law=law) for group in system.groups))


def by_model(group: Group, models: Models) -> list[tuple[Group, Plant | None]]:
    """The group, split where its agents have different `models`, each part with its own."""
    shares = [(np.flatnonzero(np.isin(agents, group.agents)), agents, plant) for agents, plant in models]
    found = [(group.select(agents[rows]), plant.select(rows)) for rows, agents, plant in shares if len(rows)]
    return [*found] or [(group, None)]


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Saved):
    """Local feedback for every agent of `system`. Agents count from 1."""

    system: System

    @classmethod
    def of(cls, saved: Saved, system: System, strict: bool) -> Self:
        saved.check(system, strict)
        return cls(saved.feedbacks, saved.training, saved.learned_for, system)

    def control(
        self,
        agent: int,
        x: ArrayLike,
        e: ArrayLike,
        neighbours: Mapping[int, ArrayLike] | ArrayLike | None = None,
        t: ArrayLike = 0.0,
    ) -> Array:
        """The input for states x and local errors e: (state, batch) twice -> (input, batch).

        A policy that uses its neighbours' local errors needs them: by agent number, or stacked as
        (neighbour, state, batch) in ascending order. `t` matters only if g depends on time.
        """
        feedback, heard = self.feedbacks[self._index(agent)], self._columns("e", e)
        if feedback.hears_neighbours:
            heard = np.vstack([heard, self._neighbour_sum(agent, neighbours, heard.shape)])
        evaluate, plant, law = self._formulas[agent - 1]
        (u,) = evaluate(np.ravel(t), self._columns("x", x), heard, plant, law)
        return np.pad(u, ((0, max(len(group.plant.inputs) for group in self.system.groups) - len(u)), (0, 0)))

    def critic(self, agent: int) -> Critic:
        return self.feedbacks[self._index(agent)].critic

    def rules(self, agent: int) -> str:
        """The agent's critic, as IF-THEN rules."""
        return "\n".join(self.critic(agent).describe(self.learned_for.states))

    @property
    def weights(self) -> int:
        """How many numbers its networks hold, over all agents."""
        return sum(len(net.weights) for each in self.feedbacks for net in (each.critic, each.actor) if net)

    def save(self, path: str | PathLike[str]) -> Path:
        return write_text(path, self.text())

    def table(self) -> dict[str, Any]:
        """A `[controller]` table that runs this policy with its own model, on any plant or graph."""
        return {
            "kind": "actor-critic" if self.feedbacks[0].actor else "fadp",
            "saved": self.text(),
            "strict": False,
        }

    def __repr__(self) -> str:
        return f"<Policy for {count(len(self.feedbacks), 'agent')}, by {self.training.method}>"

    @cached_property
    def _formulas(self) -> list[tuple[Batch, Array, Array]]:
        parts = (part for group in self.system.groups for part in by_model(group, self.learned_for.carried))
        groups = tuple(replace(group, model=model or group.model) for group, model in parts)
        models, places = models_of(replace(self.system, groups=groups))
        controls = {model: Control.of(model, self.feedbacks) for model in models}
        formulas = {model: Batch(control.arguments, [control.u]) for model, control in controls.items()}
        return [
            (formulas[model], model.parameters.values[:, [row]], controls[model].parameters.values[:, [row]])
            for model, row in places
        ]

    def _index(self, agent: int) -> int:
        if agent not in range(1, len(self.feedbacks) + 1):
            raise ValueError(f"There is no agent {agent!r}. The agents are 1 to {len(self.feedbacks)}.")
        return agent - 1

    def _columns(self, name: str, values: ArrayLike) -> Array:
        array, n = np.asarray(values, dtype=float), len(self.learned_for.states)
        if array.ndim not in (1, 2) or len(array) != n:
            raise ValueError(
                f"{name} has shape {array.shape}. It must be (state, batch), with {count(n, 'state')}."
            )
        return array.reshape(n, -1)

    def _neighbour_sum(self, agent: int, errors: Any, shape: tuple[int, ...]) -> Array:
        graph = self.system.graph
        edges = np.flatnonzero((graph.receivers == agent) & (graph.senders > 0))
        edges = edges[graph.senders[edges].argsort()]
        senders = graph.senders[edges].tolist()
        if isinstance(errors, Mapping):
            errors = [errors[j] for j in senders if j in errors]
        stack = np.asarray([] if errors is None else errors, dtype=float)
        if senders and stack.size != len(senders) * np.prod(shape):
            raise ValueError(
                f"Agent {agent} also uses the local errors of {name_agents(senders)}. "
                f"Pass neighbours={{{senders[0]}: e{senders[0]}, ...}}, each shaped like e."
            )
        if not senders:
            return np.zeros(shape)
        return np.tensordot(graph.weights[edges], stack.reshape(-1, *shape), 1)
