"""Works out, before the run, which equations hold an agent on its target and where they start."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np

from followsuit.caching import remember
from followsuit.engine.packing import Packed
from followsuit.laws.feedforward.course import Course
from followsuit.laws.feedforward.model import Model
from followsuit.laws.feedforward.problem import Problem
from followsuit.laws.feedforward.targets import Targets
from followsuit.laws.law import Design
from followsuit.parameters import Array, Parameters, PerAgent
from followsuit.plants.structure import structure

NEGLIGIBLE = 1e-30
"""Added to numbers that are zero only by chance, so that the equations do not change from run to run."""


class Plan:
    """Refuses declared outputs that cannot be held. Callers must not change it."""

    def __init__(self, problem: Problem, initial: Array, courses: dict[Hashable, Course]) -> None:
        self.problem = problem = problem.starting_at(initial)
        self.start = problem.start
        """(agent, state and input), at time zero."""
        key = np.round(np.hstack([self.start, problem.directions.reshape(len(initial), -1)]), 6) + 0.0
        self.course = remember(courses, key.tobytes(), lambda: Course(problem))

    @cached_property
    def needed(self) -> bool:
        """False if zero input holds the formation along the motion that the controller expects."""
        inputs = self.start[:, self.problem.n :]
        return bool(self.course.takes_input or (np.abs(inputs) > self.course.negligible_input).any())

    @cached_property
    def parameters(self) -> Parameters:
        """For `holding`."""
        problem, array = self.problem, self.problem.solver.array
        found = {"planned target": _dense(problem.targets_at_start)}
        if problem.shape.spare:
            directions = problem.directions + NEGLIGIBLE * np.array(problem.shape.spare)
            found |= {"spare directions": PerAgent(directions), "spare levels": _dense(problem.levels)}
        if problem.shape.closed:
            found["closure"] = problem.closure
        if array.constant:
            inverse = np.zeros((len(self.start), problem.solver.variables, problem.solver.equations))
            slopes = problem.solver.residual(problem.z, problem.known())[1]
            block = np.ix_(range(len(inverse)), array.columns, array.rows)
            inverse[block] = problem.solver.inverse(slopes, problem.weights, problem.sizes)
            return found | {"holding inverse": PerAgent(inverse)}
        found |= {"holding weights": problem.weights, "holding sizes": problem.sizes}
        return found if array.linear else found | {"holding start": _dense(problem.z)}


def _dense(values: Array) -> PerAgent:
    return PerAgent(values + NEGLIGIBLE)


_problems: dict[Hashable, tuple[Problem, dict, dict]] = {}


def plan(design: Design) -> Plan:
    """The runs of a study share the work, as far as their models, leaders and starts are the same."""
    described = [structure(each) for each in (design.plant, design.leader, design.paths)]
    numbers = design.agents, design.offsets, design.graph.degree[design.agents]
    key = *described, design.duration, *(each.tobytes() for each in numbers)

    def make() -> tuple[Problem, dict, dict]:
        values = Packed(design.plant.parameters, len(design.agents)).values.T
        return Problem(Model.of(design.plant), values, Targets(design)), {}, {}

    with np.errstate(all="ignore"):
        problem, plans, courses = remember(_problems if all(d.ours for d in described) else {}, key, make)
        initial = design.initial.tobytes() if problem.depends_on_start else b""
        return remember(plans, initial, lambda: Plan(problem, design.initial, courses))
