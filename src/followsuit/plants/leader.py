"""The leader: node 0, which hears nobody."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Self

import casadi as ca
import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.engine.packing import constants
from followsuit.engine.points import Points
from followsuit.parameters import Array, Parameters
from followsuit.plants.path import Path, Pieces
from followsuit.plants.plant import Expression, Plant, Symbols, rate_of


class Leader(ABC):
    """x_0 = state(t, z, p), where the leader's own state z starts at `initial` and may be empty."""

    initial: Array
    parameters: Parameters
    pieces: Pieces | None = None
    """If set, p["piece"] is the row that is in force at t."""
    others: tuple[str, ...] = ()
    """The labels of the rows of x_0 that come after those that the agents share."""

    @abstractmethod
    def state(self, t: SX, z: SX, p: Symbols) -> SX:
        """x_0: its values of the signals that the agents share, then its `others`."""

    def rate(self, t: SX, z: SX, p: Symbols) -> SX:
        """dz/dt."""
        return SX(0, 1)

    def derivative(self, value: SX, t: SX, z: SX, p: Symbols) -> SX:
        """The rate of an expression of the symbols t and z, along the leader's path."""
        return ca.jtimes(value, ca.vertcat(t, z), ca.vertcat(1, self.rate(t, z, p)))

    def start(self) -> Array:
        """x_0 at time zero."""
        return self.states([0.0])[:, 0]

    def states(self, times: ArrayLike, order: int = 0) -> Array:
        """x_0, or one of its derivatives, as (signal, time). The times ascend, from zero or later."""
        return self.motion(times, order + 1)[-1]

    def own_states(self, times: Array) -> Array:
        """z, as (state, time)."""
        if not (len(self.initial) and times[-1] > 0):
            return np.repeat(self.initial[:, None], len(times), axis=1)
        t, z = SX.sym("t"), SX.sym("z", len(self.initial))
        rate = ca.densify(self.rate(t, z, constants(self.parameters)))
        return _preview(ca.Function("rate", [ca.vertcat(z, t)], [rate]), self.initial, times)

    def motion(self, times: ArrayLike, depth: int, own: Array | None = None) -> Array:
        """x_0 and its derivatives below the order `depth`, as (order, signal, time). `own` replaces z."""
        times = np.asarray(times, dtype=float)
        p = constants(self.parameters)
        piece = self.pieces.at(times) if self.pieces else np.zeros((0, len(times)))
        t, z, p["piece"] = SX.sym("t"), SX.sym("z", len(self.initial)), SX.sym("piece", len(piece))
        values, own = [self.state(t, z, p)], self.own_states(times) if own is None else own
        for _ in range(depth - 1):
            values.append(ca.cse(self.derivative(values[-1], t, z, p)))
        found = Points([t, z, p["piece"]], ca.vertcat(*values))(len(times), times[None], own, piece)
        return found.reshape(depth, -1, len(times))


def _preview(rate: ca.Function, initial: Array, times: Array) -> Array:
    """A leader's course, for checks that must not wait for a compiler. Where LSODA gives up, as it does
    when friction sticks, the last state that it reached is held.
    """
    from scipy.integrate import ODEintWarning, odeint

    (buffer, evaluate), point, found = rate.buffer(), np.zeros(len(initial) + 1), np.zeros(len(initial))
    buffer.set_arg(0, point.data)
    buffer.set_res(0, found.data)

    def slope(state: Array, t: float) -> Array:
        point[:-1], point[-1] = state, t
        evaluate()
        return found

    with warnings.catch_warnings(action="ignore", category=ODEintWarning):
        states, log = odeint(slope, initial, [0, *times], full_output=True)
    reached = np.logical_and.accumulate((log["tcur"] >= times) | (times == 0)).sum()
    return states[np.minimum(np.arange(1, len(states)), reached)].T


class FreeLeader(Leader):
    """Follows a plant, with an expression for each input or with none. No parameter is per agent.

    Its state is the plant's shared signals, then `rates` derivatives of them, then the plant's other states.
    """

    def __init__(
        self,
        plant: Plant,
        initial: ArrayLike,
        parameters: Parameters,
        inputs: Sequence[Expression] = (),
        rates: int = 0,
    ) -> None:
        self.plant, self.initial, self.parameters = plant, np.asarray(initial, dtype=float), parameters
        self.inputs, self.rates = tuple(inputs), rates
        self.others = tuple(name for name in plant.states if name not in plant.shared)

    def state(self, t: SX, z: SX, p: Symbols) -> SX:
        parts = [self.plant.share(z, p)]
        for _ in range(self.rates):
            parts.append(self.derivative(parts[-1], t, z, p))
        return ca.vertcat(*parts, *(z[self.plant.states.index(name)] for name in self.others))

    def rate(self, t: SX, z: SX, p: Symbols) -> SX:
        values = {**self.plant.named(z, p), "t": t} if self.inputs else {}
        u = (
            ca.vertcat(*(each(values) for each in self.inputs))
            if values
            else SX.zeros(len(self.plant.inputs))
        )
        return rate_of(self.plant, t, z, u, p)


class Trajectory(Leader):
    """Follows path(t, p), which gives the outputs. Its state is those, then `rates` derivatives of them."""

    def __init__(
        self, path: Callable[[SX, Symbols], SX], *, rates: int = 0, parameters: Parameters | None = None
    ) -> None:
        self.path, self.rates = path, rates
        self.initial, self.parameters = np.zeros(0), parameters or {}

    @classmethod
    def along(cls, path: Path, *, rates: int = 0) -> Self:
        leader = cls(path.value, rates=rates, parameters=path.parameters)
        leader.pieces = path.pieces
        return leader

    def state(self, t: SX, z: SX, p: Symbols) -> SX:
        parts = [SX(self.path(t, p))]
        for _ in range(self.rates):
            parts.append(ca.jacobian(parts[-1], t))
        return ca.vertcat(*parts)
