"""Maps each CasADi operation to LLVM instructions on a block of doubles."""

from collections import Counter
from collections.abc import Callable, Iterator

import casadi as ca

from followsuit.engine.llvm.assembly import Assembly
from followsuit.engine.llvm.target import Target
from followsuit.engine.llvm.trigonometry import Angle
from followsuit.engine.tape import Tape

ARITHMETIC = {ca.OP_ADD: "fadd", ca.OP_SUB: "fsub", ca.OP_MUL: "fmul", ca.OP_DIV: "fdiv"}
COMPARISONS = {ca.OP_LT: "olt", ca.OP_LE: "ole", ca.OP_EQ: "oeq", ca.OP_NE: "une"}
INTRINSICS = {
    getattr(ca, f"OP_{name.upper()}"): name for name in ("sqrt", "fabs", "floor", "ceil", "copysign")
}
LIBM = {ca.OP_CONSTPOW: "pow"} | {
    getattr(ca, f"OP_{name.upper()}"): name
    for names in (
        ("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "hypot", "fmod", "remainder", "erf"),
        ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "exp", "expm1", "log", "log1p", "pow"),
    )
    for name in names
}


def _choice(tape: Tape, arguments: tuple[int, ...]) -> tuple[int, int, int] | None:
    """The condition and both values, if these are the terms of the sum that CasADi writes for `if_else`."""
    parts = [tape.operations[k] for k in arguments]
    if parts[0].code == parts[1].code == ca.OP_IF_ELSE_ZERO:
        for yes, no in (parts, parts[::-1]):
            if tape.operations[no.arguments[0]][:2] == (ca.OP_NOT, yes.arguments[:1]):
                return yes.arguments[0], yes.arguments[1], no.arguments[1]
    return None


def _fused(tape: Tape) -> set[int]:
    """The products that only feed a sum: of each sum, the second operand if it is one, or else the first."""
    operations = tape.operations
    uses = Counter(k for operation in operations for k in operation.arguments)
    lone = {k for k, o in enumerate(operations) if o.code in (ca.OP_MUL, ca.OP_SQ) and uses[k] == 1}
    sums = (o.arguments for o in operations if o.code in (ca.OP_ADD, ca.OP_SUB))
    return {b if b in lone else a for a, b in sums if a in lone or b in lone}


class Lowering:
    """A product that only feeds a sum is fused with it. That is decided here and not by LLVM, so that the
    result is the same at every width. Nothing else is relaxed, so NaN and infinity show.
    """

    def __init__(self, code: Assembly, target: Target) -> None:
        self.code, self.target = code, target
        self.masks: dict[str, str] = {}
        self.factors: dict[str, tuple[str, str]] = {}
        self.angles: dict[str, Angle] = {}

    def outputs(self, tape: Tape, read: Callable[[int], str]) -> Iterator[tuple[int, str]]:
        """Yields each output's index and value as soon as it is known. `read` loads a symbol by its key."""
        values: list[str] = []
        fused = _fused(tape)
        self.factors.clear()
        self.angles.clear()
        for place, (code, arguments, value) in enumerate(tape.operations):
            if code == ca.OP_OUTPUT:
                values.append("")
                yield int(value), values[arguments[0]]
            elif code == ca.OP_INPUT:
                values.append(read(int(value)))
            elif code == ca.OP_CONST:
                values.append(self.code.constant(value))
            elif code == ca.OP_ADD and (choice := _choice(tape, arguments)):
                condition, yes, no = (values[k] for k in choice)
                values.append(self.select(self.mask(condition), yes, no))
            elif place in fused:
                values.append(f"product {place}")
                self.factors[values[-1]] = values[arguments[0]], values[arguments[-1]]
            else:
                values.append(self._operation(code, *[values[k] for k in arguments]))

    def mask(self, value: str) -> str:
        """Which lanes are not zero."""
        return self.masks.get(value) or self.compare("une", value, "zeroinitializer")

    def compare(self, kind: str, a: str, b: str) -> str:
        return self.code.emit(f"fcmp {kind} {self.code.vector} {a}, {b}")

    def select(self, mask: str, a: str, b: str) -> str:
        vector = self.code.vector
        value = self.code.emit(f"select {self.code.of('i1')} {mask}, {vector} {a}, {vector} {b}")
        self.code.selections.add(value)
        return value

    def maximum(self, a: str, b: str) -> str:
        """`a` if either is NaN, so that clipping does not hide it."""
        return self.select(self.compare("ogt", b, a), b, a)

    def _truth(self, mask: str) -> str:
        value = self.select(mask, self.code.constant(1), "zeroinitializer")
        self.masks[value] = mask
        return value

    def _operation(self, operation: int, a: str, b: str = "") -> str:
        code, vector = self.code, self.code.vector
        if operation in (ca.OP_ADD, ca.OP_SUB) and (a in self.factors or b in self.factors):
            signed = (lambda v: self._operation(ca.OP_NEG, v)) if operation == ca.OP_SUB else str
            if b in self.factors:
                return code.fma(signed(self.factors[b][0]), self.factors[b][1], a)
            return code.fma(*self.factors[a], signed(b))
        if operation in (ca.OP_SIN, ca.OP_COS) and self.target.inline_sines:
            angle = self.angles.get(a) or self.angles.setdefault(a, Angle(code, a))
            return angle.sine() if operation == ca.OP_SIN else angle.cosine()
        if operation in ARITHMETIC:
            return code.emit(f"{ARITHMETIC[operation]} {vector} {a}, {b}")
        if operation in COMPARISONS:
            return self._truth(self.compare(COMPARISONS[operation], a, b))
        arguments = [a, b] if b else [a]
        if operation in INTRINSICS:
            name = f"llvm.{INTRINSICS[operation]}.v{code.width}f64"
            return code.call(vector, name, *((vector, value) for value in arguments))
        if operation in LIBM:
            return self._library(LIBM[operation], arguments)
        match operation:
            case ca.OP_ASSIGN:
                return a
            case ca.OP_NEG:
                return code.emit(f"fneg {vector} {a}")
            case ca.OP_SQ:
                return self._operation(ca.OP_MUL, a, a)
            case ca.OP_TWICE:
                return self._operation(ca.OP_ADD, a, a)
            case ca.OP_INV:
                return self._operation(ca.OP_DIV, code.constant(1), a)
            case ca.OP_FMAX:
                return self.maximum(a, b)
            case ca.OP_FMIN:
                return self.select(self.compare("olt", b, a), b, a)
            case ca.OP_SIGN:
                unit = self._operation(ca.OP_COPYSIGN, code.constant(1), a)
                return self.select(self.compare("one", a, "zeroinitializer"), unit, a)
            case ca.OP_NOT:
                return self._truth(code.emit(f"xor {code.of('i1')} {self.mask(a)}, splat (i1 true)"))
            case ca.OP_AND | ca.OP_OR:
                name = "and" if operation == ca.OP_AND else "or"
                return self._truth(code.emit(f"{name} {code.of('i1')} {self.mask(a)}, {self.mask(b)}"))
            case ca.OP_IF_ELSE_ZERO:
                return self.select(self.mask(a), b, "zeroinitializer")
        name = next(name for name in dir(ca) if name.startswith("OP_") and getattr(ca, name) == operation)
        raise NotImplementedError(f"The engine cannot compile CasADi's {name}.")

    def _library(self, name: str, arguments: list[str]) -> str:
        code = self.code
        symbol, lanes = self.target.function(name, len(arguments))
        if lanes == 1:
            result = "poison"
            for lane in range(code.width):
                scalars = [code.emit(f"extractelement {code.vector} {a}, i32 {lane}") for a in arguments]
                value = code.call("double", symbol, *(("double", scalar) for scalar in scalars))
                result = code.emit(f"insertelement {code.vector} {result}, double {value}, i32 {lane}")
            return result
        kind, parts = f"<{lanes} x double>", []
        if code.width < lanes:  # The hub's one lane must get the very bits that a block's would.
            pieces = [code.shuffle(a, "poison", code.vector, [0] * lanes) for a in arguments]
            return code.shuffle(
                code.call(kind, symbol, *((kind, piece) for piece in pieces)), "poison", kind, [0]
            )
        for first in range(0, code.width, lanes):
            pieces = [
                code.shuffle(a, "poison", code.vector, [*range(first, first + lanes)]) for a in arguments
            ]
            parts.append(code.call(kind, symbol, *((kind, piece) for piece in pieces)))
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [code.shuffle(a, b, f"<{lanes} x double>", [*range(2 * lanes)]) for a, b in pairs]
            lanes *= 2
        return parts[0]
