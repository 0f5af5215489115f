"""A network's closed loop as equations on one vector of variables, from its traced laws and plants.

Each equation is written once for a group, or for the edges into one, and applied to many rows of variables.
The cost of evaluating the loop, or its Jacobian, is therefore linear in the edges.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import NDArray
from scipy import sparse

from followsuit.engine.affine import affine_rows
from followsuit.engine.points import Points
from followsuit.engine.tape import keys, stack
from followsuit.parameters import Array, Indices

Mask = NDArray[np.bool_]
Binding = tuple[SX, np.ndarray]
"""Symbols, and a row for each place where an equation holds: of variables' indices, or else of numbers."""


class Unsupported(Exception):
    """The loop has something that these equations do not describe. The message says what, as a clause."""


class Role(IntEnum):
    """What a variable is."""

    GIVEN = 0
    """Nothing in the loop moves it: time, the leader, and what follows from those alone."""
    PLANT = 1
    """A state that moves between ticks too."""
    MEMORY = 2
    """A law's state. Under sampling, its rate is its change in a tick, over the tick."""
    SIGNAL = 3
    """A function of other variables at the same instant."""
    INPUT = 4
    """A command, after the actuators' latency."""
    HEARD = 5
    """A part of an agent's message, after a link's delay."""


class Equation:
    """Adds `value` to the `targets` (place, row): to a signal itself, or to the rate of a state."""

    def __init__(self, value: SX, targets: Indices, bindings: Sequence[Binding]) -> None:
        self.value, self.targets, count = ca.densify(value), targets, len(targets)
        used = {symbol.element_hash() for symbol in ca.symvar(self.value)}
        if used - set(keys(stack(*(symbols for symbols, _ in bindings)))):
            raise Unsupported("its equations use signals that the linearisation does not cover")

        def gather(dtype: type) -> tuple[SX, np.ndarray]:
            own = [(s, rows) for s, rows in bindings if np.issubdtype(rows.dtype, dtype) and s.numel()]
            symbols = stack(*(s for s, _ in own))
            rows = np.hstack(
                [np.zeros((count, 0), int), *(np.broadcast_to(r, (count, s.numel())) for s, r in own)]
            )
            chosen = [k for k, key in enumerate(keys(symbols)) if key in used]
            return stack(*(symbols[k] for k in chosen)), rows[:, chosen]

        self.symbols, self.sources = gather(np.integer)
        self.constants, self.numbers = gather(np.floating)
        self._values = self.function(self.value)

    def __call__(self, w: Array) -> Array:
        """(place, row)"""
        return self._values(w)

    def function(self, value: SX) -> Callable[[Array], Array]:
        """Gives a column of its symbols at each place, as (place, row), from the variables."""
        points = Points([self.symbols, self.constants], value)
        return lambda w: points(len(self.targets), w[self.sources].T, self.numbers.T).T

    @cached_property
    def pattern(self) -> tuple[list[int], list[int]]:
        """Which row depends on which symbol, even where the slope is zero."""
        if not self.symbols.numel():
            return [], []
        return ca.jacobian_sparsity(self.value, self.symbols).get_triplet()

    @cached_property
    def slope(self) -> SX:
        """The Jacobian's entries, in the order of `pattern`."""
        jacobian = ca.jacobian(self.value, self.symbols)
        return stack(*(jacobian[row, column] for row, column in zip(*self.pattern, strict=True)))

    @cached_property
    def slopes(self) -> Callable[[Array], Array]:
        return self.function(self.slope)

    def chosen(self, variables: Mask) -> SX:
        """The symbols that stand for any of these variables."""
        return stack(*(self.symbols[int(k)] for k in np.flatnonzero(variables[self.sources].any(axis=0))))

    def affine(self, rows: Mask, variables: Mask) -> bool:
        """Whether the targets among `rows` are affine in the `variables`."""
        found = np.array(affine_rows(self.value, self.chosen(variables)), bool)
        return bool(found[rows[self.targets].any(axis=0)].all())


@dataclass(frozen=True, eq=False)
class Delay:
    """Each of the `targets` is `factor` times its source, `seconds` ago. All four have one length."""

    targets: Indices
    sources: Indices
    seconds: Array
    factor: Array
    carried: bool = False
    """Whether the late value is carried forward along its slope over the last tick."""


class SymbolicLoop:
    """Variables w, and the `steps` that give each signal and each state's rate, in order.

    A delay is taken to first order, from the variables' rates. That is exact where they move steadily.
    """

    def __init__(self) -> None:
        self._roles: list[np.ndarray] = []
        self.size = 0
        self.steps: list[Equation | Delay] = []

    def variables(self, role: Role, count: int, rows: int) -> Indices:
        """New ones, as (count, rows)."""
        self._roles.append(np.full(count * rows, role))
        self.size += count * rows
        return np.arange(self.size - count * rows, self.size).reshape(count, rows)

    def add(self, value: SX, targets: Indices, bindings: Sequence[Binding]) -> Indices:
        if targets.size:
            self.steps.append(Equation(value, targets, bindings))
        return targets

    def delayed(
        self, role: Role, sources: Indices, seconds: Array | float, factor: float = 1.0, carried: bool = False
    ) -> Indices:
        """New variables for the `sources` (count, rows), with a delay for each of the count."""
        targets = self.variables(role, *sources.shape)
        late = np.broadcast_to(np.reshape(seconds, (-1, 1)), sources.shape).ravel()
        self.steps.append(Delay(targets.ravel(), sources.ravel(), late, np.full(late.size, factor), carried))
        return targets

    @cached_property
    def roles(self) -> np.ndarray:
        return np.concatenate(self._roles)

    @cached_property
    def states(self) -> Mask:
        return np.isin(self.roles, (Role.PLANT, Role.MEMORY))

    @cached_property
    def computed(self) -> Mask:
        """The variables that some step sets from others."""
        found = np.zeros(self.size, bool)
        for step in self.steps:
            found[step.targets] = True
        return found & ~self.states

    @cached_property
    def equations(self) -> list[Equation]:
        return [step for step in self.steps if isinstance(step, Equation)]

    @cached_property
    def delays(self) -> list[Delay]:
        return [step for step in self.steps if isinstance(step, Delay)]

    @cached_property
    def lateness(self) -> tuple[Array, Mask]:
        """Each variable's delay, and whether it is carried forward."""
        seconds, carried = np.zeros(self.size), np.zeros(self.size, bool)
        for step in self.delays:
            seconds[step.targets], carried[step.targets] = step.seconds, step.carried
        return seconds, carried

    def evaluate(self, w: Array, rates: Array) -> tuple[Array, Array]:
        """w with all that is `computed` filled in, and the states' rates there, in their places."""
        w, moving = np.where(self.computed, 0.0, w), np.zeros(self.size)
        for step in self.steps:
            if isinstance(step, Delay):
                late = 0 if step.carried else step.seconds * rates[step.sources]
                w[step.targets] = step.factor * (w[step.sources] - late)
            else:
                np.add.at(moving if self.states[step.targets[0, 0]] else w, step.targets, step(w))
        return w, moving

    @cached_property
    def entries(self) -> tuple[Indices, Indices]:
        """The row and the column of each of `slopes`."""
        rows = [each.targets[:, each.pattern[0]].ravel() for each in self.equations]
        columns = [each.sources[:, each.pattern[1]].ravel() for each in self.equations]
        return np.concatenate(rows), np.concatenate(columns)

    def slopes(self, w: Array) -> Array:
        """The entries of the equations' Jacobian. Those in one place add up."""
        return np.concatenate([each.slopes(w).ravel() for each in self.equations])

    def matrix(self, slopes: Array) -> sparse.csr_array:
        return sparse.csr_array((slopes, self.entries), shape=(self.size, self.size))

    @cached_property
    def copies(self) -> sparse.csr_array:
        """The delays' part of the Jacobian, as if they took no time."""
        factor, *places = (
            np.concatenate([getattr(step, name) for step in self.delays])
            for name in ("factor", "targets", "sources")
        )
        return sparse.csr_array((factor, tuple(places)), shape=(self.size, self.size))
