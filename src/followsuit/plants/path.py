"""Functions of time: the leader's trajectory, and each agent's own path beside it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.engine.arithmetic import between
from followsuit.engine.packing import Packed
from followsuit.engine.points import Points
from followsuit.engine.program import Buffer, Load
from followsuit.engine.tape import Tape, keys, stack
from followsuit.parameters import Array, Parameters, PerAgent
from followsuit.plants.plant import Symbols


@dataclass(frozen=True, eq=False)
class Pieces:
    """Rows of numbers, each in force for `spacing` seconds from time zero. The last stays in force."""

    spacing: float
    table: Array
    """(piece, column, number)"""

    @property
    def size(self) -> int:
        """How many numbers a piece has."""
        return self.table.shape[2]

    @cached_property
    def digest(self) -> tuple[float, bytes]:
        """Equal for equal pieces."""
        return self.spacing, hashlib.sha256(self.table.tobytes()).digest()

    def load(self, piece: SX, buffer: Buffer, t: SX, p: Symbols) -> Load:
        count, columns, size = self.table.shape
        index = between(ca.floor(t / self.spacing), 0, count - 1)
        return Load(piece, buffer, (index * columns + p.get("column", 0)) * size)

    def at(self, times: Array, column: int = 0) -> Array:
        """(number, time)"""
        return self.table[np.clip(times // self.spacing, 0, len(self.table) - 1).astype(int), column].T

    def padded(self) -> Array:
        """The table as a buffer, which must be longer than a block."""
        return np.append(self.table, np.zeros(8))


class Path(ABC):
    """value(t, p). With `pieces`, p["piece"] is the row that is in force at t.

    p["leader"] holds the rows of the leader's state that the path `follows`.
    """

    parameters: Parameters
    pieces: Pieces | None = None
    follows: tuple[int, ...] = ()

    @abstractmethod
    def value(self, t: SX, p: Symbols) -> SX: ...

    def derivatives(self, time: SX, p: Symbols, order: int, leader: Sequence[SX] = ()) -> list[SX]:
        """The value and its derivatives up to `order`, at any expression `time`.

        `leader` has the rows that the path follows, and as many derivatives of them.
        """
        t, rows = SX.sym("t"), [SX.sym("leader", len(self.follows)) for _ in range(order + 1)]
        found = [SX(self.value(t, {**p, "leader": rows[0]}))]
        for _ in range(order):
            found.append(ca.densify(ca.jtimes(found[-1], stack(t, *rows[:-1]), stack(SX(1), *rows[1:]))))
        return list(ca.substitute(found, [stack(t, *rows)], [stack(SX(time), *leader[: order + 1])]))

    def sample(self, times: ArrayLike, order: int = 0, leader: Callable[[int], Array] | None = None) -> Array:
        """A derivative's numbers: (agent, signal, time), with one agent if nothing is per agent.

        `leader(k)` gives the k-th derivative of the leader's state at those times, as (row, time).
        """
        times, follows = np.asarray(times, dtype=float), list(self.follows)
        p = Packed(self.parameters, sparse=False)
        t, piece = SX.sym("t"), SX.sym("piece", self.pieces.size if self.pieces else 0)
        rows = [SX.sym("leader", len(follows)) for _ in range(order + 1)]
        value = self.derivatives(t, {**p.symbols, "piece": piece}, order, rows)[-1]
        function = Points([t, p.vector, piece, *rows], value)
        motion = [leader(k)[follows] if leader and follows else np.zeros((0, 1)) for k in range(order + 1)]

        def of_agent(agent: int) -> Array:
            pieces = self.pieces.at(times, agent) if self.pieces else np.zeros((0, 1))
            return function(len(times), times[None], p.values[:, [agent]], pieces, *motion)

        return np.array([of_agent(agent) for agent in range(p.values.shape[1])])


class Formulas(Path):
    """An expression of time `t` and of the `leader`'s state, for each agent and signal.

    Their constants become parameters, so agents whose formulas differ only in numbers share the work.
    """

    def __init__(self, t: SX, formulas: list[list[SX]], leader: SX | None = None) -> None:
        self.forms = [dict[tuple, Tape]() for _ in formulas[0]]
        choices, constants = np.zeros((len(formulas), len(self.forms))), dict[str, Array]()
        for agent, row in enumerate(formulas):
            for signal, (formula, forms) in enumerate(zip(row, self.forms, strict=True)):
                tape = Tape.of(formula)
                form = tuple(each[:2] if each.code == ca.OP_CONST else each for each in tape.operations)
                forms.setdefault(form, tape)
                choices[agent, signal] = choice = list(forms).index(form)
                for place, operation in enumerate(tape.operations):
                    if operation.code == ca.OP_CONST:
                        name = f"{signal} {choice} {place}"
                        values = constants.setdefault(name, np.full(len(formulas), operation.value))
                        values[agent] = operation.value
        self.parameters = {name: PerAgent(values) for name, values in {**constants, "form": choices}.items()}
        used = {key for forms in self.forms for tape in forms.values() for key in tape.symbols}
        leader = stack() if leader is None else leader
        self.follows = tuple(row for row, key in enumerate(keys(leader)) if key in used)
        self.symbols = stack(t, *(leader[row] for row in self.follows))

    def value(self, t: SX, p: Symbols) -> SX:
        def formula(signal: int, choice: int, tape: Tape) -> SX:
            value = tape.rebuild(lambda place, _: p.get(f"{signal} {choice} {place}"))
            value = ca.substitute(value, self.symbols, stack(t, p.get("leader", stack())))
            return ca.if_else(p["form"][signal] == choice, value, 0)

        return stack(
            *(
                sum(formula(signal, choice, tape) for choice, tape in enumerate(forms.values()))
                for signal, forms in enumerate(self.forms)
            )
        )


class Spline(Path):
    """Polynomials on even knots: the same for all, or one for each agent."""

    def __init__(self, spacing: float, coefficients: Array) -> None:
        """`coefficients` is (piece, agent, power, signal), lowest power first, in the piece's own time."""
        count, agents, _, self.signals = coefficients.shape
        starts = np.broadcast_to(spacing * np.arange(count)[:, None, None], (count, agents, 1))
        self.pieces = Pieces(spacing, np.dstack([starts, coefficients.reshape(count, agents, -1)]))
        self.parameters = {"column": PerAgent(np.arange(agents))} if agents > 1 else {}

    def value(self, t: SX, p: Symbols) -> SX:
        total = SX(0)
        for power in reversed(ca.vertsplit(p["piece"][1:], self.signals)):
            total = total * (t - p["piece"][0]) + power
        return total
