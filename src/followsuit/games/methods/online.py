"""Learning during a run: probe, store the states visited, and update the weights between chunks of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn, Self

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.errors import LearningError
from followsuit.games.critics.critic import Critic
from followsuit.games.fixed_point import FixedPointSearch
from followsuit.games.formation import SAMPLES, beside_leader
from followsuit.games.frozen import HEARD, Frozen
from followsuit.games.game import Game
from followsuit.games.information import Information
from followsuit.games.learned_for import LearnedFor
from followsuit.games.methods.candidates import families
from followsuit.games.methods.iteration import Method, uses_iteration
from followsuit.games.methods.learning import Learning
from followsuit.games.methods.updates import CoordinatedUpdate, LocalUpdate, Update
from followsuit.games.methods.validation import Candidate
from followsuit.games.policy import Policy
from followsuit.games.starts import Starts
from followsuit.games.threads import rollout_threads
from followsuit.games.training import Budget
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design
from followsuit.laws.probing import FREQUENCIES, Probing
from followsuit.parameters import Array, Parameters, PerAgent, Progress
from followsuit.phrases import name_agents
from followsuit.simulation.learner import MEASURED, Learner, Observed

EXCITED = 0.01
"""The least excitation at which the weights are updated."""
FADE = 1.1
PROBED = 0.6
"""The share of the run that is probed by default."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Online(Frozen, Learner):
    """The weights are a memory of the law's, which `drive` rewrites."""

    update: Update
    probing: Probing
    pace: float
    amplitudes: Array
    endings: list[tuple[Candidate, Array]] = field(default_factory=list)

    @classmethod
    def begin(
        cls,
        game: Game,
        start: Sequence[Critic] | None,
        method: Method,
        information: Information,
        probing: Probing | None,
        progress: Progress | None,
    ) -> Self:
        local = uses_iteration(game, method, information)
        learning = Learning(game, start, information, False, Budget(progress))
        update = LocalUpdate(learning) if local else CoordinatedUpdate(learning)
        pace, amplitudes = _probing_for(update)
        amplitudes = np.full(game.agents, probing.amplitude) if probing else amplitudes
        probing = probing or Probing(amplitude=1, until=PROBED * game.system.settings.duration)
        return cls(update.first, update=update, probing=probing, pace=pace, amplitudes=amplitudes)

    def __reduce__(self) -> NoReturn:
        raise TypeError("An online law holds machine code, and serves one run.")

    def parameters(self, design: Design) -> Parameters:
        probing = self.probing.parameters(design, self.pace)
        return {
            **super().parameters(design),
            **probing,
            "spread": self.update.game.sizes,
            "probing_amplitude": PerAgent(self.amplitudes[design.agents]),
        }

    def control(self, agent: Agent) -> SX:
        agent.memory("excitation")
        if agent.dt is not None:
            agent.memory(MEASURED, agent.x)
            agent.update(MEASURED, agent.x)
        weights = agent.memory("weights", agent.parameters["weights"])
        p = agent.parameters
        u = self.input(agent, {**p, "weights": weights})
        error = agent.trace.shown[HEARD][: agent.x.numel()] / agent.degree / p["spread"][: agent.x.numel()]
        # The probing fades beyond the box, outside which the start may not hold the plant.
        agent.parameters = p
        return u + self.probing.signal(agent) / (1 + ca.sumsqr(error**4) / FADE**8)

    def drive(self, run: Observed, progress: Progress | None) -> Sequence[str]:
        self.endings.append(self._run(run, progress))
        return [] if run.failed() else _notes(*self.endings[-1])

    def policy(self) -> Policy:
        """That which its run ended with. Raises LearningError if unexcited, or if it fails validation."""
        candidate, excitation = self.endings[-1]
        notes = _notes(candidate, excitation)
        if excitation.min() < EXCITED or not candidate.passed:
            raise LearningError(" ".join(notes))
        chosen, training = self.update.learning.conclude(self.update.name, [candidate])
        training = training.model_copy(update={"notes": [*training.notes, notes[0]]})
        return Policy(chosen.feedbacks, training, LearnedFor.of(self.update.game), self.update.game.given)

    def _run(self, run: Observed, progress: Progress | None) -> tuple[Candidate, Array]:
        """The final weights, validated, and the greatest excitation of each agent."""
        update, feedbacks = self.update, self.feedbacks
        game, validation = update.game, update.learning.validation
        seen, search, excitation = [], FixedPointSearch(np.zeros(0)), np.zeros(game.agents)
        with rollout_threads(game.threads):
            for count, time in enumerate(game.formation.t):
                run.advance(time)
                if run.failed():
                    break
                seen.append((run.time(), run.leader(), run.measured()))
                if count < SAMPLES // 10 or count % (SAMPLES // update.count):
                    continue
                if progress:
                    progress("Learning online", count / SAMPLES)
                stored = _stored(game, *(np.stack(part, axis=-1) for part in zip(*seen, strict=True)))
                now = update.excitation(stored)
                excitation = np.maximum(excitation, now)
                run.write("excitation", now[:, None])
                if now.min() >= EXCITED:
                    improved, measure = update.improve(feedbacks, stored)
                    # The plant is running, so weights are tried on the model before they are applied.
                    if np.isfinite(measure + validation.quick_cost(update.rollouts.tuned(improved))):
                        feedbacks = improved
                        search.costs.append(measure)
                        run.write("weights", [feedback.critic.weights for feedback in feedbacks])
            return validation.add(
                update.name, update.rollouts, feedbacks, search, update.patience
            ), excitation


def _stored(game: Game, t: Array, z: Array, x: Array) -> Starts:
    """The states of a run at the formation's first times, as states of the game."""
    expected = game.formation[: len(t)]
    if game.tracking:
        return replace(expected, x=x)
    seen = replace(beside_leader(game.given, t, z), x=x)
    return replace(expected, x=expected.place + x - seen.place) if game.linear else seen


def _notes(candidate: Candidate, excitation: Array) -> list[str]:
    stage, weak = candidate.stage, np.flatnonzero(excitation < EXCITED) + 1
    if len(weak):
        return [
            f"There was too little excitation to learn from, for {name_agents(weak)}: "
            f"{excitation.min():.2g}, where states spread over the box give 1 and {EXCITED} is needed. "
            "The weights were not updated. Raise controller.probing.amplitude, or leave probing out."
        ]
    return [
        f"Online learning made {len(stage.curve)} updates, with an excitation of {excitation.min():.2g} "
        "(states spread over the box give 1).",
        f"The final weights {'passed' if candidate.passed else 'failed'} validation. {stage.verdict()}",
    ]


def _probing_for(update: Update) -> tuple[float, Array]:
    """A pace that suits the agents' own closed loops, and for each an amplitude that moves it by `reach`."""
    game, loops = update.game, []
    regulators = families(game)[0]
    for i, feedback in enumerate(update.first):
        model = game.at(i, *game.samples(i))
        feeding = np.einsum("amk,ml,blk->ab", model.g, feedback.scale, model.g) / model.g.shape[-1]
        P = feedback.critic.P[:, : len(feeding)] + game.tracking * regulators[i]
        closed = model.A.mean(axis=-1) - game.system.graph.degree[i] * feeding @ P
        by_size = np.argsort((model.g**2).sum(axis=(0, 1)))
        loops.append((closed, model.g[..., by_size[len(by_size) // 2]]))
    rates = np.abs(np.concatenate([np.linalg.eigvals(closed) for closed, _ in loops])).clip(1e-9)
    pace = max(float(np.exp(np.log(rates).mean())) / 4, 20 / game.system.settings.duration)
    amplitudes = []
    for closed, g in loops:
        responses = np.linalg.solve(1j * pace * FREQUENCIES[:, None, None] * np.eye(len(g)) - closed, g[None])
        moved = (
            np.sqrt((np.abs(responses) ** 2).sum(axis=(0, 2)) / 2) / len(FREQUENCIES) / game.sizes[: len(g)]
        )
        amplitudes.append(update.reach / (moved.max() or 1))
    return pace, np.array(amplitudes)
