"""Compares the region that a fitted model's logs cover with the one in which it is to be used."""

from collections.abc import Callable

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.phrases import listing
from followsuit.plants.fitted import FittedPlant
from followsuit.simulation.system import System

LEAST = 0.25
"""The logs must span this share of the box of starts in each state."""
SLACK = 0.1
"""A state is beyond the logs if it passes them by this share of their range."""


def coverage(system: System, places: Callable[[], Array]) -> list[str]:
    """Notes on a box of starts about `places`, (agent, state, time). Refuses logs that are far too narrow."""
    beyond = []
    for group in system.groups:
        if not isinstance(model := group.model, FittedPlant):
            continue
        own = places()[group.agents]
        for k, (name, low, high) in enumerate(zip(model.states, *model.region, strict=True)):
            spread, slack = system.spread[k], SLACK * (high - low)
            if high - low < LEAST * 2 * spread:
                cause = (
                    f"Its logs have too little excitation: {name} keeps within {low:.3g} to {high:.3g}, and "
                    f"the box of starts is {2 * spread:.3g} wide."
                )
                raise ScenarioError("plant.model", cause, "Record larger motions, or lower agents.spread.")
            least, most = own[:, k].min() - spread, own[:, k].max() + spread
            whole_turn = model.turning[k] and high - low > 2 * np.pi
            if (least < low - slack or most > high + slack) and not whole_turn:
                beyond.append(f"{name} from {least:.3g} to {most:.3g} (logs: {low:.3g} to {high:.3g})")
    if not beyond:
        return []
    return [f"The starts go beyond the logs, where the model is untested: {listing(dict.fromkeys(beyond))}."]
