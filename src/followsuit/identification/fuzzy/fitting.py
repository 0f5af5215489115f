"""Fits the agents that have the same states and inputs, and tries the fit on data that it never saw."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from followsuit.identification.fuzzy.equations import LogEquations
from followsuit.identification.fuzzy.excitation import check_effects, check_motion, free_inputs
from followsuit.identification.fuzzy.rates import Rate, fit_rate
from followsuit.identification.fuzzy.selection import Regressors
from followsuit.parameters import Array

DRAWS = 8


@dataclass(frozen=True, eq=False)
class GroupFit:
    """The fit for one kind of agent."""

    equations: LogEquations
    rates: Sequence[Rate]
    """From all windows."""
    predicted: Array
    """(state, window): the rates by a fit that did not see the held-out windows."""
    data: dict[str, Any]
    """What makes a `FittedPlant`."""


def fit_part(equations: LogEquations, rules: bool, tell: Callable[[str, float], None]) -> GroupFit:
    check_motion(equations)
    free, states = free_inputs(equations), equations.plant.states
    tested, rates = list[Rate](), list[Rate]()
    for found, chosen in ((tested, equations.fitted), (rates, np.ones_like(equations.fitted))):
        design = Regressors(equations.table, equations.log, chosen)
        for k, name in enumerate(states):
            tell(f"Fitting the rate of {name}", (len(tested) + len(rates)) / (2 * len(states)))
            found.append(fit_rate(equations, design, k, rules, tested[k] if found is rates else None))
    check_effects(equations, rates, free)
    predicted = np.array([rate.predicted(equations) for rate in tested])
    return GroupFit(equations, rates, predicted, _data(equations, rates))


def _data(equations: LogEquations, rates: Sequence[Rate]) -> dict[str, Any]:
    rng, plant, prior = np.random.default_rng(0), equations.plant, equations.prior
    found: dict[tuple[int, int, int], Array] = defaultdict(lambda: np.zeros((1 + DRAWS, len(equations.logs))))
    for state, rate in enumerate(rates):
        for draw, fitted in enumerate([rate.fit.weights, *rate.drawn(rng, DRAWS)]):
            for factor, regressor, weights in rate.weights(fitted):
                if regressor < equations.first_delay:
                    found[state, factor, regressor][draw] += weights
    entries = np.array([key for key in sorted(found) if found[key].any()], dtype=int).reshape(-1, 3)
    logged = np.array([found[*key] for key in entries.tolist()]).reshape(-1, 1 + DRAWS, len(equations.logs))
    # An agent without a log gets the mean of those that have one.
    alike = (logged == logged[..., :1]).all(axis=2, keepdims=True)
    weights = np.where(alike, logged[..., :1], logged.mean(axis=2, keepdims=True))
    if not alike.all():
        weights = weights.repeat(len(prior.numbers), axis=2)
        weights[..., equations.agents] = logged

    # Only the terms and the rules that are used are kept.
    kept = np.union1d(entries[:, 2], range(equations.constant, equations.first_rule))
    entries[:, 2] = np.searchsorted(kept, entries[:, 2])
    terms, rules = kept[kept < equations.constant], kept[kept >= equations.first_rule] - equations.first_rule
    numbers = prior.numbers[:, : None if len(terms) else 0]
    return {
        "states": list(plant.states),
        "inputs": list(plant.inputs),
        "angles": [name for name in plant.states if name in plant.angles],
        "region": equations.region.tolist(),
        "prior": prior.listing(terms.tolist()) if len(terms) else [],
        "numbers": numbers[: 1 if (numbers == numbers[0]).all() else None].tolist(),
        "anchor": equations.anchor.tolist(),
        "directions": np.vstack([each.phi[:, None] * each.directions for each in equations.rules])[
            rules
        ].tolist(),
        "translations": np.hstack([each.phi * each.translations for each in equations.rules])[rules].tolist(),
        "entries": entries.tolist(),
        "weights": weights[:, 0].T.tolist(),
        "draws": weights[:, 1:].transpose(1, 2, 0).tolist(),
    }
