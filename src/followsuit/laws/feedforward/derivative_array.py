"""The equations that a state and an input meet while they hold an agent on its target."""

from typing import NamedTuple

import casadi as ca
from casadi import SX

from followsuit.engine.tape import column, keys, stack
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Plant, Symbols


class ArrayShape(NamedTuple):
    """Which equations the array has."""

    depth: int
    held: tuple[int, ...]
    """The outputs that are held on target."""
    spare: tuple[tuple[bool, ...], ...] = ()
    """For each spare direction, the states that take part in it."""
    integrated: tuple[int, ...] = ()
    closed: bool = False


class Given(NamedTuple):
    """What the equations take as known, in the order in which the solver takes it."""

    t: SX
    step: SX
    before: SX
    target: SX
    directions: SX
    levels: SX
    closure: SX

    def flat(self) -> SX:
        return stack(*map(column, self))


class DerivativeArray:
    """y⁽ᵏ⁾(x, u, u', ...) = target⁽ᵏ⁾ for k < N, the depth, in the `variables` x, u, u', ...

    Where those leave the state free, further equations fix it:

    - Spare inputs keep `directions` @ x at `levels`, as if those were outputs too.
    - Stable zero dynamics are integrated: some states obey x - step x' = `before`, an implicit Euler step.
    - Other zero dynamics obey x⁽ᴺ⁾ = Σ c_k x⁽ᵏ⁾, where c is the `closure`. If the target obeys that too
      and the plant is linear, these are the regulator equations.

    For an arm, u stands for the acceleration, which keeps the dynamics out of the derivatives.
    A variable that an equation gives directly is replaced by its value. The rest are `unknown`.
    """

    def __init__(self, plant: Plant, p: Symbols, shape: ArrayShape) -> None:
        depth, n, m, spare = shape.depth, len(plant.states), len(plant.inputs), len(shape.spare)
        sizes = (1, 1), (1, 1), (len(shape.integrated), 1), (depth, len(plant.outputs)), (spare, n)
        given = self.given = Given(
            *(SX.sym("given", *size) for size in (*sizes, [spare], [depth * shape.closed]))
        )
        x, u = SX.sym("x", n), SX.sym("u", m, depth)
        self.variables, rate = stack(x, ca.vec(u)), motion(plant, given.t, x, u[:, 0], p)
        chain = stack(given.t, x, ca.vec(u[:, :-1])), stack(SX(1), rate, ca.vec(u[:, 1:]))

        def derivatives(value: SX, number: int) -> list[SX]:
            found = [column(value)]
            while len(found) < number:
                found.append(ca.cse(ca.densify(ca.jtimes(found[-1], *chain))))
            return found

        outputs = plant.output(x, p)[list(shape.held)]
        self.relevant = relevant_states(x, rate, outputs)
        extra = (ca.dot(given.directions[k, :].T * ca.DM(mask), x) for k, mask in enumerate(shape.spare))
        sides = derivatives(stack(outputs, *extra), depth)
        goals = [stack(given.target[k, list(shape.held)].T, given.levels * (k == 0)) for k in range(depth)]
        sides += [x[k] - given.step * rate[k] for k in shape.integrated]
        goals.append(given.before)
        if shape.closed:
            *lower, highest = derivatives(x[self.relevant], depth + 1)
            sides.append(highest - ca.horzcat(*lower) @ given.closure)
            goals.append(SX.zeros(len(self.relevant)))
        self.sides = stack(*sides)
        self._eliminate(column(stack(*goals)))

        self.state, self.input = self.values[:n], self.values[n : n + m]
        self.rate = ca.substitute(rate, self.variables, self.values)
        if isinstance(plant, Arm):
            unforced = plant.disturbed(given.t, self.state, SX.zeros(m), p)[m:]
            self.input = plant.inertial_torque(self.state[:m], self.input - unforced, p)

    def _eliminate(self, goals: SX) -> None:
        self.values, places = SX(self.variables), {key: k for k, key in enumerate(keys(self.variables))}
        """The variables, in the unknowns and what is given."""
        for row, key in enumerate(keys(self.sides)):
            if key in places:
                self.values[places.pop(key)] = goals[row]
        self.residual = ca.substitute(self.sides, self.variables, self.values) - goals
        used = {symbol.element_hash() for symbol in ca.symvar(self.residual)}
        self.columns = [k for key, k in places.items() if key in used]
        """Which variables are unknown."""
        self.idle = [k for key, k in places.items() if key not in used]
        """Which are in no equation. They are taken as zero."""
        for k in self.idle:
            self.values[k] = 0
        self.unknown = stack(*(self.variables[k] for k in self.columns))
        slopes = ca.jacobian(self.residual, self.unknown)
        self.rows = sorted(set(slopes.sparsity().row()))
        """Which equations have an unknown in them."""
        self.slopes = ca.densify(slopes[self.rows, :])
        self.linear = not ca.depends_on(self.slopes, self.unknown)
        self.constant = self.linear and not ca.depends_on(self.slopes, stack(*map(column, self.given[:4])))


def motion(plant: Plant, t: SX, x: SX, u: SX, p: Symbols) -> SX:
    """The rate of the state, under the array's u."""
    return stack(x[u.numel() :], u) if isinstance(plant, Arm) else column(plant.disturbed(t, x, u, p))


def relevant_states(x: SX, rate: SX, outputs: SX) -> list[int]:
    """Those that the outputs or other such states depend on: not a position, if only the speed matters."""
    states = list(range(x.numel()))
    while states:
        felt = sorted(set(ca.jacobian_sparsity(stack(outputs, rate[states]), x).get_col()))
        if felt == states:
            break
        states = felt
    return states
