"""Chooses the policy among the validated candidates and `lqr`."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from followsuit.errors import LearningError
from followsuit.games.game import Game
from followsuit.games.methods.conditions import conditions, simulated
from followsuit.games.methods.validation import Candidate
from followsuit.games.rollouts.pacing import SETTLED
from followsuit.games.training import Stage

MOST_SIMULATED = 4


class Choice(NamedTuple):
    chosen: Candidate | None
    simulations: list[Stage]
    notes: list[str]


def choose(
    game: Game,
    ranked: Sequence[Candidate],
    lqr: Candidate | None,
    deadline: Callable[[Candidate], float],
    dearer: Sequence[Candidate] = (),
) -> Choice:
    """The first of `ranked` that also passes in the simulator, unless `lqr` passes too and costs less.

    That is already known of the `dearer`.
    """
    systems, results = list(conditions(game)), dict[Candidate, Candidate]()

    def final(candidate: Candidate) -> Candidate:
        if systems and candidate not in results:
            results[candidate] = simulated(game, systems, candidate, deadline(candidate))
        return results.get(candidate, candidate)

    # The last is often the start, whose margins are the widest.
    tried = dict.fromkeys([*ranked[: MOST_SIMULATED - 1], *ranked[-1:]])
    chosen, notes = next((candidate for candidate in tried if final(candidate).passed), None), []
    if (
        lqr
        and lqr.passed
        and final(lqr).passed
        and (not chosen or chosen in dearer or final(lqr).cost < final(chosen).cost)
    ):
        chosen = lqr
        notes.append("No learned policy both passed validation and cost less than lqr, so the policy is lqr.")
    if chosen in results:
        where = "with the scenario's sampling, links and noise" if game.given.sample_time else ""
        where += f" on {len(systems)} plants that the model's logs allow" * (systems[0] is not game.given)
        notes.append(f"It was also simulated {where.strip()}. {results[chosen].stage.verdict()}")
    return Choice(chosen, [result.stage for result in results.values()], notes)


def failure(stages: Sequence[Stage], simulations: Sequence[Stage]) -> LearningError:
    nearest = max(simulations or stages, key=lambda stage: (-stage.diverged, stage.settled))
    fix = "Make agents.spread smaller, pin more agents, or give a controller.start that works."
    if simulations:
        fix = (
            "It did pass on the exact model under continuous feedback. Shorten the sample time and the "
            "delays, raise cost.R, or fit the model to more logs."
        )
    return LearningError(
        f"No policy passed validation, in which {SETTLED:.0%} of the starts must settle and none may "
        f"diverge. The stage '{nearest.name}' came nearest. {nearest.verdict()} {fix}"
    )
