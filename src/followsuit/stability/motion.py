"""The motion that a network is linearised about, and the checks that one linearisation holds all along it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import casadi as ca
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components
from scipy.sparse.linalg import SuperLU, splu

from followsuit.engine.tape import Tape, stack
from followsuit.errors import ScenarioError
from followsuit.parameters import Array
from followsuit.plants.places import states_at
from followsuit.simulation.network_equations import NetworkEquations
from followsuit.simulation.run import run
from followsuit.simulation.setup import Setup
from followsuit.simulation.symbolic_loop import Equation, Mask, Role, Unsupported
from followsuit.simulation.system import System

_JUMPS = (ca.OP_SIGN, ca.OP_FLOOR, ca.OP_CEIL, ca.OP_LT, ca.OP_LE, ca.OP_EQ, ca.OP_NE)
_GOLDEN = (5**0.5 - 1) / 2
VARIES = "its linearisation changes along the motion"


class OperatingMotion:
    """`slopes` are those of the loop's equations, the same at every instant looked at in the metrics' window.

    A loop that is affine has them everywhere. Otherwise they are taken where the states rest or move at a
    steady rate, or else along a simulation of `system`. Raises `Unsupported` if they do not hold.
    """

    def __init__(self, network: NetworkEquations, system: System) -> None:
        self.network, self.loop, self.system = network, network.loop, system
        links = self.loop.matrix(np.ones(len(self.loop.entries[0]))) + abs(self.loop.copies)
        self.moved = _reached(links.T, self.loop.states)
        """The variables that depend on a state."""
        self.needed = _reached(links, self._watched(links))
        """Those on which an output, an input or a plant's own dynamics depends."""
        self.affine = all(each.affine(self.needed, self.moved) for each in self.loop.equations)
        if system.leaders and not self.affine:
            raise Unsupported("it has several leaders and is not linear")
        self.simulated = False
        with np.errstate(all="ignore"):
            if self.affine:
                start = self._formation()
                points: Iterable[Array] = self._along(start, 0 * start)[0]
            elif (points := self._steady()) is None:  # type: ignore[assignment]
                points, self.simulated = self._simulated(), True
            self.slopes = self._constant_slopes(iter(points))

    def _watched(self, links: sparse.csr_array) -> Mask:
        """A state that only adds up others, and that nothing reads, is left out: it may drift."""
        _, labels = connected_components(links, connection="strong")
        found = (self.loop.roles == Role.PLANT) & ((np.bincount(labels)[labels] > 1) | (links.diagonal() > 0))
        for own in self.network.groups:
            found[own.outputs[:, : own.equations.outputs]] = found[own.applied] = True
        return found

    @cached_property
    def _compared(self) -> Mask:
        rows, columns = self.loop.entries
        return self.needed[rows] & self.moved[columns]

    def has(self, slopes: Array) -> bool:
        """Whether these slopes are its own, as far as they bear on the loop."""
        rows, mine = self.loop.entries[0][self._compared], self.slopes[self._compared]
        allowed = 1e-4 * abs(mine) + 1e-6 * np.bincount(rows, abs(mine))[rows] + 1e-9
        return bool((abs(slopes[self._compared] - mine) <= allowed).all())

    @cached_property
    def _looks(self) -> int:
        """Many, where a slope could change with time alone."""
        time = np.arange(self.loop.size) == self.network.time[0, 0]
        timed = (ca.depends_on(each.slope, each.chosen(time)) for each in self.loop.equations)
        return 200 if any(timed) else 12

    @cached_property
    def _given(self) -> tuple[Array, Array]:
        settings = self.system.settings
        shares = np.sort(np.arange(self._looks) * _GOLDEN % 1)
        return self.network.given(settings.window + shares * (settings.duration - settings.window))

    def _formation(self) -> Array:
        """A guess, with each agent at its place and each memory as it would start there."""
        network, system, loop = self.network, self.system, self.loop
        first, w = network.given(np.zeros(1))[0][0], self._given[0][0].copy()
        leader = dict(zip(system.leader_labels, w[network.leader[0]], strict=True))
        shares = system.implied.shares[:, :1] if system.implied else 1
        places = shares * w[network.leader[0, : len(system.shared)]] + system.offsets
        if system.paths:
            time, motion = w[network.time[0]], system.leader.states
            moving = system.paths.sample(time, 0, lambda order: motion(time, order))[..., 0]
            places[:, : moving.shape[1]] += moving
        states = system.initial.copy()
        for group in system.groups:
            with suppress(ScenarioError):
                found = states_at(group.plant, places[group.agents], leader)
                found = found if group.plant.output_map else group.plant.whole_state(found)
                states[group.agents, : found.shape[1]] = found
        for own in network.groups:
            first[own.x], w[own.x] = (each[own.agents, : own.x.shape[1]] for each in (system.initial, states))
        first, now = (loop.evaluate(each, 0 * each)[0] for each in (first, w))
        for memory in network.memories:
            targets = memory.start.targets
            for each in (first, now):
                each[targets] = memory.start(each)
            w[targets] = np.where(loop.states[targets], now[targets], first[targets])
        return w

    def _along(self, start: Array, rates: Array) -> tuple[list[Array], list[Array]]:
        """The variables and the states' rates at each instant, if the states leave `start` at `rates`."""
        time, outside = self.network.time[0, 0], np.append(self.network.time, self.network.leader)
        found = []
        for given in self._given[0]:
            w = start + (given[time] - start[time]) * rates
            w[outside] = given[outside]
            found.append(self.loop.evaluate(w, rates))
        return [w for w, _ in found], [moving for _, moving in found]

    def _solver(self, w: Array, free: Mask) -> SuperLU:
        """Gives the changes that keep the signals' equations, and the rates of the `free` states."""
        loop = self.loop
        used = self.needed & (free | loop.computed)
        J = loop.matrix(np.where(used[loop.entries[0]], loop.slopes(w), 0))
        return splu(
            (sparse.diags_array(1.0 * ~free) - J - sparse.diags_array(1.0 * used) @ loop.copies).tocsc()
        )

    def _steady(self) -> list[Array] | None:
        """By Newton's method, from the formation."""
        loop, w, rates = self.loop, self._formation(), np.zeros(self.loop.size)
        free = loop.states & self.needed
        seconds, carried = loop.lateness
        for _ in range(30):
            w, moving = loop.evaluate(w, rates)
            try:
                solver = self._solver(w, free)
            except RuntimeError:  # It is singular.
                return None
            # What new rates do to late signals is taken linearly too, lest it reach a limit on the way.
            before, rates = rates, solver.solve(self._given[1][0])
            late = seconds * ~carried * self.needed * (loop.copies @ (rates - before))
            step = solver.solve(np.where(free, moving - rates, -late))
            w = w + step * free
            if (abs(step) <= 1e-9 * (1 + abs(w)))[free].all():
                break
        points, moving_ = self._along(w, rates)
        scale = abs(loop.matrix(np.nan_to_num(loop.slopes(points[0])))) @ abs(np.nan_to_num(points[-1]))
        allowed = (1e-7 * scale + 1e-6 * abs(rates) + 1e-9)[free]
        return points if all((abs(each - rates)[free] <= allowed).all() for each in moving_) else None

    def _simulated(self) -> Iterator[Array]:
        network, loop, settings = self.network, self.loop, self.system.settings
        setup, spacing = Setup(self.system), (settings.duration - settings.window) / (100 + _GOLDEN)
        if tick := setup.system.sample_time:
            spacing = tick * (int(spacing / tick) | 1)
        known = {name for c in setup.groups for name in c.equations.signals | c.equations.edge_signals}
        names = {memory.name for memory in network.memories}
        stored = {
            "record_time": max(spacing, settings.duration / 3000),
            "record_signals": sorted(names & known),
        }
        record = run(replace(self.system, settings=settings.model_copy(update=stored)))
        if record.failure or names - known:
            raise Unsupported("it has no steady motion")
        chosen = np.flatnonzero(record.time >= settings.window)
        for sample, w, given in zip(chosen, *network.given(record.time[chosen]), strict=True):
            for own in network.groups:
                w[own.x] = record.states[own.agents, : own.x.shape[1], sample]
                w[own.lagged] = record.inputs[own.agents, : own.lagged.shape[1], sample]
            for memory in network.memories:
                targets, edges = memory.start.targets, memory.edges
                values = record.signals if edges is None else record.edge_signals
                w[targets] = values[memory.name][memory.agents if edges is None else edges, :, sample][
                    :, : targets.shape[1]
                ]
            w, moving = loop.evaluate(w, given)
            try:
                rates = self._solver(w, np.zeros(loop.size, bool)).solve(given + moving * self.needed)
            except RuntimeError:
                raise Unsupported("it is not smooth at the formation") from None
            yield loop.evaluate(w, rates)[0]

    def _constant_slopes(self, points: Iterator[Array]) -> Array:
        first = next(points)
        self.slopes = self.loop.slopes(first)
        if not np.isfinite(self.slopes[self._compared]).all() or not (self.affine or self._smooth(first)):
            raise Unsupported("it is not smooth at the formation")
        jumps = [] if self.affine else [*filter(None, map(self._jumps, self.loop.equations))]
        sides = [jump(first) for jump in jumps]
        for w in (first, *points):
            if not self.affine and any(
                (w[own.command] != w[own.limited]).any() for own in self.network.groups
            ):
                raise Unsupported("an input is at its limit")
            if not self.has(self.loop.slopes(w)):
                raise Unsupported(VARIES)
            if not all(np.array_equal(jump(w), side) for jump, side in zip(jumps, sides, strict=True)):
                raise Unsupported("its equations switch along the motion")
        return np.nan_to_num(self.slopes, posinf=0, neginf=0)

    def _smooth(self, w: Array) -> bool:
        """Whether the slopes predict a small step, and its opposite."""
        chance = np.random.default_rng(0).uniform(-1, 1, len(w))
        step = self.moved * 1e-6 * (chance + np.sign(chance)) * (1 + 1e-3 * abs(w).clip(max=1e6))
        for each in self.loop.equations:
            (rows, columns), here = each.pattern, each(w)
            slopes = np.nan_to_num(each.slopes(w))
            change, size = np.zeros((2, *here.shape))
            np.add.at(change.T, rows, (slopes * step[each.sources[:, columns]]).T)
            np.add.at(
                size.T, rows, (abs(slopes) * (1e-3 * abs(step) + 1e-14 * abs(w))[each.sources[:, columns]]).T
            )
            for sign in (1, -1):
                miss = abs(each(w + sign * step) - here - sign * change)
                if not (miss <= size + 1e-14 * abs(here) + 1e-9)[self.needed[each.targets]].all():
                    return False
        return True

    def _jumps(self, equation: Equation) -> Callable[[Array], Array] | None:
        """Tells which side each of an equation's switches is on. A jump has no slope to show it by."""
        rows = np.flatnonzero(self.needed[equation.targets].any(axis=0))
        tape, found = Tape.of(stack(*(equation.value[int(row)] for row in rows))), []
        moved = tape.depends(equation.chosen(self.moved))

        def note(place: int, arguments: list[ca.SX]) -> None:
            code = tape.operations[place].code
            if moved[place] and code in _JUMPS:
                found.append((ca.SX.unary if len(arguments) == 1 else ca.SX.binary)(code, *arguments))
            elif moved[place] and code == ca.OP_COPYSIGN:
                found.append(ca.sign(arguments[1]))

        tape.rebuild(note)
        return equation.function(stack(*found)) if found else None


def _reached(links: sparse.sparray, sources: Mask) -> Mask:
    """The `sources`, and all that the rows of `links` lead to from them."""
    size = len(sources)
    joined = sparse.block_array(
        [[links, sparse.csr_array((size, 1))], [sparse.csr_array(1.0 * sources[None]), None]]
    )
    return np.isin(np.arange(size), breadth_first_order(joined.tocsr(), size, return_predecessors=False))
