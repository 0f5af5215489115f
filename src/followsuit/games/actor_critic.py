"""The two-network baseline that the single fuzzy critic is compared with."""

from collections.abc import Sequence

from followsuit.games.critics.critic import Critic
from followsuit.games.game import Game
from followsuit.games.learn_policy import learn_policy
from followsuit.games.policy import Policy
from followsuit.games.trained import Trained
from followsuit.games.training import Budget


class ActorCritic(Trained):
    """u_i = -[K + S(x_i)] e_i, an actor with fuzzy rules of its own, beside the critic of `fadp`.

    Each iteration fits the critic to the costate, then the actor to the critic's policy (25). The
    rollouts, rules and validation are those of `fadp`, so the second network is the only difference.
    The actor does not use g(x).
    """

    def learn_on(self, game: Game, start: Sequence[Critic] | None, clock: Budget) -> Policy:
        return learn_policy(game, clock, information=self.information, actors=True, start=start)
