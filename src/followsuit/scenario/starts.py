"""Where the agents start: as `agents.initial` says, or drawn around their places in the formation."""

from collections.abc import Mapping, Sequence

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.plants.places import states_at
from followsuit.plants.plant import Plant
from followsuit.scenario.arrays import agent_rows, positions, with_rates
from followsuit.scenario.tables.agents_table import AgentsTable
from followsuit.simulation.system import Group


def starts(
    table: AgentsTable, groups: Sequence[Group], targets: Array, leader: Mapping[str, float], seed: int
) -> tuple[Array, Array]:
    """The starts (agent, state), where short rows end in zeros, and the half-widths of their box (state,).

    `targets` (agent, shared signal) are the places at time zero. `leader` has the leader's start by name.
    """
    widest = max((group.model for group in groups), key=lambda model: len(model.states))
    initial = np.zeros((len(targets), max(len(group.plant.states) for group in groups)))
    spread = table.spread
    if table.initial is not None:
        rows = agent_rows(table.initial, len(targets), "agents.initial")
        for group in groups:
            initial[group.agents, : len(group.plant.states)] = _given(rows, group, initial.shape[1])
        if spread is None and not widest.output_map:
            spread = (
                float(np.abs(initial[:, : targets.shape[1]] - targets)[:, : positions(widest)].max()) or None
            )
    spread = 1.0 if spread is None else spread
    whole = _box(spread, widest, widest)
    if table.initial is None:
        chance = np.random.default_rng(seed).uniform(-1, 1, (len(targets), len(whole)))
        for group in groups:
            model, box = group.model, _box(spread, group.model, widest)
            drawn = states_at(model, targets[group.agents], leader) + box * chance[group.agents, : len(box)]
            if not isinstance(spread, list) or len(spread) < len(box):
                drawn[:, positions(model) :] = 0  # Arms whose angles alone are drawn start at rest.
            states = group.plant.whole_state(drawn.clip(*model.state_bounds()))
            initial[group.agents, : states.shape[1]] = states
    return initial, whole


def _given(rows: Sequence[Sequence[float]], group: Group, longest: int) -> Array:
    plant, own = group.plant, [rows[agent] for agent in group.agents]
    if len(set(map(len, own))) > 1:
        raise ScenarioError("agents.initial", "Its rows differ in length.", "Give each agent its own states.")
    values = np.array(own, dtype=float)
    if values.shape[1] == longest and not values[:, len(plant.states) :].any():
        return values[:, : len(plant.states)]
    if values.shape[1] == len(plant.states):
        return values
    subject = "Each row" if len(own) == len(rows) else f"The row of agent {group.agents[0] + 1}"
    return plant.whole_state(with_rates(values, plant.measured, positions(plant), "agents.initial", subject))


def _box(spread: float | list[float], model: Plant, widest: Plant) -> Array:
    """A list is for the agents with the most states, and the others take its first entries."""
    if not isinstance(spread, list):
        widths = np.full(positions(model), spread)
    elif len(spread) == len(widest.states) and not model.derivatives_in_state:
        widths = np.array(spread[: len(model.states)])
    elif len(spread) == positions(widest):
        widths = np.array(spread[: positions(model)])
    else:
        widths = np.array(spread)
    return with_rates(widths, model.states, positions(model), "agents.spread")
