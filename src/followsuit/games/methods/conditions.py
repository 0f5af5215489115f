"""Validates a policy in the simulator: with the scenario's sampling, links, sensors and actuators, and on
each plant that a fitted model's logs do not rule out.

Noise, delay or a plant that differs leaves some error for good. So one run starts in formation, and a start
has settled once it moves as that run does.
"""

import copy
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from followsuit.games.critics.feedback import Feedback
from followsuit.games.frozen import Frozen, with_law
from followsuit.games.game import Game
from followsuit.games.methods.validation import Candidate
from followsuit.games.rollouts.loop import BAND
from followsuit.games.rollouts.rollout import DIVERGED
from followsuit.games.training import Stage
from followsuit.identification.fuzzy.systems import plausible_systems
from followsuit.laws.feedforward import HELD_INPUT
from followsuit.network.graph import wrapped
from followsuit.parameters import Array
from followsuit.simulation.record import Record
from followsuit.simulation.samples import record_of
from followsuit.simulation.setup import Setup
from followsuit.simulation.simulation import Simulation, loop_for
from followsuit.simulation.system import System
from followsuit.simulation.timing import Timing

RUNS = 32
CALM = 1e-3
"""That run starts within this share of the box, since errors of mere rounding are slow to integrate."""


def conditions(game: Game) -> list[System]:
    """The systems to simulate. There are none under continuous feedback on an exact model."""
    return plausible_systems(game.given) or [game.given] * bool(game.given.sample_time)


def simulated(game: Game, systems: Sequence[System], candidate: Candidate, deadline: float) -> Candidate:
    """How the candidate does from starts in the box at time zero, over all the systems."""
    runs = RUNS if len(systems) == 1 else RUNS // 4
    starts = game.starts(runs * len(systems), (game.system.settings.seed, 2), early=1)
    gaps = np.split((starts.x - starts.place).transpose(2, 0, 1), len(systems))
    place = game.given.initial - game.system.initial + game.formation.x[..., 0]
    found = []
    for system, own in zip(systems, gaps, strict=True):
        own[0] *= CALM
        calm, *records = _runs(game, system, candidate.feedbacks, [*(place + own)], 1.25 * deadline)
        found += [_judged(game, record, calm, deadline) for record in records]
    costs, settled = np.transpose(found)
    stage = Stage(
        name=f"{candidate.stage.name}, simulated",
        cost=float(costs.mean()) if np.isfinite(costs).all() else None,
        settled=float(settled.mean()),
        deadline=deadline,
        diverged=float(np.isinf(costs).mean()),
    )
    return Candidate(candidate.feedbacks, stage)


def _runs(
    game: Game, system: System, feedbacks: Sequence[Feedback], starts: Sequence[Array], duration: float
) -> list[Record]:
    """The law is designed once, for the scenario's own start and duration."""
    tick = system.sample_time
    changes: dict[str, object] = {
        "record_signals": [HELD_INPUT] * game.tracking,
        "record_time": None,
        "metrics_from": None,
    }
    settings = system.settings.model_copy(update=changes)
    designed = Setup(with_law(replace(system, settings=settings, metrics=()), Frozen(feedbacks)))
    spacing = tick * max(round(duration / 1000 / tick), 1) if tick else duration / 1000
    changes = {"duration": spacing * np.ceil(duration / spacing), "record_time": spacing}
    setups = [copy.copy(designed) for _ in starts]
    for setup, start in zip(setups, starts, strict=True):
        setup.system = replace(designed.system, initial=start, settings=settings.model_copy(update=changes))
        setup.timing = Timing(setup.system, 1)
    loop, width = loop_for(setups[0], across_runs=True), setups[0].structure.target.width

    def together(first: int) -> list[Record]:
        simulation = Simulation(some := setups[first : first + width], loop, threads=1)
        simulation.advance()
        return [record_of(simulation.readout(), lane) for lane in range(len(some))]

    with ThreadPoolExecutor(game.threads) as pool:
        return [record for some in pool.map(together, range(0, len(setups), width)) for record in some]


def _judged(game: Game, record: Record, calm: Record, deadline: float) -> tuple[float, bool]:
    """A run's summed cost, and whether it settled."""
    if record.failure or calm.failure:
        return np.inf, False
    system, sizes, t = game.given, game.error_sizes[:, None], record.time
    y, calm_y = (
        (run.states if run.shared is None else run.shared)[:, : len(sizes)] for run in (record, calm)
    )
    apart = np.abs(wrapped(y - calm_y, system.wrapped) / sizes)
    if apart[..., -1].max() > DIVERGED:
        return np.inf, False
    e = _local_errors(system, record, y)
    v, weights = record.inputs - record.signals.get(HELD_INPUT, 0), np.exp(-game.discount * t)
    running = sum((e[i] * (game.cost(i).Q @ e[i])).sum(axis=0) for i in range(game.agents))
    moments = np.einsum("iat,ibt->abit", v, v).reshape(-1, *v[:, 0].shape)
    cost = np.trapezoid(weights * (running + game.input_costs(moments).sum(axis=0)), t)
    settled = apart[..., t >= deadline].max() <= BAND and _keeps_formation(game, calm, calm_y, deadline)
    return float(cost), bool(settled)


def _keeps_formation(game: Game, calm: Record, y: Array, deadline: float) -> bool:
    """Whether the local errors are mostly within the box, plus the lag of a tenth of the deadline."""
    system, within = game.given, calm.time <= max(game.given.settings.duration, calm.time[1])
    errors = np.abs(_local_errors(system, calm, y)[..., within] / system.graph.degree[:, None, None])
    speeds = np.abs(np.gradient(calm.leader[: y.shape[1], within], calm.time[within], axis=1))
    allowed = game.error_sizes + deadline / 10 * np.median(speeds, axis=-1)
    return bool((np.median(errors, axis=-1) <= allowed).all())


def _local_errors(system: System, record: Record, y: Array) -> Array:
    if record.local_errors is not None:
        return record.local_errors
    return system.graph.local_errors(y, record.leader[: y.shape[1]], system.offsets, system.wrapped)
