"""Finds what an integrator could step over in an expression: jumps, corners and narrow smooth features."""

import math
from functools import cache

import casadi as ca
from casadi import SX

from followsuit.engine.integration.control import finite, largest
from followsuit.engine.integration.features import Feature, Shape
from followsuit.engine.integration.switches import Corner, Switch
from followsuit.engine.tape import Tape, keys, stack

JUMPS = {ca.OP_SIGN, ca.OP_LT, ca.OP_LE, ca.OP_FLOOR, ca.OP_CEIL}
BRANCHES = {ca.OP_ATAN2, ca.OP_COPYSIGN}
"""They jump too, and vary between their jumps."""
CORNERS = {ca.OP_FABS, ca.OP_FMIN, ca.OP_FMAX}
WAVES = {ca.OP_SIN, ca.OP_COS, ca.OP_TAN}
BENDS = {ca.OP_EXP, ca.OP_EXPM1, ca.OP_SINH, ca.OP_COSH, ca.OP_TANH, ca.OP_ERF, ca.OP_ATAN, ca.OP_ASINH}
POWERS = {ca.OP_POW, ca.OP_CONSTPOW}
QUOTIENTS = {ca.OP_DIV, ca.OP_INV}
WATCHED = JUMPS | BRANCHES | CORNERS | WAVES | BENDS | POWERS | QUOTIENTS
MOST_SLIDING = 16
"""Further jumps on the state are not held: sliding costs the cube of their number."""
LONG = 300
"""The size of an argument with more operations than this is not worth the time to compile it."""
SLACK = 4
"""In tolerances: how far below zero the argument of a root may be, and count as zero."""

TIME, STATE, OTHER = 1, 2, 4


@cache
def _partials(code: int, count: int) -> ca.Function:
    x = SX.sym("x", count)
    value = (SX.unary if count == 1 else SX.binary)(code, *x.nonzeros())
    return ca.Function("partials", [x], [ca.densify(ca.gradient(value, x))])


class Survey:
    """`values` again, with a symbol for each of its `switches`, and with its `corners` and `features`.

    `others` are symbols that vary through a step at rates that are not known. They are given where many
    lanes share a step, and it would cost too much to end that step on every corner of a state.
    `scale` is the magnitude of each of `y`.
    """

    def __init__(self, values: SX, t: SX, y: SX, others: SX | None, scale: SX, tolerance: SX) -> None:
        self.switches: list[Switch] = []
        """Inner ones first."""
        self.corners: list[Corner] = []
        self.features: list[Feature] = []
        self._tape, self._shared, self._tolerance = Tape.of(values), others is not None, tolerance
        others = stack() if others is None else others
        sources = ((TIME, t), (STATE, y), (OTHER, others))
        self._sources = {key: source for source, symbols in sources for key in keys(symbols)}
        self._scales, self._largest = dict(zip(keys(y), scale.nonzeros(), strict=True)), largest(scale)
        self._nodes: dict[int, SX] = {}
        self._sizes: dict[bool, dict[int, SX]] = {False: {}, True: {}}
        self._seen: set[object] = set()
        self._classify()
        found = any(
            o.code in WATCHED | {ca.OP_SQRT} and self._inputs[k] for k, o in enumerate(self._tape.operations)
        )
        self.values = self._tape.rebuild(self._change) if found else values

    def _classify(self) -> None:
        """For each operation: what its inputs and its result vary with, and what that result feeds."""
        operations = self._tape.operations
        self._inputs, self._varies, self._length = list[int](), list[int](), list[int]()
        self._plain, self._positive, self._held = list[bool](), list[bool](), set[int]()
        sliding = 0
        for place, (code, arguments, value) in enumerate(operations):
            inputs = self._sources.get(int(value), 0) if code == ca.OP_INPUT else 0
            for k in arguments:
                inputs |= self._varies[k]
            if code in JUMPS | BRANCHES and inputs and not inputs & OTHER:
                sliding += bool(inputs & STATE)
                if not inputs & STATE or sliding <= MOST_SLIDING:
                    self._held.add(place)
            varies = 0 if place in self._held and code in JUMPS else inputs
            self._inputs.append(inputs)
            self._varies.append(varies)
            self._length.append(varies and min(1 + sum(self._length[k] for k in set(arguments)), LONG))
            # Whether it varies other than through exponentials, and whether it cannot be negative.
            plain = not arguments or any(self._plain[k] for k in arguments)
            self._plain.append(bool(varies) and plain and code not in (ca.OP_EXP, ca.OP_COSH))
            signs = [self._positive[k] for k in arguments]
            self._positive.append(
                code in (ca.OP_SQ, ca.OP_FABS, ca.OP_EXP, ca.OP_SQRT)
                or (code == ca.OP_CONST and value >= 0)
                or (code in (ca.OP_ADD, ca.OP_MUL, ca.OP_DIV) and all(signs))
                or (code == ca.OP_FMAX and any(signs))
            )
        self._nested, self._decides, self._levels = set[int](), set[int](), set[int]()
        for place in reversed(range(len(operations))):
            code, arguments, _ = operations[place]
            if place in self._nested or code in WATCHED:
                self._nested.update(
                    arguments[1:] if code == ca.OP_DIV and place not in self._nested else arguments
                )
            if place in self._decides or place in self._held:
                self._decides.update(arguments)
            if place in self._levels or (code in JUMPS | CORNERS and self._inputs[place]):
                self._levels.update(arguments)

    def _change(self, place: int, arguments: list[SX]) -> SX | None:
        code, places, _ = self._tape.operations[place]
        self._nodes.update(zip(places, arguments, strict=True))
        if not self._inputs[place]:
            return None
        if code in JUMPS | BRANCHES:
            return self._jump(place, arguments[0], arguments[-1])
        # A square within a level turns back as |x| does, and a steep one is no parabola along the step.
        if code in CORNERS or (code == ca.OP_SQ and place in self._levels and not self._positive[places[0]]):
            loose = self._shared and self._inputs[place] & STATE
            exact = place in self._decides and code in CORNERS
            self._corner(place, located=not self._inputs[place] & OTHER and (exact or not loose))
            return None
        self._smooth(place, arguments[0], arguments[-1])
        if code == ca.OP_SQRT or code in POWERS:
            return self._root(place, arguments)
        return None

    def _difference(self, place: int) -> tuple[SX, tuple[int, ...]]:
        """What is zero where the operation switches, and the operations that it is made of."""
        code, places, _ = self._tape.operations[place]
        if code in BRANCHES:
            places = places[:1] if code == ca.OP_ATAN2 else places[1:]
        nodes = [self._nodes[k] for k in places]
        difference = nodes[1] - nodes[0] if len(nodes) == 2 else nodes[0]
        return difference, tuple(k for k in places if not self._nodes[k].is_zero())

    def _first(self, *key: object) -> bool:
        first = key not in self._seen
        self._seen.add(key)
        return first

    def _jump(self, place: int, a: SX, b: SX) -> SX | None:
        code, on_state = self._tape.operations[place].code, bool(self._inputs[place] & STATE)
        argument, parts = self._difference(place)
        whole = code in (ca.OP_FLOOR, ca.OP_CEIL)
        if whole and self._inputs[place] != TIME:
            self.features.append(Feature(Shape.STAIR, argument))
        if place not in self._held:
            self._corner(place, located=False)
            return None
        size = sum(map(self._size, parts), SX(0))

        def hold(kind: int, argument: SX) -> SX:
            self.switches.append(Switch(kind, argument, SX.sym("held"), on_state, size))
            return self.switches[-1].held

        def floor(x: SX) -> SX:
            if not on_state:
                return hold(ca.OP_FLOOR, x)
            nearest = hold(ca.OP_FLOOR, x + 0.5)  # Close to it, the floor is a jump like any other.
            return nearest + (hold(ca.OP_LE, x - nearest) - 1) / 2

        match code:
            case ca.OP_LT | ca.OP_LE:
                return (1 + hold(code, argument)) / 2
            case ca.OP_FLOOR:
                return floor(a)
            case ca.OP_CEIL:
                return -floor(-a)
            case ca.OP_COPYSIGN:
                return ca.fabs(a) * hold(ca.OP_LE, b)
            case ca.OP_ATAN2:
                self._feature(Shape.POLE, place, a * a + b * b)
                turn = ca.if_else(b < 0, -1, 1)
                return ca.atan2(turn * a, turn * b) + (b < 0) * math.pi * hold(ca.OP_LE, a)
        return hold(code, argument)

    def _corner(self, place: int, located: bool) -> None:
        code, inputs = self._tape.operations[place].code, self._inputs[place]
        argument, parts = self._difference(place)
        size = sum(map(self._size if located else self._rough_size, parts), SX(0))
        if whole := code in (ca.OP_FLOOR, ca.OP_CEIL):
            argument = ca.sin(math.pi * argument)
        if self._first("corner", frozenset(parts), whole, located):
            share = 1e-6 if inputs == TIME else 1e-3
            self.corners.append(
                Corner(argument, (share * self._tolerance + 1e-14) * size, located, code in JUMPS | BRANCHES)
            )

    def _smooth(self, place: int, a: SX, b: SX) -> None:
        code, places, _ = self._tape.operations[place]
        first, last, nested = places[0], places[-1], place in self._nested
        if code in WAVES:
            phase = self._inputs[place] != TIME and not nested
            self._feature(Shape.PHASE if phase else Shape.WAVE, first, a)
        elif code in BENDS:
            self._feature(Shape.BEND, first, a)
        elif code in QUOTIENTS and self._plain[last]:
            self._feature(Shape.POLE, last, b)
        elif code in POWERS:
            if self._varies[last]:
                self._feature(Shape.BEND, place, b * ca.log(ca.fabs(a)))
            elif not (b.is_constant() and abs(float(b)) < 20):
                self._feature(Shape.BEND, place, b * (a * a - 1) / 2)  # As b log|a|, where that is small.
            if self._plain[first] and (nested or not (b.is_constant() and float(b) > 0)):
                self._feature(Shape.POLE, first, a)
        elif nested and code in (ca.OP_SQRT, ca.OP_LOG) and self._plain[first]:
            self._feature(Shape.POLE, first, a)
        elif nested and code in (ca.OP_ASIN, ca.OP_ACOS, ca.OP_HYPOT):
            self._feature(Shape.POLE, place, a * a + b * b if code == ca.OP_HYPOT else 1 - a * a)

    def _feature(self, shape: Shape, place: int, argument: SX) -> None:
        """`argument` is the result of the operation at `place`, or is made of that operation's inputs."""
        if not self._first(shape, place, place in self._nodes):
            return
        noise = SX(0)
        if shape is Shape.POLE and place in self._nodes:
            noise = 1e-14 * self._rough_size(place, True)
        elif shape is Shape.POLE:
            noise = sum(
                (1e-7 * self._rough_size(k, True)) ** 2 for k in self._tape.operations[place].arguments
            )
        self.features.append(Feature(shape, argument, noise))

    def _root(self, place: int, arguments: list[SX]) -> SX | None:
        """A state that drains to zero ends up within its error of it, on either side."""
        code, (base, *_), _ = self._tape.operations[place]
        if self._positive[base] or not self._varies[base] or self._length[base] == LONG:
            return None
        a, *exponent = arguments
        near = a > -SLACK * self._tolerance * self._size(base)
        if not exponent:
            return ca.sqrt(ca.if_else(near, ca.fmax(a, 0), a))
        fractional = ca.logic_and(exponent[0] > 0, exponent[0] != ca.floor(exponent[0]))
        return SX.binary(code, ca.if_else(ca.logic_and(near, fractional), ca.fmax(a, 0), a), exponent[0])

    def _rough_size(self, place: int, noisy: bool = False) -> SX:
        return self._size(place, noisy) if self._length[place] < LONG else SX(0)

    def _size(self, place: int, noisy: bool = False) -> SX:
        """How far a result moves if the states move by their scales, and other numbers by their values.

        With `noisy`, the others move by the largest scale too: a difference of states has their rounding.
        """
        sizes = self._sizes[noisy]
        operations, needed, waiting = self._tape.operations, set[int](), [place]
        while waiting:
            if (k := waiting.pop()) not in needed and k not in sizes:
                needed.add(k)
                waiting += operations[k].arguments if self._varies[k] else ()
        for k in sorted(needed):
            code, arguments, value = operations[k]
            if code == ca.OP_INPUT and value in self._scales:
                size = self._scales[int(value)]
            elif code == ca.OP_INPUT and noisy and self._varies[k] == OTHER:
                size = ca.fabs(self._nodes[k]) + self._largest
            elif not arguments or not self._varies[k] or code in JUMPS:
                size = ca.fabs(self._nodes[k])
            elif code in (ca.OP_ADD, ca.OP_SUB, ca.OP_NEG, ca.OP_FABS):
                size = sum(sizes[j] for j in arguments)
            else:
                partials = _partials(code, len(arguments))(stack(*(self._nodes[j] for j in arguments)))
                size = ca.dot(ca.fabs(partials), stack(*(sizes[j] for j in arguments)))
                if code not in (ca.OP_MUL, ca.OP_SQ):
                    size = finite(size) + ca.fabs(self._nodes[k])
            sizes[k] = size
        return sizes[place]
