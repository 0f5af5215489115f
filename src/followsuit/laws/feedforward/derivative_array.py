"""The equations that a state and an input meet while they hold an agent on its target."""

import casadi as ca
from casadi import SX

from followsuit.engine.tape import column, keys, stack
from followsuit.plants.arm import Arm
from followsuit.plants.plant import Plant, Symbols


class DerivativeArray:
    """y⁽ᵏ⁾(x, u, u', ...) = target⁽ᵏ⁾ for k < `depth`, in the `variables` x, u, u', ...

    `target` (order, output) holds the target's derivatives. Where the outputs leave the state free, two kinds
    of equation close the array:

    - Spare inputs keep `directions` @ x at `levels`, as if those were further outputs.
    - Zero dynamics obey x⁽ᴺ⁾ = Σ c_k x⁽ᵏ⁾, for N = `depth`. If the target obeys it too and the plant is
      linear, these are the regulator equations. c is `closure`, which is empty if it is not needed.

    For an arm, u stands for the acceleration: that keeps the dynamics out of the derivatives.
    A variable that an equation gives directly is replaced by its value. The rest are `unknown`.
    """

    def __init__(
        self, plant: Plant, p: Symbols, t: SX, target: SX, directions: SX, levels: SX, closure: SX
    ) -> None:
        depth, n, m = target.size1(), len(plant.states), len(plant.inputs)
        x, u = SX.sym("x", n), SX.sym("u", m, depth)
        self.variables, self.t, self.target = stack(x, ca.vec(u)), t, target
        rate = motion(plant, t, x, u[:, 0], p)
        chain = stack(t, x, ca.vec(u[:, :-1])), stack(SX(1), rate, ca.vec(u[:, 1:]))

        def derivatives(value: SX, number: int) -> list[SX]:
            found = [column(value)]
            while len(found) < number:
                found.append(ca.cse(ca.densify(ca.jtimes(found[-1], *chain))))
            return found

        outputs = plant.output(x, p)
        self.relevant = _relevant(x, rate, outputs)
        """The states that the outputs or the other states depend on."""
        sides = derivatives(stack(outputs, directions @ x), depth)
        goals = [stack(target[k, :].T, levels * (k == 0)) for k in range(depth)]
        if closure.numel():
            *lower, highest = derivatives(x[self.relevant], depth + 1)
            sides.append(highest - ca.horzcat(*lower) @ closure)
            goals.append(SX.zeros(len(self.relevant)))
        self.sides, self.goals = stack(*sides), column(stack(*goals))

        self.values = self._with_direct_values()
        """The variables, in the unknowns and the target."""
        self.residual = ca.substitute(self.sides, self.variables, self.values) - self.goals
        used = set(keys(stack(*ca.symvar(self.residual))))
        self.columns = [k for k, key in enumerate(keys(self.variables)) if key in used]
        """Which variables are unknown."""
        self.unknown = stack(*(self.variables[k] for k in self.columns))
        slopes = ca.jacobian(self.residual, self.unknown)
        self.rows = sorted(set(slopes.sparsity().row()))
        """Which equations have an unknown in them."""
        self.slopes = ca.densify(slopes[self.rows, :])
        self.linear = not ca.depends_on(self.slopes, self.unknown)
        self.constant = self.linear and not ca.depends_on(self.slopes, stack(t, ca.vec(target)))

        self.idle = [
            k for k, key in enumerate(keys(self.values)) if key == keys(self.variables[k])[0] not in used
        ]
        """The variables that are in no equation. They are taken as zero."""
        for k in self.idle:
            self.values[k] = 0
        state, effort = self.values[:n], self.values[n : n + m]
        if isinstance(plant, Arm):
            effort = plant.inertial_torque(
                state[:m], effort - plant.disturbed(t, state, SX.zeros(m), p)[m:], p
            )
        self.state, self.input = state, effort

    def _with_direct_values(self) -> SX:
        values, places = SX(self.variables), {key: k for k, key in enumerate(keys(self.variables))}
        for row, key in enumerate(keys(self.sides)):
            if key in places:
                values[places.pop(key)] = self.goals[row]
        return values


def motion(plant: Plant, t: SX, x: SX, u: SX, p: Symbols) -> SX:
    """The rate of the state, under the array's u."""
    return stack(x[u.numel() :], u) if isinstance(plant, Arm) else column(plant.disturbed(t, x, u, p))


def _relevant(x: SX, rate: SX, outputs: SX) -> list[int]:
    """Leaves out the likes of a position, where agents agree on their speed alone."""
    states = list(range(x.numel()))
    while states:
        felt = sorted(set(ca.jacobian(stack(outputs, rate[states]), x).sparsity().get_col()))
        if felt == states:
            break
        states = felt
    return states
