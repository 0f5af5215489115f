"""Chooses the equations of the derivative array for a plant and its target."""

from dataclasses import replace

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.laws.feedforward.problem import Problem
from followsuit.laws.feedforward.start import InitialSolution, solve_start
from followsuit.laws.feedforward.targets import annihilator
from followsuit.parameters import Array
from followsuit.phrases import listing

DEEPEST = 7
"""The highest derivative that is taken just to describe the target's motion."""


def _balanced(matrix: Array) -> tuple[Array, Array]:
    """With rows and columns of one size, so that units do not decide the rank, and the columns' factors."""
    largest, factors = np.abs(matrix).max(axis=1, keepdims=True, initial=0), np.ones(matrix.shape[1])
    matrix = np.where(np.abs(matrix) > 1e-14 * largest, matrix, 0)
    for _ in range(3):
        matrix = matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-300)
        sizes = np.where(matrix.any(axis=0), np.linalg.norm(matrix, axis=0), 1)
        matrix, factors = matrix / sizes, factors / sizes
    return matrix, factors


def rank(matrix: Array) -> int:
    return int((np.linalg.svd(_balanced(matrix)[0], compute_uv=False) > 1e-9).sum())


def zero_dynamics(array: Array, rates: Array, free: int) -> tuple[np.ndarray, Array]:
    """The zeros, and the `free` directions (state, direction) in which the state moves with them.

    `array` has the slopes of the derivative array in (x, u, u', ...), and `rates` is [A B].
    """
    balanced, factors = _balanced(array)
    unseen, n = factors[:, None] * np.linalg.svd(balanced)[2][rank(array) :].T, len(rates)
    unseen = unseen @ np.linalg.svd(unseen[:n])[2][:free].T
    motion = np.linalg.lstsq(unseen[:n], rates @ unseen[: rates.shape[1]])[0]
    return np.linalg.eigvals(motion), np.linalg.qr(unseen[:n])[0]


def pivots(rows: Array) -> list[int]:
    """As many rows as there are columns, each the largest in what the earlier ones leave."""
    chosen = []
    for _ in range(rows.shape[1]):
        chosen.append(int(np.linalg.norm(rows, axis=1).argmax()))
        unit = rows[chosen[-1]] / np.linalg.norm(rows[chosen[-1]])
        rows = rows - np.outer(rows @ unit, unit)
    return chosen


def relative_degrees(rates: Array) -> Array:
    """How many integrations lie between an input and each state, from where [A B] is not zero."""
    steps = np.append(np.full(len(rates), np.inf), np.zeros(rates.shape[1] - len(rates)))
    for _ in rates:
        steps[: len(rates)] = 1 + np.where(rates != 0, steps, np.inf).min(axis=1)
    return steps[: len(rates)]


def deepened(problem: Problem) -> Problem:
    """Takes derivatives until one more tells nothing new about the state. That one gives the input."""
    free, problem = problem.n + 1, problem.reshaped(depth=1)
    while (left := _free_states(problem)) < free:
        free, problem = left, problem.reshaped(depth=problem.shape.depth + 1)
    return problem


def completed(problem: Problem, states: Array) -> tuple[Problem, InitialSolution]:
    """With equations for whatever the outputs leave free, and solved on the branch nearest to `states`."""
    start = solve_start(problem, states)
    for add in () if problem.whole else (_for_spare_inputs, _for_zero_dynamics):
        if (more := add(problem, start)) is not problem:
            problem, start = more, solve_start(more, start.point[:, : problem.n])
    return problem, start


def _free_states(problem: Problem) -> int:
    """In how many directions the array leaves the state free."""
    solver, fixed = problem.solver, problem.fixed(problem.everyone[:1])
    known = np.pad(fixed, ((0, 0), (solver.known - fixed.shape[1], 0)))
    slopes = solver.whole_slopes(problem.anywhere(solver.variables), known)[0]
    return len(solver.array.relevant) - rank(slopes) + rank(slopes[:, problem.n :])


def _for_spare_inputs(problem: Problem, start: InitialSolution) -> Problem:
    """Keeps the state where it starts, in the directions in which it could rest elsewhere."""
    n, m, usual = problem.n, problem.m, problem.usual_slopes
    outputs = [n + row for row in problem.shape.held]
    if (spare := rank(usual[:n, n:]) - rank(usual[outputs])) <= 0:
        return problem
    relevant = np.isin(range(n), problem.solver.array.relevant)
    slopes = problem.slopes(start.z[:, : n + m])[:, [*range(n), *outputs]] * start.sizes[: n + m]
    slopes[:, :n][:, ~relevant] = np.eye(n, n + m)[~relevant]
    slopes /= np.maximum(np.linalg.norm(slopes, axis=2, keepdims=True), 1e-300)
    _, sizes, directions = np.linalg.svd(np.linalg.svd(slopes)[2][:, -spare:, :n], full_matrices=False)
    if not (spare := int((sizes.min(axis=0) > 1e-6).sum())):
        return problem
    # A state that the input reaches sooner than the main ones would bring zero dynamics with it.
    degrees, shares = relative_degrees(usual[:n]), (directions[:, :spare] ** 2).sum(axis=(0, 1))
    mask = relevant & (degrees >= degrees[np.argsort(-shares)[:spare]].min())
    directions = directions[:, :spare] * mask
    levels = (directions @ start.point[:, :n, None])[..., 0] * problem.nonlinear
    problem = replace(problem, directions=directions, levels=levels)
    return deepened(problem.reshaped(spare=(tuple(mask.tolist()),) * spare))


def _for_zero_dynamics(problem: Problem, start: InitialSolution) -> Problem:
    """Matrices where those are exact. Otherwise stable zero dynamics are integrated, and others closed."""
    if not (free := _free_states(problem)):
        return problem
    closed = None if problem.nonlinear else _closed(problem)
    if closed and closed.exact and not _free_states(closed):
        return closed
    n, relevant, some = problem.n, problem.solver.array.relevant, problem.everyone[:32]
    others = [*relevant, *range(n, problem.solver.variables)]
    arrays = problem.solver.whole_slopes(start.z[some], problem.known(some))[..., others]
    rates = problem.slopes(start.z[some, : n + problem.m])[:, relevant][
        ..., others[: len(relevant) + problem.m]
    ]
    zeros, directions = zip(*map(zero_dynamics, arrays, rates, [free] * len(some)), strict=True)
    if np.all(np.real(zeros) < 1e-6 - 0.05 * np.abs(np.imag(zeros))):
        # The directions turn with the states that the slopes depend on, so those stay good coordinates.
        preference = np.where(problem.model.array_slopes.varies_with, 10, 1)[relevant]
        return problem.reshaped(
            integrated=tuple(sorted(relevant[k] for k in pivots(directions[0] * preference[:, None])))
        )
    if _free_states(closed := closed or _closed(problem)):
        places = listing(f"{zero:.3g}" for zero in np.round(zeros[0], 9))
        cause = (
            f"No bounded input holds {listing(problem.plant.outputs)} on target: the plant has a zero at a "
            f"frequency of the target. Its zeros are at {places}."
        )
        raise ScenarioError("plant.outputs", cause, "Choose another output, or another motion of the leader.")
    return closed


def _closed(problem: Problem) -> Problem:
    """A nonlinear plant's states have ramps and harmonics that the target lacks, so its array goes deeper."""
    targets, more = problem.targets, int(problem.nonlinear)
    some, least = problem.everyone[:: -(-len(problem.everyone) // 32)], problem.shape.depth + more
    deepest = max(least, DEEPEST - 2 * more)
    for order in range(1, deepest + 1):
        samples = targets.sample(some, order + 1, targets.within)
        closure, fits = annihilator(samples[..., list(problem.shape.held)], order)
        if fits:
            break
    depth, exact = max(least, min(order + more, deepest)), fits and not (more and closure.any())
    problem = replace(problem, closure=np.append(np.zeros(depth - order), closure), exact=exact)
    return problem.reshaped(depth=depth, closed=True)
