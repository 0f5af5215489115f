"""The holding state and input along the motion that the controller expects, and whether they do hold."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.laws.feedforward.problem import Problem
from followsuit.laws.feedforward.start import InitialSolution
from followsuit.parameters import Array, Indices
from followsuit.phrases import count, listing
from followsuit.plants.plant import LIMITS

CHOSEN = 16
"""At most so many agents are followed along the motion. Each of the others is like one of them."""
MISS = 0.01
"""The share of a target's motion that may be missed."""
_APPROXIMATE = (
    "The outputs leave a part of the state that does not settle by itself, and the input that holds them is "
    "approximate on this motion. A small error may stay."
)


class NominalMotion:
    """`points` (time, chosen agent, state and input) go with `times`, of which `within` fall in the run."""

    def __init__(self, problem: Problem, start: InitialSolution) -> None:
        self.problem, targets, n = problem, problem.targets, problem.n
        self.times, self.within, design = targets.times, targets.within, targets.design
        degrees = design.graph.degree[design.agents, None]
        paths = np.broadcast_to(targets.path.values.T, (len(degrees), len(targets.path.values)))
        self.chosen, self.nearest = representatives(
            [problem.values, degrees, start.point[:, n:], problem.directions.reshape(len(degrees), -1)],
            [start.point[:, :n], paths],
        )
        """The agents that are followed, counted within the design's, and for each agent the one like it."""
        self.derived: dict[Hashable, Any] = {}
        """What laws have worked out from this motion."""
        self.missed = ""
        """Why some error stays whatever the input, and the fix, if it does."""
        self.beyond_limits = 0.0, ""
        """The share of the time for which the holding input is outside the limits, and where it is."""
        self.notes = [] if problem.exact else [_APPROXIMATE]

        (z, known), shape = self._follow(start), (len(self.times), len(self.chosen), -1)
        self.points = _held_where_missing(problem.solver.values(z, known)[1].reshape(shape))
        goals = targets.sample(self.chosen, problem.shape.depth, self.within)[..., list(problem.shape.held)]
        self._check_targets(problem.solver.residual(z, known)[0].reshape(shape)[: self.within], goals)
        self._check_limits()
        rates = np.nan_to_num(np.abs(goals[:, :, -1]), posinf=0).max()
        self.negligible_input = 1e-9 * max(rates, 1e-3) * start.sizes[n : n + problem.m]
        self.takes_input = (np.abs(self.points[: self.within, :, n:]) > self.negligible_input).any()

    def _follow(self, start: InitialSolution) -> tuple[Array, Array]:
        """The solver's z and `known`. Each sample starts from the one before, and so stays on its branch."""
        problem, solver, z = self.problem, self.problem.solver, start.z[self.chosen]
        known, scales = problem.known(self.chosen, None), (start.weights, start.sizes)
        if solver.array.linear and not problem.shape.integrated:
            return solver.solve(np.tile(z, (len(self.times), 1)), known, *scales, 1), known
        found = []
        for k, now in enumerate(np.split(known, len(self.times))):
            now[:] = problem.stepped(now, z, self.times[min(k, 1)])
            found.append(z := solver.solve(z, now, *scales, 30))
        return np.vstack(found), known

    def _number(self, chosen: int) -> int:
        return int(self.problem.targets.design.agents[self.chosen[chosen]]) + 1

    def _check_targets(self, residual: Array, goals: Array) -> None:
        plant, (depth, outputs) = self.problem.plant, goals.shape[2:]
        rows = outputs + len(self.problem.shape.spare)
        missed = np.abs(residual[..., : depth * rows]).reshape(*goals.shape[:3], rows)[..., :outputs]
        goals = np.nan_to_num(goals, posinf=0, neginf=0)
        sizes = np.append(np.ptp(goals[:, :, 0], axis=0).max(), np.abs(goals[:, :, 1:]).max(axis=(0, 1, 3)))
        missed = np.nan_to_num(missed, nan=np.inf) / (MISS * sizes + 1e-3 * sizes.max() + 1e-6)[:, None]
        # A single sample may fall where the equations are singular, as they are for a unicycle at rest.
        often = (missed > 1).any(axis=2).mean(axis=0) > 0.03
        if not often.any():
            return
        chosen = int(often.any(axis=1).argmax())
        names = listing(plant.outputs[self.problem.shape.held[k]] for k in np.flatnonzero(often[chosen]))
        when = self.times[(missed[:, chosen] > 1).any(axis=(1, 2)).argmax()]
        cause = f"No input keeps {names} of agent {self._number(chosen)} on target, from t = {when:.3g} s."
        if not plant.output_map:
            fix = "Name in plant.outputs only what must follow, or correct the leader and the offsets."
            self.missed = f"{cause} {fix}"
            self.notes.append(f"{cause} The nearest input is used, and some error stays. {fix}")
            return
        if outputs > self.problem.m:
            cause += f" It has {count(self.problem.m, 'input')} for {count(outputs, 'output')}."
            fix = "Remove an output, or give the outputs targets that agree with each other."
        else:
            fix = "Keep the targets within the plant's reach, or choose outputs that its inputs can move."
        raise ScenarioError("plant.outputs", cause, fix)

    def _check_limits(self) -> None:
        plant, inputs = self.problem.plant, self.points[: self.within, :, self.problem.n :]
        if LIMITS not in plant.parameters:
            return
        low, high = plant.value(LIMITS).T
        beyond = np.maximum(low - inputs, inputs - high)
        if not (shares := (beyond > 1e-6 * np.abs(inputs)).mean(axis=0)).any():
            return
        chosen, k = np.unravel_index(shares.argmax(), shares.shape)
        worst = beyond[:, chosen, k].argmax()
        cause = (
            f"To stay on target at t = {self.times[worst]:.3g} s, agent {self._number(int(chosen))} needs "
            f"{plant.inputs[k]} = {inputs[worst, chosen, k]:.4g}, "
            f"outside the limits {low[k]:g} to {high[k]:g}."
        )
        fix, self.beyond_limits = "Raise the limit, or ask for a gentler motion.", (shares.max(), cause)
        if plant.output_map and shares.max() == 1:
            raise ScenarioError("plant.input_limit", cause, fix)
        self.notes.append(f"{cause} {fix}")


def representatives(major: list[Array], minor: list[Array]) -> tuple[Indices, Indices]:
    """Agents that lie far apart in these (agent, number), and for each agent the nearest of them."""
    parts = []
    for weight, values in ((1.0, np.hstack(major)), (0.01, np.hstack(minor))):
        values = np.nan_to_num(values, posinf=0, neginf=0)
        values = values[:, np.ptp(values, axis=0) > 1e-9]
        parts.append(weight * values / np.abs(values).max(axis=0))
    points = np.hstack(parts)
    chosen: list[np.intp] = []
    nearest, distance = np.zeros(len(points), dtype=np.intp), np.full(len(points), np.inf)
    while len(chosen) < CHOSEN and distance.max() > 0:
        chosen.append(distance.argmax())
        own = ((points - points[chosen[-1]]) ** 2).sum(axis=1)
        nearest[own < distance], distance = len(chosen) - 1, np.minimum(own, distance)
    return np.array(chosen), nearest


def _held_where_missing(points: Array) -> Array:
    """A sample that is not finite takes the values of the one before."""
    for k in np.flatnonzero(~np.isfinite(points).all(axis=(1, 2))):
        points[k] = points[k - 1] if k else np.nan_to_num(points[k], posinf=0, neginf=0)
    return points
