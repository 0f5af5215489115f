"""Rolls a network out under static feedback, from many starts at once."""

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np
from casadi import SX
from numpy.typing import NDArray

from followsuit.caching import remember
from followsuit.engine.machine import Machine, aligned
from followsuit.games.critics.feedback import Feedback, stacked
from followsuit.games.frozen import Frozen, with_law
from followsuit.games.players import Players
from followsuit.games.rollouts.loop import Kept, RolloutLoop
from followsuit.games.rollouts.slopes import Matrices, Slopes
from followsuit.games.rollouts.time_grid import TimeGrid
from followsuit.games.starts import Starts
from followsuit.laws.law import Design
from followsuit.parameters import Array, Indices, Parameters
from followsuit.simulation.layout import Layout
from followsuit.simulation.setup import Setup, TracedGroup
from followsuit.simulation.system import System

T = TypeVar("T")
DIVERGED = 1e3
"""A start has diverged if it ends this many half-widths of the box away."""
HISTORY_BYTES = 2**26
TUNED = ("weights", "centre", "inverse_widths", "fallback")
"""The parameters of a feedback that may change without new code."""

_loops: dict[Hashable, RolloutLoop] = {}


@dataclass(frozen=True, eq=False)
class RolloutOutcome:
    """How each start went. The starts run along the last axis."""

    cost: Array
    """(agent, start), infinite where the start diverged."""
    settling_time: Array
    """Infinite if it had not settled by the end."""
    diverged: NDArray[np.bool_]
    late_error: Array
    """(agent, start): the largest |e_i| in the last third."""
    late_tracking: Array
    """(agent, start): the largest tracking error in the last third."""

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


class _ContinuousSetup(Setup):
    def _needs_ticks(self, group: TracedGroup) -> bool:
        """Fixed steps take a law that switches as it is."""
        return group.equations.trace.needs_ticks


class _Tunable(Frozen):
    """None of the numbers that are `TUNED` is zero, or the same for two agents, so each gets a field."""

    def parameters(self, design: Design) -> Parameters:
        own = [(i, self.feedbacks[i].parameters()) for i in design.agents]
        numbers = stacked([{k: np.full(p[k].shape, i + 1.0) for k in TUNED if k in p} for i, p in own])
        return {**super().parameters(design), **numbers}


class Rollouts:
    """The plants and laws of `system`, at the players' costs. Tracking errors are measured in `sizes`.

    The number of starts must be a multiple of 8.
    """

    def __init__(self, players: Players, system: System, sizes: Array, threads: int) -> None:
        self.players, self.sizes, self.threads, self.setup = players, sizes, threads, _ContinuousSetup(system)
        structure = self.setup.structure
        self.loop = remember(_loops, structure, lambda: RolloutLoop(structure))
        self.width, self.rows = self.loop.compiled.width, self.loop.rows[Kept.SLOPES]
        self.groups: list[tuple[Indices, Slopes]] = [
            (group.agents, member.slopes)
            for group, member in zip(self.setup.groups, self.loop.members.values(), strict=True)
        ]
        self._layout, self._idle = Layout([self.setup], self.width, True), list[Machine]()
        self._numbers: list[tuple[SX, Array]] = []
        self._whole = False

    @classmethod
    def of(cls, players: Players, feedbacks: Sequence[Feedback], sizes: Array, threads: int) -> Self:
        return cls(players, with_law(players.system, _Tunable(feedbacks)), sizes, threads).tuned(feedbacks)

    def tuned(self, feedbacks: Sequence[Feedback]) -> Self:
        """The same code, for feedbacks that differ only in what is `TUNED`."""
        rollouts, own = copy.copy(self), [feedback.parameters() for feedback in feedbacks]
        rollouts._numbers = [
            (
                group.equations.symbols["law", name],
                values.reshape(len(agents), -1).T.repeat(self.width, axis=1),
            )
            for group, (agents, _) in zip(self.loop.groups, self.groups, strict=True)
            for name in TUNED
            if name in own[0]
            for values in [np.array([own[i][name] for i in agents])]
        ]
        return rollouts

    def outcome(self, starts: Starts, grid: TimeGrid, floor: float = 1e-3) -> RolloutOutcome:
        """A rollout ends early once all errors are under `floor` half-widths."""
        parts = self.in_parts(lambda some: self.roll(starts[some], grid, floor)[0], len(starts))
        return RolloutOutcome.join(list(parts))

    def whole_cost(self, starts: Starts, grid: TimeGrid) -> float:
        """The mean summed cost as a run counts it, with the feedforward in the input."""
        rollouts = copy.copy(self)
        rollouts._whole = True
        return rollouts.outcome(starts, grid, floor=0).total

    def in_parts(self, work: Callable[[slice], T], count: int, recorded_steps: int = 0) -> Iterator[T]:
        """Does `work` on slices of the starts, on threads. The slices do not depend on the threads."""
        each = 8 * recorded_steps * self.players.agents * self.loop.heights[Kept.SLOPES]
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
    ) -> tuple[RolloutOutcome, Array]:
        """The outcome and, if there is no `floor`, the history: (block, step, agent, row, lane).

        `push` is an agent and an input (step, input, start) that is added to its own.
        """
        kept = Kept.SLOPES if floor is None else Kept.NOTHING
        ends, history = self._run(starts, grid, kept, floor or 0, push=push)
        outside, final, late_error, late_tracking, state_cost = ends[:5]
        with np.errstate(all="ignore"):
            cost = state_cost + self.players.input_costs(ends[5:])
        diverged = ~((final < DIVERGED) & np.isfinite(cost)).all(axis=0)
        settled = ~diverged & (outside.max(axis=0) <= grid.horizon)
        settling_time = np.where(settled, outside.max(axis=0), np.inf)
        cost = np.where(diverged, np.inf, cost)
        return RolloutOutcome(cost, settling_time, diverged, late_error, late_tracking), history

    def formation(self, starts: Starts, grid: TimeGrid, every: int = 1) -> dict[str, Array]:
        """The leader's "z", and the feedforward's "memory" and "state", at `every` so many steps.

        Each is (agent, row, step, start).
        """
        history, rows = self._run(starts, grid, Kept.FORMATION, 0, every)[1], self.loop.rows[Kept.FORMATION]
        return {name: _gathered(history, own) for name, own in rows.items()}

    def _run(
        self,
        starts: Starts,
        grid: TimeGrid,
        kept: Kept,
        floor: float,
        every: int = 1,
        push: tuple[int, Array] | None = None,
    ) -> tuple[Array, Array]:
        loop, agents, count, width = self.loop, self.players.agents, len(starts), self.width
        machine = self._machine()
        shape = (count // width, grid.steps // every + 1, agents) if kept else (1, 1, 1)
        history = aligned(*shape, loop.heights[kept or Kept.SLOPES], width)
        ends = aligned(5 + loop.inputs**2, agents, count)
        pusher, pushes = push or (-1, np.zeros((1, loop.inputs, count)))
        leaders = np.vstack([starts.t, self._stops(starts, grid), starts.z])
        machine.bind(loop.leaders, leaders.astype(float, order="C"), count)
        machine.bind(loop.starts, self._points(starts), agents * count)
        machine.bind(loop.pushes, pushes, count)
        machine.bind(loop.history, history, width)
        machine.bind(loop.ends, ends, agents * count)
        loop.stages.write(machine, grid, self.players.discount)
        afresh = not starts.memory.shape[1]
        machine.write(loop.settings, np.c_[[count, agents, kept, every, afresh, pusher + 1, floor]])
        machine.write(loop.whole, np.c_[[self._whole]])
        machine.write(loop.sizes, self.sizes[:, None])
        for field, values in self._numbers:
            machine.write(field, values)
        machine.run("roll", brief=True)
        self._idle.append(machine)
        return ends, history

    def _stops(self, starts: Starts, grid: TimeGrid) -> Array:
        """Under a recorded leader or offsets, the end of each start's last step within the run."""
        system = self.setup.system
        if not any(path and path.pieces for path in (system.leader, system.paths)):
            return np.full(len(starts), np.inf)
        times = grid.times(np.arange(grid.steps + 1)) * (1 + 1e-12)
        return times[np.searchsorted(times, system.settings.duration - starts.t).clip(1) - 1]

    def _machine(self) -> Machine:
        try:
            return self._idle.pop()
        except IndexError:
            return self.loop.machine(self._layout)

    def _points(self, starts: Starts) -> Array:
        """(row, agent, start): each agent's true state, and then its memory."""
        members = self.loop.members.values()
        points = aligned(max(member.point.numel() for member in members), self.players.agents, len(starts))
        for group in self.setup.system.groups:
            own = np.hstack([starts.x[group.agents, : len(group.plant.states)], starts.memory[group.agents]])
            points[: own.shape[1], group.agents] = own.swapaxes(0, 1)[: len(points)]
        return points

    def history_lanes(self, agents: Indices, history: Array) -> Indices:
        """Where the first row of these agents' first step lies in a history, for each start."""
        block, lane = np.divmod(np.arange(len(history) * self.width), self.width)
        return (agents[:, None] * history[0, 0, 0].size + block * history[0].size + lane).ravel()

    def recorded(self, history: Array, name: str) -> Array:
        """Rows of a history, as (agent, row, step, start)."""
        return _gathered(history, self.rows[name])

    def signals(self, starts: Starts, *names: str) -> list[Array]:
        """Rows of the history at any number of starts themselves, each as (agent, row, start)."""
        history = self.roll(starts[np.arange(-(-len(starts) // 8) * 8) % len(starts)], TimeGrid(1.0, 0))[1]
        return [self.recorded(history, name)[:, :, 0, : len(starts)] for name in names]

    def linearised(self, starts: Starts) -> list[Matrices]:
        """Each group's slopes at these starts. The batch runs over its agents, and then the starts."""
        entries = self.signals(starts, "slopes")[0].swapaxes(1, 2)
        return [
            slopes.numbers(np.nan_to_num(np.vstack(list(entries[agents, :, : slopes.entries.numel()]))))
            for agents, slopes in self.groups
        ]


def _gathered(history: Array, rows: slice) -> Array:
    part = history[:, :, :, rows].transpose(2, 3, 1, 0, 4)
    return part.reshape(*part.shape[:3], len(history) * history.shape[-1])
