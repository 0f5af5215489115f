"""A law that runs one of several, as a memory says, and keeps what a log of the run needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NoReturn

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.engine.tape import column
from followsuit.games.methods.run_log import IMPULSE
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design, Law
from followsuit.laws.probing import Probing
from followsuit.parameters import Array, Parameters, Progress
from followsuit.plants.leader import Leader
from followsuit.plants.plant import LIMITS
from followsuit.simulation.learner import MEASURED, Learner, Observed

CHOSEN, PROBING = "refits", "_probing"
"""Its memories: which law runs, and whether probing is added."""


@dataclass(frozen=True, eq=False)
class Switching(Learner):
    """`laws` come with the leader that each expects. The probing needs no model to size it."""

    laws: Sequence[tuple[Law, Leader]]
    probing: Probing | None
    errors: Array
    """The half-widths of the box in the signals that the agents share."""
    until: float
    driver: Callable[[Observed, Progress | None], Sequence[str]]

    def __reduce__(self) -> NoReturn:
        raise TypeError("An online law serves one run.")

    def parameters(self, design: Design) -> Parameters:
        pace = max(30 / design.duration, min(1, 200 / design.duration))
        found = dict((self.probing or Probing(amplitude=1, until=self.until)).parameters(design, pace))
        if not self.probing:
            # The input that costs as much as an error at the edge of the box. Six sines average far less.
            size = 2 * np.sqrt(self.errors**2 @ design.cost.Q.diagonal() / design.cost.R.diagonal())
            room = (
                np.ptp(design.plant.value(LIMITS), axis=1) / 2 if LIMITS in design.plant.parameters else size
            )
            found["probing_amplitude"] = np.minimum(size, room)
        for k, (law, leader) in enumerate(self.laws):
            own = law.parameters(replace(design, leader=leader))
            found |= {f"{k}: {name}": value for name, value in own.items()}
        return found

    def control(self, agent: Agent) -> SX:
        p, model, trace = agent.parameters, (agent.plant, agent.plant_parameters), agent.trace
        chosen, probing, u = agent.memory(CHOSEN), agent.memory(PROBING), SX.zeros(len(agent.plant.inputs))
        agent.memory(IMPULSE, u)
        for k, (law, _) in enumerate(self.laws):
            before, prefix = set(trace.memory), f"{k}: "
            agent.parameters = {name.removeprefix(prefix): p[name] for name in p if name.startswith(prefix)}
            u = ca.if_else(chosen == k, column(law.control(agent)), u)
            agent.plant, agent.plant_parameters = model
            if k + 1 < len(self.laws):
                _retire(agent, trace.memory.keys() - before - {MEASURED}, k, chosen > k)
        agent.parameters = p
        u = agent.limited(u + probing * Probing.signal(agent))
        agent.rate(IMPULSE, u)
        if agent.dt is not None and MEASURED not in trace.memory:
            agent.memory(MEASURED, agent.x)
            agent.update(MEASURED, agent.x)
        return u

    def drive(self, run: Observed, progress: Progress | None) -> Sequence[str]:
        return self.driver(run, progress)


def _retire(agent: Agent, memories: set[str], k: int, over: SX) -> None:
    """Frees the names of law k's own signals for the next law, and stops its memories once it is `over`."""
    agent.trace.shown.clear()
    for name in sorted(memories):
        memory = agent.trace.memory[name]
        if memory.rate is not None or memory.update is not None:
            agent.trace.memory[f"_law {k} {name}"] = agent.trace.memory.pop(name)
            memory.rate = None if memory.rate is None else ca.if_else(over, 0, memory.rate)
