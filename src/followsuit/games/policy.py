"""A learned policy: one feedback for each agent, with the account of how it was learned."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.engine.batch import Batch
from followsuit.engine.packing import Packed
from followsuit.engine.tape import stack
from followsuit.files import write_text
from followsuit.games.critics.critic import Critic
from followsuit.games.formation import first_places
from followsuit.games.frozen import Frozen
from followsuit.games.policy_file import Saved
from followsuit.laws.agent import Agent
from followsuit.laws.trace import Trace
from followsuit.parameters import Array, PerAgent
from followsuit.phrases import count, name_agents
from followsuit.simulation.system import Group, System


@dataclass(frozen=True, eq=False, repr=False)
class Policy(Saved):
    """Learned local feedback for every agent. Agents count from 1.

    `learn` and `load_policy` return it. To run it, pass it to a scenario as the `controller`.
    """

    system: System

    @classmethod
    def of(cls, saved: Saved, system: System, strict: bool) -> Self:
        saved.check(system, strict)
        return cls(saved.feedbacks, saved.training, saved.learned_for, system)

    def groups(self, group: Group) -> list[Group]:
        """The group under this policy, split where its agents learned with different models or costs."""
        found = []
        for agents, plant, cost in self.learned_for.carried:
            if len(rows := np.flatnonzero(np.isin(agents, group.agents))):
                part, model = group.select(agents[rows]), plant.select(rows)
                # lqr uses more of an arm than its equations, so it gets the scenario's if that is the same.
                same = self.feedbacks[0].form.regulated and self.learned_for.knows(part)
                found.append(replace(part, law=Frozen(self.feedbacks, None if same else model, cost)))
        return found or [replace(group, law=Frozen(self.feedbacks))]

    def control(
        self,
        agent: int,
        x: ArrayLike,
        e: ArrayLike,
        neighbours: Mapping[int, ArrayLike] | ArrayLike | None = None,
        t: ArrayLike = 0.0,
    ) -> Array:
        """The input for states x and local errors e: (state, batch) twice -> (input, batch).

        A policy that uses other agents' local errors needs them: by agent number, or stacked as
        (agent, state, batch) in ascending order. `t` matters only if g depends on time.
        """
        if self.feedbacks[self._index(agent)].form.tracking:
            raise ValueError(
                "This policy has a feedforward, so its input also depends on the leader's motion. "
                "Run it with fs.simulate or fs.node."
            )
        errors, (evaluate, numbers) = self._columns("e", e), self._formulas[agent - 1]
        (u,) = evaluate(
            np.ravel(t), self._columns("x", x), errors, self._others(agent, neighbours, errors), numbers
        )
        return np.pad(u, ((0, max(len(group.plant.inputs) for group in self.system.groups) - len(u)), (0, 0)))

    def place(self, agent: int) -> Array:
        """The state in which the agent is in formation at time zero."""
        return first_places(self.system, self.feedbacks[0].form.tracking)[
            agent - 1, : len(self.critic(agent).P)
        ]

    def critic(self, agent: int) -> Critic:
        """The agent's value function."""
        return self.feedbacks[self._index(agent)].critic

    def rules(self, agent: int) -> str:
        """The agent's critic, as IF-THEN rules."""
        return "\n".join(self.critic(agent).describe(self.system.model_of(agent).states))

    @property
    def weights(self) -> int:
        """How many numbers its networks hold, over all agents."""
        return sum(len(net.weights) for each in self.feedbacks for net in (each.critic, each.actor) if net)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write the JSON file that `load_policy` opens."""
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
    def _formulas(self) -> dict[int, tuple[Batch, Array]]:
        """For each agent: its group's input from (t, x, e, others' errors, numbers), and its numbers."""
        found: dict[int, tuple[Batch, Array]] = {}
        for group in (part for whole in self.system.groups for part in self.groups(whole)):
            design, (n, columns) = self.system.design(group), self.critic(group.agents[0] + 1).P.shape
            degrees = {" degree": PerAgent(self.system.graph.degree[group.agents])}
            law, model = (
                Packed(own, len(group.agents))
                for own in ({**group.law.parameters(design), **degrees}, group.model.parameters)
            )
            t, x, others = SX.sym("t"), SX.sym("x", n), SX.sym("others", columns - n)
            agent = Agent(
                Trace(t, None, x, law.symbols[" degree"]),
                group.model,
                law.symbols,
                model.symbols,
                SX.zeros(n),
            )
            u = agent.limited(cast(Frozen, group.law).input(agent, law.symbols, others))
            evaluate = Batch([t, x, agent.error, others, stack(law.vector, model.vector)], [u])
            numbers = np.vstack([law.values, model.values])
            found |= {int(i): (evaluate, numbers[:, [row]]) for row, i in enumerate(group.agents)}
        return found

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

    def _others(self, agent: int, errors: Any, own: Array) -> Array:
        """What the relay would bring."""
        feedback, graph = self.feedbacks[agent - 1], self.system.graph
        if not feedback.routes:
            return own[:0]
        edges = (graph.receivers == agent) & (graph.senders > 0)
        summed = dict(zip(graph.senders[edges].tolist(), graph.weights[edges], strict=True))
        rows = [{j: 1.0} if j else {} for j in feedback.sources] or [summed]
        senders = sorted({j for row in rows for j in row})
        if isinstance(errors, Mapping):
            errors = [errors[j] for j in senders if j in errors]
        given = np.asarray([] if errors is None or not senders else errors, dtype=float)
        if given.size != len(senders) * own.size:
            raise ValueError(
                f"Agent {agent} also uses the local errors of {name_agents(senders)}. "
                f"Pass neighbours={{{senders[0]}: e{senders[0]}, ...}}, each shaped like e."
            )
        weights = np.array([[row.get(j, 0.0) for j in senders] for row in rows])
        return (weights @ given.reshape(len(senders), own.size)).reshape(-1, own.shape[1])
