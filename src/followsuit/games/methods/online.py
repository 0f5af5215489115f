"""Learning during a run: probe, store the states visited, and update the weights between chunks of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NoReturn, Self

import casadi as ca
import numpy as np
from casadi import SX

from followsuit.errors import LearningError
from followsuit.games.critics.critic import Critic
from followsuit.games.fixed_point import Search
from followsuit.games.game import Game
from followsuit.games.learning import Method, uses_iteration
from followsuit.games.methods.course import Course
from followsuit.games.methods.trials import Trial
from followsuit.games.methods.updates import CoordinatedUpdate, LocalUpdate, Update
from followsuit.games.policy import Frozen, Policy
from followsuit.games.purpose import Purpose
from followsuit.games.starts import Starts
from followsuit.games.threads import rollout_threads
from followsuit.laws.agent import Agent
from followsuit.laws.law import Design
from followsuit.laws.probing import FREQUENCIES, Probing
from followsuit.parameters import Array, Parameters, PerAgent, Progress
from followsuit.phrases import name_agents
from followsuit.simulation.learner import MEASURED, Learner, Observed
from followsuit.simulation.system import System

STORED = 500
"""How many states a run stores, evenly spaced in time."""
EXCITED = 0.01
"""The least excitation at which the weights are updated."""
FADE = 1.1
PROBED = 0.6
"""The share of the run that is probed by default."""


@dataclass(frozen=True, eq=False)
class Online(Frozen, Learner):
    """The weights are a memory of the law's, which `drive` rewrites."""

    system: System
    update: Update
    probing: Probing
    pace: float
    amplitudes: Array
    endings: list[tuple[Trial, Array]] = field(default_factory=list)

    @classmethod
    def begin(
        cls,
        system: System,
        game: Game,
        start: Sequence[Critic] | None,
        method: Method,
        neighbours: bool,
        probing: Probing | None,
        threads: int | None,
        progress: Progress | None,
    ) -> Self:
        neighbours = neighbours and bool(game.adjacency.nnz)
        local = uses_iteration(game, method, neighbours)
        with rollout_threads(threads) as threads:
            course = Course(
                game, start, neighbours=neighbours, actors=False, threads=threads, progress=progress
            )
            update = LocalUpdate(course) if local else CoordinatedUpdate(course)
        pace, amplitudes = _probing_for(update)
        if probing:
            return cls(
                update.first, None, system, update, probing, pace, np.full(game.agents, probing.amplitude)
            )
        default = Probing(amplitude=1, until=PROBED * system.settings.duration)
        return cls(update.first, None, system, update, default, pace, amplitudes)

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
        p, size = agent.parameters, ca.sumsqr((agent.error / agent.degree / agent.parameters["spread"]) ** 4)
        # The probing fades beyond the box, outside which the start may not hold the plant.
        probing = self.probing.signal(agent) / (1 + size / FADE**8)
        return self.input(agent, {**p, "weights": weights}) + probing

    def drive(self, run: Observed, progress: Progress | None) -> Sequence[str]:
        self.endings.append(self._run(run, progress))
        return [] if run.failed() else _notes(*self.endings[-1])

    def policy(self) -> Policy:
        """That which its run ended with. Raises LearningError if unexcited, or if it fails validation."""
        trial, excitation = self.endings[-1]
        notes = _notes(trial, excitation)
        if excitation.min() < EXCITED or not trial.passed:
            raise LearningError(" ".join(notes))
        training = self.update.course.account(self.update.name, trial)
        training = training.model_copy(update={"notes": [*training.notes, notes[0]]})
        return Policy(trial.feedbacks, training, Purpose.of(self.system), self.system)

    def _run(self, run: Observed, progress: Progress | None) -> tuple[Trial, Array]:
        """The final weights, validated, and the greatest excitation of each agent."""
        update, feedbacks = self.update, self.feedbacks
        game, trials = update.game, update.course.trials
        seen, search, excitation = [], Search(np.zeros(0)), np.zeros(game.agents)
        times = np.linspace(0, self.system.settings.duration, STORED, endpoint=False)
        with rollout_threads(update.course.threads):
            for count, time in enumerate(times):
                run.advance(time)
                if run.failed():
                    break
                seen.append((run.time(), run.leader(), run.measured()))
                if count < STORED // 10 or count % (STORED // update.count):
                    continue
                if progress:
                    progress("Learning online", count / STORED)
                stored = game.placed(Starts(*(np.stack(part, axis=-1) for part in zip(*seen, strict=True))))
                now = update.excitation(stored)
                excitation = np.maximum(excitation, now)
                run.write("excitation", now[:, None])
                if now.min() >= EXCITED:
                    improved, measure = update.improve(feedbacks, stored)
                    # The plant is running, so weights are tried on the model before they are applied.
                    if np.isfinite(measure + trials.quick_cost(update.rollouts.tuned(improved))):
                        feedbacks = improved
                        search.costs.append(measure)
                        run.write("weights", [feedback.critic.weights for feedback in feedbacks])
            rollouts = update.rollouts.tuned(feedbacks)
            return trials.add(update.name, rollouts, feedbacks, search, update.patience), excitation


def _notes(trial: Trial, excitation: Array) -> list[str]:
    stage, weak = trial.stage, np.flatnonzero(excitation < EXCITED) + 1
    if len(weak):
        return [
            f"There was too little excitation to learn from, for {name_agents(weak)}: "
            f"{excitation.min():.2g}, where states spread over the box give 1 and {EXCITED} is needed. "
            "The weights were not updated. Raise controller.probing.amplitude, or leave probing out."
        ]
    return [
        f"Online learning made {len(stage.curve)} updates, with an excitation of {excitation.min():.2g} "
        "(states spread over the box give 1).",
        f"The final weights {'passed' if trial.passed else 'failed'} validation. {stage.verdict()}",
    ]


def _probing_for(update: Update) -> tuple[float, Array]:
    """A pace that suits the agents' own closed loops, and for each an amplitude that moves it by `reach`."""
    game, n, loops = update.game, update.game.states, []
    for i, feedback in enumerate(update.first):
        model = game.at(i, *game.samples(i))
        feeding = np.einsum("amk,ml,blk->ab", model.g, feedback.scale, model.g) / model.g.shape[-1]
        closed = model.A.mean(axis=-1) - game.system.graph.degree[i] * feeding @ feedback.critic.P[:, :n]
        by_size = np.argsort((model.g**2).sum(axis=(0, 1)))
        loops.append((closed, model.g[..., by_size[len(by_size) // 2]]))
    rates = np.abs(np.linalg.eigvals([closed for closed, _ in loops])).clip(1e-9)
    pace = max(float(np.exp(np.log(rates).mean())) / 4, 20 / game.system.settings.duration)
    amplitudes = []
    for closed, g in loops:
        responses = np.linalg.solve(1j * pace * FREQUENCIES[:, None, None] * np.eye(n) - closed, g[None])
        moved = np.sqrt((np.abs(responses) ** 2).sum(axis=(0, 2)) / 2) / len(FREQUENCIES) / game.sizes
        amplitudes.append(update.reach / (moved.max() or 1))
    return pace, np.array(amplitudes)
