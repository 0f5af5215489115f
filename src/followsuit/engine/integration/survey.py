"""Finds what an integrator could step over in an expression: jumps, corners and narrow smooth features."""

import math

import casadi as ca
from casadi import SX

from followsuit.engine.integration import dependence as on
from followsuit.engine.integration.control import largest
from followsuit.engine.integration.features import Feature, FeatureKind
from followsuit.engine.integration.sizes import Sizes
from followsuit.engine.integration.switches import Corner, Switch
from followsuit.engine.tape import Tape, stack

HIGH_POWER = 12
"""From here on, a power of a sine is a train of pulses."""
SLACK = 4
"""In tolerances: how far below zero the argument of a root may be, and count as zero."""


class Survey:
    """`values` again, with a symbol for each of its `switches`, and with its `corners` and `features`.

    `others` are symbols that vary through a step at rates that are not known. They are given where many
    lanes share a step, and it would cost too much to end that step on every corner of a state.
    `scale` is the magnitude of each of `y`.
    """

    def __init__(self, values: SX, t: SX, y: SX, others: SX | None, scale: SX, tolerance: SX) -> None:
        tape, self._shared, self._tolerance = Tape.of(values), others is not None, tolerance
        others = stack() if others is None else others
        self._operations, self._facts = tape.operations, on.Dependence(tape, t, y, others)
        self._nodes: dict[int, SX] = {}
        self._sizes = Sizes(tape, self._facts, self._nodes, y, scale)
        # What is heard is a difference of states, and has their rounding errors.
        heard = stack(y, others), stack(scale, ca.fabs(others) + largest(scale))
        self._rounding = Sizes(tape, self._facts, self._nodes, *heard)

        self.switches: list[Switch] = []
        """Inner ones first."""
        self.steep = False
        """Whether there is a root of the state, whose slope has no bound at zero."""
        self._surfaces: set[frozenset[int]] = set()
        self._corners: dict[tuple[frozenset[int], bool, bool], Corner] = {}
        self._features: dict[tuple[FeatureKind, int, bool], Feature] = {}
        self._powers = {base: n for base, n in sorted(self._facts.power.values()) if n >= HIGH_POWER}
        watched = on.WATCHED | {ca.OP_SQRT}
        found = any(o.code in watched and self._facts.inputs[k] for k, o in enumerate(tape.operations))
        self.values = tape.rebuild(self._change) if found or self._powers else values
        for base, n in self._powers.items():
            self._power(base, self._nodes[base], SX(n))
        self.features = list(self._features.values())
        self.corners = [
            c for (parts, whole, _), c in self._corners.items() if whole or parts not in self._surfaces
        ]

    def _change(self, place: int, arguments: list[SX]) -> SX | None:
        (code, places, _), facts = self._operations[place], self._facts
        self._nodes.update(zip(places, arguments, strict=True))
        if not (inputs := facts.inputs[place]):
            return None
        if code in on.JUMPS | on.BRANCHES:
            return self._jump(place, arguments[0], arguments[-1])
        # A square within a level turns back as |x| does, and a steep one is no parabola along the step.
        turns = code == ca.OP_SQ and place in facts.in_level and not facts.positive[places[0]]
        if code in on.CORNERS or turns:
            decides, costly = place in facts.in_held and not turns, self._shared and inputs & on.STATE
            self._corner(place, located=not inputs & on.OTHER and (decides or not costly))
            return None
        self._smooth(place, arguments[0], arguments[-1])
        return self._root(place, *arguments) if code == ca.OP_SQRT or code in on.POWERS else None

    def _level(self, place: int) -> tuple[SX, frozenset[int]]:
        """What is zero where the operation switches, and the operations that it is the difference of."""
        code, places, _ = self._operations[place]
        if code in on.BRANCHES:
            places = places[:1] if code == ca.OP_ATAN2 else places[1:]
        nodes = [self._nodes[k] for k in places]
        level = nodes[1] - nodes[0] if len(nodes) == 2 else nodes[0]
        return level, frozenset(k for k in places if not self._nodes[k].is_zero())

    def _jump(self, place: int, a: SX, b: SX) -> SX | None:
        code, inputs = self._operations[place].code, self._facts.inputs[place]
        (level, parts), on_state = self._level(place), bool(inputs & on.STATE)
        whole = code in (ca.OP_FLOOR, ca.OP_CEIL)
        if whole and inputs != on.TIME:
            self._features[FeatureKind.STAIR, place, False] = Feature(FeatureKind.STAIR, level)
        if place not in self._facts.held:
            self._corner(place, located=False)
            return None
        if on_state and not whole:
            self._surfaces.add(parts)

        def hold(kind: int, argument: SX) -> SX:
            self.switches.append(
                Switch(kind, argument, SX.sym("held"), on_state, self._sizes.of(*sorted(parts)))
            )
            return self.switches[-1].held

        def floor(x: SX) -> SX:
            if not on_state:
                return hold(ca.OP_FLOOR, x)
            nearest = hold(ca.OP_FLOOR, x + 0.5)  # Close to it, the floor is a jump like any other.
            return nearest + (hold(ca.OP_LE, x - nearest) - 1) / 2

        match code:
            case ca.OP_LT | ca.OP_LE:
                return (1 + hold(code, level)) / 2
            case ca.OP_FLOOR:
                return floor(a)
            case ca.OP_CEIL:
                return -floor(-a)
            case ca.OP_COPYSIGN:
                return ca.fabs(a) * hold(ca.OP_LE, b)
            case ca.OP_ATAN2:
                self._radius(place, a * a + b * b)
                turn = ca.if_else(b < 0, -1, 1)
                return ca.atan2(turn * a, turn * b) + (b < 0) * math.pi * hold(ca.OP_LE, a)
        return hold(code, level)

    def _corner(self, place: int, located: bool) -> None:
        code, (level, parts) = self._operations[place].code, self._level(place)
        size = (self._sizes.of if located else self._sizes.of_short)(*sorted(parts))
        if whole := code in (ca.OP_FLOOR, ca.OP_CEIL):
            level = ca.sin(math.pi * level)
        slack = ((1e-6 if self._facts.inputs[place] == on.TIME else 1e-3) * self._tolerance + 1e-14) * size
        key, jumps = (parts, whole, located), code in on.JUMPS | on.BRANCHES
        if jumps or key not in self._corners:
            self._corners[key] = Corner(level, slack, located, jumps)

    def _smooth(self, place: int, a: SX, b: SX) -> None:
        (code, places, _), facts = self._operations[place], self._facts
        first, last, nested = places[0], places[-1], place in facts.nested
        if code in on.WAVES:
            shape = FeatureKind.WAVE if nested or facts.inputs[place] == on.TIME else FeatureKind.PHASE
            self._features[shape, first, True] = Feature(shape, a)
        elif code in on.BENDS:
            self._features[FeatureKind.BEND, first, True] = Feature(FeatureKind.BEND, a)
        elif code in on.QUOTIENTS:
            self._pole(last)
        elif code in on.POWERS:
            if facts.varies[last]:
                self._features[FeatureKind.BEND, place, False] = Feature(
                    FeatureKind.BEND, b * ca.log(ca.fabs(a))
                )
            elif not (b.is_constant() and abs(float(b)) < HIGH_POWER):
                self._power(place, a, b)
            if nested or not (b.is_constant() and float(b) > 0):
                self._pole(first)
        elif nested and code in (ca.OP_SQRT, ca.OP_LOG):
            self._pole(first)
        elif nested and code in (ca.OP_ASIN, ca.OP_ACOS, ca.OP_HYPOT):
            self._radius(place, a * a + b * b if code == ca.OP_HYPOT else 1 - a * a)

    def _power(self, place: int, base: SX, exponent: SX) -> None:
        """The argument is close to the power's logarithm, where that is small."""
        self._features[FeatureKind.BEND, place, False] = Feature(
            FeatureKind.BEND, exponent * (base * base - 1) / 2
        )

    def _noise(self, place: int) -> SX:
        """A movement of the result that the states' errors could explain."""
        varies = self._facts.varies[place]
        share = 1e-14 if varies == on.TIME else 2 * self._tolerance
        rounding = 1e-14 * self._rounding.of_short(place) if varies & on.OTHER else 0
        return share * self._sizes.of_short(place) + rounding

    def _pole(self, place: int) -> None:
        if self._facts.direct[place]:  # An exponential has a feature of its own.
            self._features[FeatureKind.POLE, place, True] = Feature(
                FeatureKind.POLE, self._nodes[place], self._noise(place)
            )

    def _radius(self, place: int, square: SX) -> None:
        """The operation turns sharply where this `square` of its arguments nears zero."""
        noise = sum(self._noise(k) ** 2 for k in self._operations[place].arguments)
        self._features[FeatureKind.POLE, place, False] = Feature(FeatureKind.POLE, square, noise)

    def _root(self, place: int, a: SX, exponent: SX | None = None) -> SX | None:
        """A state that drains to zero ends up within its error of it, on either side."""
        (code, (base, *_), _), facts = self._operations[place], self._facts
        whole = exponent is not None and exponent.is_constant() and not 0 < float(exponent) < 1
        self.steep |= facts.varies[base] > on.TIME and not whole
        if facts.positive[base] or not 0 < facts.length[base] < on.LONG:
            return None
        near = a > -SLACK * self._tolerance * self._sizes.of(base)
        if exponent is None:
            return ca.sqrt(ca.if_else(near, ca.fmax(a, 0), a))
        fractional = ca.logic_and(exponent > 0, exponent != ca.floor(exponent))
        return SX.binary(code, ca.if_else(ca.logic_and(near, fractional), ca.fmax(a, 0), a), exponent)
