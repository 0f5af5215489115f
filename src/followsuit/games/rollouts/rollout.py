"""Rolls a network out under static feedback, from many starts at once."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from followsuit.engine.machine import Machine, aligned
from followsuit.games.critics.feedback import Feedback
from followsuit.games.game import Game
from followsuit.games.rollouts.closed_loop import Control, values
from followsuit.games.rollouts.lanes import EdgeLanes, item_lanes
from followsuit.games.rollouts.rollout_program import RolloutProgram
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.starts import Starts
from followsuit.parameters import Array, Indices

T = TypeVar("T")
DIVERGED = 1e3
"""A start has diverged if it ends this many half-widths of the box away."""
HISTORY_BYTES = 2**26


@dataclass(frozen=True, eq=False)
class Outcome:
    """How each start went. The starts run along the last axis."""

    cost: Array
    """(agent, start), infinite where the start diverged."""
    settling_time: Array
    """Infinite if it had not settled by the end."""
    diverged: NDArray[np.bool_]
    late_error: Array
    """(agent, start): the largest |e_i| in the last third."""
    late_tracking: Array
    """(agent, start): the largest |y_i| in the last third."""

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(same, axis=-1) for same in fields))

    @property
    def total(self) -> float:
        """The mean summed cost."""
        return float(self.cost.sum(axis=0).mean())

    @property
    def settled(self) -> float:
        return float(np.isfinite(self.settling_time).mean())


class Rollouts:
    """A network with its feedback. The number of starts must be a multiple of 8."""

    def __init__(self, game: Game, controls: Sequence[Control], threads: int) -> None:
        self.game, self.controls, self.threads = game, controls, threads
        self.values = [control.parameters.values for control in controls]
        self.program = RolloutProgram(game, controls)
        self.width, self.slopes = self.program.compiled.width, self.program.slopes
        self.hearing = game.hearing(controls[0].heard.numel() > game.states)
        self._edges = functools.cache(self._lay_edges)

    @classmethod
    def of(cls, game: Game, feedbacks: Sequence[Feedback], threads: int) -> Self:
        return cls(game, [Control.of(model, feedbacks) for model in game.models], threads)

    def tuned(self, feedbacks: Sequence[Feedback]) -> Self:
        """The same code, for other feedbacks of the same shape."""
        rollouts = copy.copy(self)
        rollouts.values = values(self.game.models, feedbacks)
        return rollouts

    def outcome(self, starts: Starts, grid: TimeGrid, floor: float = 1e-3) -> Outcome:
        """A rollout ends early once all errors are under `floor` half-widths."""
        parts = self.in_parts(lambda some: self.roll(starts[some], grid, floor)[0], len(starts))
        return Outcome.join(list(parts))

    def in_parts(self, work: Callable[[slice], T], count: int, recorded_steps: int = 0) -> Iterator[T]:
        """Does `work` on slices of the starts, on threads. The slices do not depend on the threads."""
        each = 8 * recorded_steps * self.game.agents * self.slopes.size
        size = next((size for size in (32, 16) if size * each <= HISTORY_BYTES and 2 * size <= count), 8)
        parts = [slice(k, min(k + size, count)) for k in range(0, count, size)]
        if self.threads == 1:
            yield from map(work, parts)
            return
        with ThreadPoolExecutor(self.threads) as pool:
            yield from pool.map(work, parts)

    def roll(
        self,
        starts: Starts,
        grid: TimeGrid,
        floor: float | None = None,
        push: tuple[int, Array] | None = None,
    ) -> tuple[Outcome, Array]:
        """The outcome and, if there is no `floor`, the history: (step, agent, block, row of `slopes`, lane).

        `push` is an agent and an input (step, input, start) that is added to its own.
        """
        game, program, count, width = self.game, self.program, len(starts), self.width
        agents, edges = [model.group.agents for model in game.models], self._edges(count)
        machine = Machine(
            program.compiled,
            {kernel.table: len(own) * count for kernel, own in zip(program.groups, agents, strict=True)},
            {kernel.table: laid.slots for kernel, laid in zip(program.groups, edges, strict=True)},
        )
        kept = (grid.steps + 1, game.agents, count // width) if floor is None else (1, 1, 1)
        history = aligned(*kept, self.slopes.size, width)
        errors = aligned(2, game.states, game.agents * count)
        pusher, pushes = push or (-1, np.zeros((1, program.inputs, count)))
        machine.bind(program.errors, errors, game.agents * count)
        machine.bind(program.history, history, width)
        machine.bind(program.pushes, pushes, count)
        program.stages.write(machine, grid)
        strides = errors[0].size, history[0].size, pushes[0].size
        machine.write(program.settings, np.c_[[*strides, floor is None, floor or 0]])
        for kernel, model, law, laid in zip(program.groups, game.models, self.values, edges, strict=True):
            own = model.group.agents
            kernel.neighbours.write(machine, laid)
            for field, value in (
                (kernel.lane, item_lanes(own, count)),
                (kernel.history_lane, self.history_lanes(own, count)),
                (kernel.push_lane, np.tile(np.arange(count), len(own))),
                (kernel.pushed, (own == pusher).repeat(count)),
                (kernel.t, np.tile(starts.t, len(own))),
                (kernel.point, np.vstack([np.hstack([*starts.x[own]]), np.tile(starts.z, len(own))])),
                (kernel.offset, game.system.offsets[own].T.repeat(count, axis=1)),
                (kernel.plant, model.parameters.values.repeat(count, axis=1)),
                (kernel.law, law.repeat(count, axis=1)),
            ):
                machine.write(field, value)
        machine.run("roll", brief=True)

        def gathered(name: str) -> Array:
            found = np.hstack([machine.read(getattr(kernel, name)) for kernel in program.groups])
            return found.reshape(-1, game.agents, count)[:, np.argsort(np.concatenate(agents))]

        outside, final, late_error, late_tracking = gathered("watch")
        with np.errstate(all="ignore"):
            cost = game.costs(gathered("error_moments"), gathered("input_moments"))
        diverged = ~((final < DIVERGED) & np.isfinite(cost)).all(axis=0)
        settled = ~diverged & (outside.max(axis=0) <= grid.horizon)
        settling_time = np.where(settled, outside.max(axis=0), np.inf)
        cost = np.where(diverged, np.inf, cost)
        return Outcome(cost, settling_time, diverged, late_error, late_tracking), history

    def history_lanes(self, agents: Indices, count: int) -> Indices:
        """Where these agents' first rows lie within one step of a history."""
        block, lane = np.divmod(item_lanes(agents, count), self.width)
        return block * self.slopes.size * self.width + lane

    def recorded(self, history: Array, name: str, steps: Indices | slice = slice(None)) -> Array:
        """Rows of a history, as (agent, row, step, start)."""
        part = history[:, :, :, self.slopes.rows[name]][steps].transpose(1, 3, 0, 2, 4)
        return part.reshape(*part.shape[:3], -1)

    def _lay_edges(self, count: int) -> list[EdgeLanes]:
        groups = [model.group.agents for model in self.game.models]
        return [EdgeLanes.of([matrix[own] for matrix in self.hearing], count, self.width) for own in groups]
