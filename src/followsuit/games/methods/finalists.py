"""Compares the best validated candidates as runs meet them: from the scenario's own box, at time zero.

Validation's wider box is ruled by its far corners, so its cheapest candidate may be a dear one in the box.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from followsuit.games.game import Game
from followsuit.games.methods.validation import Candidate, cheapest_first
from followsuit.games.rollouts.time_grid import TimeGrid

STARTS = 128
FINALISTS = 3
WITH_FEEDFORWARD = 1.01
"""How much more than `lqr` a policy may cost with the feedforward counted. Straying from the formation
can save a little of that, as when an arm sags, and the game does not reward it."""


class Finalists(NamedTuple):
    ranked: list[Candidate]
    """All the candidates, the best first."""
    costs: dict[Candidate, float]
    dearer: list[Candidate]
    """Those that are not shown to cost at most what a settling `lqr` does."""


def finalists(game: Game, ranked: Sequence[Candidate], lqr: Candidate | None, grid: TimeGrid) -> Finalists:
    starts = game.starts(STARTS, (game.system.settings.seed, 2), early=1)
    best, rival = ranked[:FINALISTS], lqr if lqr and lqr.passed else None
    rollouts = {each: each.rollouts or game.rollouts(each.feedbacks) for each in (*best, rival) if each}
    costs = {each: own.outcome(starts, grid).total for each, own in rollouts.items()}
    order = [*cheapest_first(best, costs.__getitem__), *ranked[FINALISTS:]]
    if not rival:
        return Finalists(order, costs, [])
    cheaper = [each for each in best if each.cost <= rival.cost and costs[each] <= costs[rival]]
    if game.tracking:
        half = starts[: STARTS // 4]
        # In mirrored pairs, what is linear in the error cancels.
        starts = half.then(replace(half, x=2 * half.place - half.x))
        limit = WITH_FEEDFORWARD * rollouts[rival].whole_cost(starts, grid)
        cheaper = [each for each in cheaper if rollouts[each].whole_cost(starts, grid) <= limit]
    dearer = [each for each in order if each not in cheaper]
    return Finalists(sorted(order, key=dearer.__contains__), costs, dearer)
