"""Works out, before the run, which equations hold an agent on its target and where they start."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from followsuit.caching import remember
from followsuit.laws.feedforward.choice import completed, deepened
from followsuit.laws.feedforward.nominal import NominalMotion
from followsuit.laws.feedforward.problem import Problem
from followsuit.laws.law import Design
from followsuit.parameters import Array, Parameters, PerAgent
from followsuit.phrases import listing
from followsuit.plants.keys import structure

NEGLIGIBLE = 1e-30
"""Added to numbers that are zero only by chance, so that the equations do not change from run to run."""


class FeedforwardPlan:
    """Refuses declared outputs that cannot be held. Callers must not change it."""

    def __init__(self, problem: Problem, states: Array, nominals: dict[Hashable, NominalMotion]) -> None:
        self.problem, self._start = completed(problem, states)
        self.start = self._start.point
        """(agent, state and input), at time zero."""
        key = np.round(np.hstack([self.start, self.problem.directions.reshape(len(states), -1)]), 6) + 0.0
        self.nominal = remember(nominals, key.tobytes(), lambda: NominalMotion(self.problem, self._start))

    @cached_property
    def needed(self) -> bool:
        """False if the local errors are all that it takes: zero input holds the whole state on target."""
        inputs = np.abs(self.start[:, self.problem.n :]) > self.nominal.negligible_input
        return bool(not self.problem.whole or self.nominal.takes_input or inputs.any())

    @cached_property
    def parameters(self) -> Parameters:
        """For `holding`."""
        problem, shape, solver = self.problem, self.problem.shape, self.problem.solver
        z, _, weights, sizes = self._start
        found: dict[str, Array | PerAgent] = {
            "planned target": _dense(problem.targets.sample(problem.everyone, shape.depth, 1)[0]),
            "held": np.isin(range(len(problem.plant.outputs)), shape.held).astype(np.float64),
            "integrated": np.isin(range(problem.n), shape.integrated).astype(np.float64),
        }
        if shape.spare:
            directions = problem.directions + NEGLIGIBLE * np.array(shape.spare)
            found |= {"spare directions": PerAgent(directions), "spare levels": _dense(problem.levels)}
        if shape.closed:
            found["closure"] = problem.closure
        if solver.array.constant and solver.array.columns:
            slopes = solver.residual(z, problem.known(problem.everyone))[1]
            return found | {"holding inverse": PerAgent(solver.inverse(slopes, weights, sizes))}
        found |= {"holding weights": weights, "holding sizes": sizes}
        return found if solver.array.linear else found | {"holding start": _dense(z)}


def _dense(values: Array) -> PerAgent:
    return PerAgent(values + NEGLIGIBLE)


def _holding_positions(whole: FeedforwardPlan) -> FeedforwardPlan:
    """For a vehicle whose whole state cannot be held: the plan for its positions.

    Those would drift away otherwise, and the heading or the tilt must give way to keep them.
    """
    problem, missed = whole.problem, whole.nominal.missed
    held = problem.positions.tolist()
    if not (missed and problem.nonlinear and len(held) == problem.m < problem.n):
        return whole
    partial = FeedforwardPlan(deepened(problem.reshaped(held=tuple(held))), whole.start[:, : problem.n], {})
    if partial.nominal.missed:
        return whole
    names, partial.nominal.missed = listing(problem.plant.states[k] for k in held), missed
    note = f"The agents cannot keep their whole state on target, so they hold {names} and the rest gives way."
    partial.nominal.notes.insert(0, f"{note} To score only those, name them in plant.outputs.")
    return partial


_problems: dict[Hashable, tuple[Problem, dict, dict]] = {}


def plan(design: Design) -> FeedforwardPlan:
    return design.once(_plan)


def _plan(design: Design) -> FeedforwardPlan:
    """The runs of a study share the work, as far as their models, leaders and starts are the same."""
    described = [structure(each) for each in (design.plant, design.leader, design.paths)]
    numbers = design.agents, design.offsets, design.graph.degree[design.agents]
    key = *described, design.duration, *(each.tobytes() for each in numbers)

    def pose() -> tuple[Problem, dict, dict]:
        problem = Problem.of(design)
        return problem if problem.whole else deepened(problem), {}, {}

    def make() -> FeedforwardPlan:
        found = FeedforwardPlan(problem, states, nominals)
        return _holding_positions(found) if problem.whole else found

    with np.errstate(all="ignore"):
        problem, plans, nominals = remember(_problems if all(d.ours for d in described) else {}, key, pose)
        states = design.initial if problem.nonlinear and not problem.whole else np.zeros(design.initial.shape)
        return remember(plans, states.tobytes(), make)
