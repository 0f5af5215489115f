"""Maps each operation to LLVM instructions on a block of doubles."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import casadi as ca

from followsuit.engine.instructions import Op, instructions
from followsuit.engine.llvm.assembly import Assembly
from followsuit.engine.maths.functions import FUNCTIONS, definition
from followsuit.engine.tape import Tape

ARITHMETIC = {ca.OP_ADD: "fadd", ca.OP_SUB: "fsub", ca.OP_MUL: "fmul", ca.OP_DIV: "fdiv", ca.OP_FMOD: "frem"}
COMPARISONS = {ca.OP_LT: "olt", ca.OP_LE: "ole", ca.OP_EQ: "oeq", ca.OP_NE: "une"}
INTRINSICS = {Op.FMA: "fma", Op.MUL_ADD: "fmuladd"} | {
    getattr(ca, f"OP_{name.upper()}"): name for name in ("sqrt", "fabs", "floor", "ceil", "copysign")
}
BITWISE = {
    Op.BIT_AND: "and",
    Op.BIT_XOR: "xor",
    Op.BIT_SUB: "sub",
    Op.SHIFT_LEFT: "shl",
    Op.SHIFT_RIGHT: "lshr",
}
INLINE = {ca.OP_SIN: 256, ca.OP_COS: 256, ca.OP_EXP: 32, ca.OP_TANH: 32}
"""How often a statement may use a function and still have it inline. A call saves every vector register,
but is quicker to compile. Both give the same bits.
"""


class Lowering:
    """Nothing is relaxed, so NaN and infinity show, and the result is the same at every width."""

    def __init__(self, code: Assembly) -> None:
        self.code = code
        self.masks: dict[str, str] = {}

    def outputs(self, tape: Tape, read: Callable[[int], str]) -> Iterator[tuple[int, str]]:
        """Yields each output's index and value as soon as it is known. `read` loads a symbol by its key."""
        operations, shared = instructions(tape), dict[tuple, str]()
        values, counts = [""] * len(operations), Counter(operation.code for operation in operations)
        for place, (code, arguments, value) in enumerate(operations):
            if code == ca.OP_OUTPUT:
                yield int(value), values[arguments[0]]
            elif code == ca.OP_INPUT:
                values[place] = read(int(value))
            elif code == ca.OP_CONST:
                values[place] = self.code.constant(value)
            elif code in FUNCTIONS:
                given, inline = [values[k] for k in arguments], counts[code] <= INLINE.get(code, 0)
                values[place] = self._inline(code, given, shared) if inline else self._call(code, given)
            elif code != Op.UNUSED:
                values[place] = self._operation(code, *[values[k] for k in arguments])

    def assign(
        self,
        tape: Tape,
        targets: Sequence[int],
        read: Callable[[int], str],
        write: Callable[[int, str], None],
    ) -> None:
        """Stores each value early, which frees its register, unless the old value is still to be read."""
        unread, waiting = set(tape.symbols), []

        def first_read(key: int) -> str:
            unread.discard(key)
            return read(key)

        for row, value in self.outputs(tape, first_read):
            if (key := targets[row]) in unread:
                waiting.append((key, value))
            else:
                write(key, value)
        for key, value in waiting:
            write(key, value)

    def apply(self, code: int, given: list[str]) -> str:
        return self._inline(code, given, {}) if code in FUNCTIONS else self._operation(code, *given)

    def _inline(self, function: int, given: list[str], shared: dict[tuple, str]) -> str:
        """`shared` holds the work of earlier functions, which is not done again."""
        values: list[str] = []
        for code, arguments, value in definition(FUNCTIONS[function], len(given)):
            if code in (ca.OP_INPUT, ca.OP_CONST):
                values.append(given[int(value)] if code == ca.OP_INPUT else self.code.constant(value))
                continue
            operands = [values[k] for k in arguments] + [f"splat (i64 {value})"] * bool(value)
            if (key := (code, *operands)) not in shared:
                shared[key] = self._operation(code, *operands)
            values.append(shared[key])
        return values[-1]

    def _call(self, function: int, given: list[str]) -> str:
        code, vector = self.code, self.code.vector
        name = f"@{FUNCTIONS[function].__name__}.{code.width}"
        if name not in code.declarations:
            own, names = Assembly(code.width, code.declarations), ["%a", "%b"][: len(given)]
            result = Lowering(own)._inline(function, names, {})
            signature = f"internal {vector} {name}({', '.join(f'{vector} {a}' for a in names)})"
            code.declarations[name] = own.pure_text(signature, result)
        return code.emit(f"call {vector} {name}({', '.join(f'{vector} {a}' for a in given)})")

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

    def _operation(self, operation: int, a: str, b: str = "", c: str = "") -> str:
        code, vector = self.code, self.code.vector
        if operation in ARITHMETIC:
            return code.emit(f"{ARITHMETIC[operation]} {vector} {a}, {b}")
        if operation in INTRINSICS:
            name = f"llvm.{INTRINSICS[operation]}.v{code.width}f64"
            return code.call(vector, name, *[(vector, value) for value in (a, b, c) if value])
        if operation in COMPARISONS:
            return self._truth(self.compare(COMPARISONS[operation], a, b))
        if operation in BITWISE:
            bits = code.of("i64")
            a = code.emit(f"bitcast {vector} {a} to {bits}")
            b = b if operation >= Op.SHIFT_LEFT else code.emit(f"bitcast {vector} {b} to {bits}")
            result = code.emit(f"{BITWISE[Op(operation)]} {bits} {a}, {b}")
            return code.emit(f"bitcast {bits} {result} to {vector}")
        match operation:
            case Op.MUL_SUB:
                return self._operation(Op.MUL_ADD, a, b, self._operation(ca.OP_NEG, c))
            case Op.SUB_MUL:
                return self._operation(Op.MUL_ADD, self._operation(ca.OP_NEG, a), b, c)
            case Op.SELECT:
                return self.select(self.mask(a), b, c)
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
            case ca.OP_REMAINDER:
                return self._remainder(a, b)
        name = next(name for name in dir(ca) if name.startswith("OP_") and getattr(ca, name) == operation)
        raise NotImplementedError(f"The engine cannot compile CasADi's {name}.")

    def _remainder(self, a: str, b: str) -> str:
        """From the C library, lane by lane, as `frem` is. Both are exact, so every library agrees."""
        code, result = self.code, "poison"
        for lane in range(code.width):
            scalars = [code.emit(f"extractelement {code.vector} {value}, i32 {lane}") for value in (a, b)]
            value = code.call("double", "remainder", *(("double", scalar) for scalar in scalars))
            result = code.emit(f"insertelement {code.vector} {result}, double {value}, i32 {lane}")
        return result
