"""The linearised loop as state-space matrices, with a label for every row."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.simulation.symbolic_loop import Role
from followsuit.stability.linear_loop import eliminated
from followsuit.stability.linearisation import Linearisation


@dataclass(frozen=True, eq=False)
class StateSpace:
    """Its inputs add to the agents' commands. Its outputs are the agents' outputs, then the commands."""

    A: Array
    B: Array
    C: Array
    D: Array
    states: list[str]
    inputs: list[str]
    outputs: list[str]
    tick: float | None


def _labels(linear: Linearisation) -> dict[int, str]:
    """Of the states, the outputs, and the variables that pass a delay."""
    network, system, labels = linear.network, linear.setup.system, dict[int, str]()
    for own in network.groups:
        for row, agent in enumerate(own.agents + 1):
            plant = system.group_of(agent).plant
            lagged = [f"{name}_acting" for name in plant.inputs]
            for variables, names in (
                (own.x, plant.states),
                (own.outputs, plant.shared),
                (own.applied, plant.inputs),
                (own.lagged, lagged),
            ):
                labels |= {k: f"{name}_{agent}" for k, name in zip(variables[row], names, strict=False)}
    for memory in network.memories:
        for place, variables in enumerate(memory.start.targets):
            sender = "" if memory.edges is None else f"_from_{network.graph.senders[memory.edges[place]]}"
            for row, k in enumerate(variables):
                name = memory.name + (f"_{row + 1}" if len(variables) > 1 else "")
                labels[k] = f"law_{name}_{memory.agents[place] + 1}{sender}"
    for name, heard in network.heard.items():
        for edge, row in np.argwhere((heard >= 0) & (network.loop.roles[heard] == Role.HEARD)):
            sender, receiver = network.graph.senders[edge], network.graph.receivers[edge]
            labels.setdefault(heard[edge, row], f"{name}_{row + 1}_from_{sender}_to_{receiver}")
    return {k: label.replace(" ", "_").replace(".", "_") for k, label in labels.items()}


def state_space(linear: Linearisation) -> StateSpace:
    """Under sampling, each tick of a delay is a state."""
    loop, kept, tick, labels = linear.loop, linear.kept, linear.loop.tick, _labels(linear)
    ticks = np.round(loop.seconds / (tick or 1)).astype(int)
    lengths = ticks + (loop.carried & (ticks > 0))
    if (total := loop.states.sum() + lengths.sum()) > limits.LINEARISED_STATES:
        cause = f"The linearised loop has {total:,} states, and the limit is {limits.LINEARISED_STATES:,}."
        raise ScenarioError(
            "", cause, "Use fewer agents, or a longer sample time: a delay has a state a tick."
        )

    # The variables: the loop's, then its delays' past values, newest first, then the added inputs.
    agent_of = np.zeros(linear.network.loop.size, int)
    for own in linear.network.groups:
        for variables in (own.x, own.lagged, own.applied):
            agent_of[variables] = own.agents[:, None]
    for memory in linear.network.memories:
        agent_of[memory.start.targets] = memory.agents[:, None]
    by_agent = np.argsort(agent_of[kept], kind="stable")
    states, commands = by_agent[loop.states[by_agent]], by_agent[loop.roles[by_agent] == Role.INPUT]
    past, firsts = loop.size + np.arange(lengths.sum()), loop.size + np.cumsum(lengths) - lengths
    added = loop.size + len(past) + np.arange(len(commands))
    size = loop.size + len(past) + len(added)

    def ones(rows: np.ndarray, columns: np.ndarray, values: Array | float = 1.0) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(rows)) * values, (rows, columns)), shape=(size, size))

    every, ahead = np.arange(loop.size), ticks * loop.carried
    late, carried = np.where(ticks > 0, firsts + ticks - 1, every), np.flatnonzero(ahead)
    delayed = ones(every, late, 1.0 + ahead) - ones(carried, late[carried] + 1, ahead[carried])
    P = sparse.block_diag([loop.P, sparse.csr_array((size - loop.size,) * 2)], format="csr") @ delayed
    signals = np.append(~loop.states, np.zeros(size - loop.size, bool))
    solved = eliminated(P + ones(commands, added), signals)
    before = past - 1
    before[firsts[lengths > 0] - loop.size] = every[lengths > 0]
    rates = P[states] @ solved
    rows = sparse.vstack([solved[states] + tick * rates if tick else rates, solved[before]]).tocsr()
    outputs = linear.outputs().ravel()
    C = sparse.vstack([linear.signals[outputs][:, kept] @ solved[: loop.size], solved[commands]]).tocsr()

    columns, names = np.append(states, past), [labels[k] for k in kept[commands]]
    lines = [f"{labels[kept[k]]}_ago_{age + 1}" for k in every for age in range(lengths[k])]
    return StateSpace(
        rows[:, columns].toarray(),
        rows[:, added].toarray(),
        C[:, columns].toarray(),
        C[:, added].toarray(),
        [labels[k] for k in kept[states]] + lines,
        [f"added_{name}" for name in names],
        [labels[k] for k in outputs.tolist()] + names,
        tick,
    )
