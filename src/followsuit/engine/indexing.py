"""LLVM code for what CasADi cannot express: indexing a buffer, and counter-based random numbers."""

from collections.abc import Callable

from followsuit.engine.assembly import Assembly


class Access:
    """`rows` rows of a buffer at each lane's index, as whole vectors where the indices count up by one."""

    def __init__(self, code: Assembly, base: str, stride: str, size: str, index: str, rows: int) -> None:
        self.code, self.base, self.stride, self.index, self.rows = code, base, stride, index, rows
        self.end = code.emit(
            f"sub i64 {size}, {code.emit(f'mul i64 {stride}, {rows - 1}', first=True)}", first=True
        )

    def load(self, write: Callable[[int, str], None], dense: bool) -> None:
        code = self.code

        def together(start: str) -> None:
            for row in range(self.rows):
                write(row, code.load(self._row(start, row)))

        def apart(indices: str) -> None:
            lanes = [self._lane(indices, lane) for lane in range(code.width)]
            for row in range(self.rows):
                vector = "poison"
                for lane, start in enumerate(lanes):
                    value = code.emit(f"load double, ptr {self._row(start, row)}")
                    vector = code.emit(f"insertelement {code.vector} {vector}, double {value}, i32 {lane}")
                write(row, vector)

        self._either(together, apart, dense)

    def store(self, values: list[str], dense: bool) -> None:
        code = self.code
        if not dense:  # Staged in memory, the scattered case is a short loop however many rows there are.
            staged = code.emit(f"alloca [{self.rows} x {code.vector}]", first=True)
            for row, value in enumerate(values):
                code.store(value, code.element(staged, row))

        def together(start: str) -> None:
            for row, value in enumerate(values):
                code.store(value if dense else code.load(code.element(staged, row)), self._row(start, row))

        def apart(indices: str) -> None:
            with code.range(0, code.width) as lane:
                start = self._lane(indices, lane)
                with code.range(0, self.rows) as row:
                    value = code.emit(
                        f"load double, ptr {code.element(code.element(staged, row), lane, 'double')}"
                    )
                    code.do(f"store double {value}, ptr {self._row(start, row)}")

        self._either(together, apart, dense)

    def _row(self, start: str, row: int | str) -> str:
        return self.code.element(start, self.code.integer("mul", self.stride, row), "double")

    def _lane(self, indices: str, lane: int | str) -> str:
        return self._address(self.code.emit(f"extractelement {self.code.vector} {indices}, i64 {lane}"), 1)

    def _address(self, index: str, lanes: int) -> str:
        """Never outside the buffer, whatever the index is."""
        code = self.code
        whole = code.emit(f"freeze i64 {code.emit(f'fptosi double {index} to i64')}")
        last = code.emit(f"sub i64 {self.end}, {lanes}", first=True)
        return code.element(
            self.base, code.call("i64", "llvm.umin.i64", ("i64", whole), ("i64", last)), "double"
        )

    def _either(self, together: Callable[[str], None], apart: Callable[[str], None], dense: bool) -> None:
        code = self.code
        first = code.emit(f"extractelement {code.vector} {self.index}, i32 0")
        if dense:
            together(self._address(first, code.width))
            return
        unequal = code.emit(f"fcmp une {code.vector} {self.index}, {counting(code, first)}")
        end = code.name()
        with code.when(any_lane(code, unequal), then=end):
            apart(self.index)
        together(self._address(first, code.width))
        code.do(f"br label %{end}\n{end}:")


def counting(code: Assembly, first: str) -> str:
    """The vector (first, first + 1, ...)."""
    steps = code.literal("double", [float(lane) for lane in range(code.width)])
    return code.emit(f"fadd {code.vector} {code.splat(first)}, {steps}")


def any_lane(code: Assembly, mask: str) -> str:
    bits = code.emit(f"bitcast {code.of('i1')} {mask} to i{code.width}")
    return code.emit(f"icmp ne i{code.width} {bits}, 0")


def uniform(code: Assembly, counters: list[str], count: int) -> list[str]:
    """Hashes the counters' bits with the SplitMix64 finaliser into `count` numbers in (0, 1)."""
    kind = code.of("i64")

    def apply(operation: str, a: str, b: int | str) -> str:
        return code.emit(f"{operation} {kind} {a}, {f'splat (i64 u0x{b:016X})' if isinstance(b, int) else b}")

    def mix(state: str) -> str:
        state = apply("add", state, 0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            state = apply("mul", apply("xor", state, apply("lshr", state, shift)), factor)
        return apply("xor", state, apply("lshr", state, 31))

    state = "zeroinitializer"
    for counter in counters:
        state = mix(apply("xor", state, code.emit(f"bitcast {code.vector} {counter} to {kind}")))
    numbers = []
    for _ in range(count):
        state = mix(state)
        between_one_and_two = apply("or", apply("lshr", state, 12), 0x3FF0000000000001)
        number = code.emit(f"bitcast {kind} {between_one_and_two} to {code.vector}")
        numbers.append(code.emit(f"fsub {code.vector} {number}, {code.constant(1)}"))
    return numbers
