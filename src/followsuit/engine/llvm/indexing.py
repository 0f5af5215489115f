"""LLVM code for what CasADi cannot express: indexing a buffer, and counter-based random numbers."""

from collections.abc import Callable
from functools import partial

from followsuit.engine.llvm.assembly import Assembly

Write = Callable[[int, str], None]


class Access:
    """`rows` rows of a buffer at each lane's index, as whole vectors where the indices count up by one."""

    def __init__(self, code: Assembly, base: str, stride: str, size: str, rows: int) -> None:
        self.code, self.base, self.stride, self.rows = code, base, stride, rows
        last_row = code.emit(f"mul i64 {stride}, {rows - 1}", first=True)
        self.end = code.emit(f"sub i64 {size}, {last_row}", first=True)

    def load(self, index: str, write: Write, dense: bool) -> None:
        def apart() -> None:
            self._load_apart([self._address(index, lane, 1) for lane in range(self.code.width)], write)

        self._either(index, partial(self._load_together, write=write), apart, dense)

    def gather(self, offset: str, route: str, reach: str, write: Write) -> None:
        """`route` points to the first index if they count up, or else to -1 and then all of them."""
        code, start = self.code, self._address(offset, 0, reach)

        def index(k: int) -> str:
            return code.emit(f"sext i32 {code.emit(f'load i32, ptr {code.element(route, k, kind)}')} to i64")

        kind, end = "i32", code.name()
        first = index(0)
        with code.when(code.integer("icmp slt", first, 0), then=end):
            self._load_apart([code.element(start, index(1 + k), "double") for k in range(code.width)], write)
        self._load_together(code.element(start, first, "double"), write)
        code.do(f"br label %{end}\n{end}:")

    def _load_together(self, start: str, write: Write) -> None:
        for row in range(self.rows):
            write(row, self.code.load(self._row(start, row)))

    def _load_apart(self, starts: list[str], write: Write) -> None:
        code = self.code
        for row in range(self.rows):
            vector = "poison"
            for lane, start in enumerate(starts):
                value = code.emit(f"load double, ptr {self._row(start, row)}")
                vector = code.emit(f"insertelement {code.vector} {vector}, double {value}, i32 {lane}")
            write(row, vector)

    def store(self, index: str, values: list[str], dense: bool) -> None:
        code, dense = self.code, dense or self.code.width == 1
        if not dense:  # Staged in memory, the scattered case is a short loop however many rows there are.
            staged = code.emit(f"alloca [{self.rows} x {code.vector}]", first=True)
            for row, value in enumerate(values):
                code.store(value, code.element(staged, row))

        def together(start: str) -> None:
            for row, value in enumerate(values):
                code.store(value if dense else code.load(code.element(staged, row)), self._row(start, row))

        def apart() -> None:
            with code.range(0, code.width) as lane:
                start = self._address(index, lane, 1)
                with code.range(0, self.rows) as row:
                    source = code.element(code.element(staged, row), lane, "double")
                    value = code.emit(f"load double, ptr {source}")
                    code.do(f"store double {value}, ptr {self._row(start, row)}")

        self._either(index, together, apart, dense)

    def _row(self, start: str, row: int | str) -> str:
        code = self.code
        return code.element(start, code.integer("mul", self.stride, row), "double") if row else start

    def _address(self, index: str, lane: int | str, length: int | str) -> str:
        """Of `length` numbers from one lane's index: never outside the buffer, whatever that is."""
        code = self.code
        scalar = code.emit(f"extractelement {code.vector} {index}, i64 {lane}")
        whole = code.emit(f"freeze i64 {code.emit(f'fptosi double {scalar} to i64')}")
        last = code.emit(f"sub i64 {self.end}, {length}", first=True)
        return code.element(self.base, code.least(whole, last), "double")

    def _either(
        self, index: str, together: Callable[[str], None], apart: Callable[[], None], dense: bool
    ) -> None:
        code, end = self.code, self.code.name()
        if not dense and code.width > 1:
            counted = counting(code, code.emit(f"extractelement {code.vector} {index}, i32 0"))
            with code.when(any_lane(code, code.emit(f"fcmp une {code.vector} {index}, {counted}")), then=end):
                apart()
        together(self._address(index, 0, code.width))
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
