"""Refuses logs that cannot show how the plant responds."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from followsuit.identification.fuzzy.equations import LogEquations
from followsuit.identification.fuzzy.rates import Rate
from followsuit.identification.fuzzy.selection import Regressors, select
from followsuit.parameters import Array
from followsuit.phrases import listing

ABOVE_NOISE = 3.0
"""A state must vary by this many times its noise."""
INDEPENDENT = 0.05
"""The least share of an input that the states and the other inputs do not determine."""
CLEAR = 20.0
"""An input's effect must be this many times its standard error from noise."""
_PROBE = "Add a few sines of different frequencies to each input, and record again."
_LITTLE = "there is too little excitation"


def check_motion(equations: LogEquations) -> None:
    """Every input must vary in every log, and over all logs every state, in a way of its own."""
    plant, first = equations.plant, equations.logs[0]
    for each in equations.logs:
        if len(still := np.array(plant.inputs)[np.ptp(each.inputs, axis=1) == 0]):
            each.refuse(f"{_LITTLE}: the input {still[0]} never changes", _PROBE)
    gaps = equations.states - equations.states.mean(axis=1, keepdims=True)
    spread, noise = gaps.std(axis=1), np.median(equations.scatter, axis=1)
    together = first if len(equations.logs) == 1 else replace(first, name="the logs")
    for name, size, least, far in zip(plant.states, spread, noise, abs(equations.region).max(0), strict=True):
        if size <= ABOVE_NOISE * least + 1e-9 * far:
            cause = f"{_LITTLE}: the state {name} varies by {size:.2g}, and its noise is {least:.2g}"
            together.refuse(cause, "Make the inputs larger, and record again.")
    sizes, axes = np.linalg.eigh(np.atleast_2d(np.corrcoef(gaps)))
    if sizes[0] < max(1e-6, np.sum((axes[:, 0] * noise / spread) ** 2)):
        names = listing(np.array(plant.states)[np.abs(axes[:, 0]) > 0.1])
        together.refuse(f"{_LITTLE}: the states {names} only move together", _PROBE)


def free_inputs(equations: LogEquations) -> Array:
    """(log, input): the norm of what the states and the other inputs leave undetermined of each input.

    Under pure feedback nothing is left, and then no fit can tell the input's effect from the drift.
    """
    free = np.zeros((len(equations.logs), len(equations.inputs)))
    for k, log in enumerate(equations.logs):
        own = equations.log == k
        design = Regressors(equations.table[:, own], np.zeros(own.sum(), int), np.ones(own.sum(), bool))
        for j, (name, u) in enumerate(zip(equations.plant.inputs, equations.inputs[:, own], strict=True)):
            candidates = [
                each
                for each in equations.families
                if (each.factor == 0 and len(each.reads) < 3)
                or (each.factor not in (0, j + 1) and each.first == equations.constant)
            ]
            # A floor this high ends the search as soon as the answer is known.
            misses = select(design, u - u.mean(), 10 * u.std(), candidates, {}).misses
            free[k, j] = np.linalg.norm(misses)
            if (
                share := free[k, j] / max(np.linalg.norm(design.whitened(u - u.mean())), 1e-300)
            ) < INDEPENDENT:
                others = " and the other inputs" * (len(equations.inputs) > 1)
                log.refuse(
                    f"{_LITTLE}: the states{others} determine all but {share:.1%} of the input {name}, as "
                    "under pure feedback, a single sine or too short a log. Its effect cannot be told "
                    "from theirs",
                    _PROBE,
                )
    return free


def check_effects(equations: LogEquations, rates: Sequence[Rate], free: Array) -> None:
    """Each input must show clearly in the rate of some state."""
    effects, where = [], [equations.log == k for k in range(len(free))]
    for gains in (rate.gains(equations) for rate in rates):
        effects.append(free * [np.sqrt(np.mean(gains[:, own] ** 2, axis=1)) for own in where])
    noise = np.mean(equations.doubt**2, axis=1) + [rate.fit.floor for rate in rates]
    errors = np.array([rate.fit.variance * rate.fit.inflation for rate in rates])
    for variances, least, source in ((noise, CLEAR, "noise"), (errors, CLEAR / 10, "the fit's error")):
        clearness = (effects / np.sqrt(variances)[:, None, None]).max(axis=0)
        k, j = np.unravel_index(clearness.argmin(), free.shape)
        if clearness[k, j] < least:
            equations.logs[k].refuse(
                f"{_LITTLE}: the effect of the input {equations.plant.inputs[j]} is {clearness[k, j]:.3g} "
                f"times its uncertainty from {source}, and a fit needs {least:g}",
                "Make that input larger or the log longer. Check that the log holds every state, and that "
                "nothing else acts on the plant.",
            )
