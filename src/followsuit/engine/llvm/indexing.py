"""LLVM code for what CasADi cannot express: indexing a buffer, and counter-based random numbers."""

from collections.abc import Callable, Iterable
from functools import partial

from followsuit.engine.llvm.assembly import Assembly

Write = Callable[[int, str], None]
CACHE_LINE = 64
AHEAD = 4
"""How many blocks or slots early a large table's data are asked for."""
WIDEST_GROUP = 4
"""How many of an item's rows `Mail` keeps side by side."""


class Access:
    """`rows` rows of a buffer at each lane's item, as whole vectors where the items count up by one.

    The rows go in `groups` of (first row, size). Within a group, each item's numbers are side by side.
    """

    def __init__(self, code: Assembly, base: str, stride: str, size: str, rows: int, widest: int) -> None:
        self.code, self.base, self.stride, self.rows = code, base, stride, rows
        last_row = code.emit(f"mul i64 {stride}, {rows - 1}", first=True)
        self.end = code.emit(f"sub i64 {size}, {last_row}", first=True)
        self.groups, row = list[tuple[int, int]](), 0
        while row < rows:
            self.groups.append((row, min(widest, 1 << (rows - row).bit_length() - 1)))
            row += self.groups[-1][1]

    def whole(self, index: str) -> str:
        """The first lane's index as an integer."""
        code = self.code
        scalar = code.emit(f"extractelement {code.vector} {index}, i64 0")
        return code.emit(f"freeze i64 {code.emit(f'fptosi double {scalar} to i64')}")

    def starts(self, item: str, length: int | str) -> list[str]:
        """Each group's address of `length` items from `item` on: never outside the buffer."""
        item = self.code.least(item, self._last(length))
        return [self._move(self._row(self.base, row), item, size) for row, size in self.groups]

    def load(self, index: str, write: Write, dense: bool) -> None:
        def apart() -> None:
            items = self._items(index)
            self._load_apart([self._row(self.base, row) for row, _ in self.groups], items, write)

        self._either(index, partial(self._load_together, write=write), apart, dense)

    def gather(self, starts: list[str], route: str, uncached: str, write: Write) -> None:
        """`route` points to the first item if they count up, or else to -1 and then all of them.
        If the buffer is `uncached`, a later slot's items are asked for.
        """
        code, end = self.code, self.code.name()
        first = code.emit(f"sext i32 {code.emit(f'load i32, ptr {route}')} to i64")
        with code.when(code.integer("icmp slt", first, 0), then=end):
            with code.when(uncached):
                for item in self._routed(route, AHEAD):
                    for start, (_, size) in zip(starts, self.groups, strict=True):
                        fetch(code, self._move(start, item, size), [0])
            self._load_apart(starts, self._routed(route, 0), write)
        moved = [self._move(start, first, size) for start, (_, size) in zip(starts, self.groups, strict=True)]
        self._load_together(moved, write)
        code.do(f"br label %{end}\n{end}:")

    def _routed(self, route: str, slot: int) -> list[str]:
        code, first = self.code, slot * (self.code.width + 1) + 1
        found = (
            code.emit(f"load i32, ptr {code.element(route, first + k, 'i32')}") for k in range(code.width)
        )
        return [code.emit(f"zext i32 {item} to i64") for item in found]

    def _load_together(self, starts: list[str], write: Write) -> None:
        code = self.code
        for start, (row, size) in zip(starts, self.groups, strict=True):
            vectors = [code.load(code.element(start, k) if k else start) for k in range(size)]
            for k, value in enumerate(_unzipped(code, vectors)):
                write(row + k, value)

    def _load_apart(self, starts: list[str], items: list[str], write: Write) -> None:
        code = self.code
        for start, (row, size) in zip(starts, self.groups, strict=True):
            with code.lanes(size):
                pieces = [code.load(self._move(start, item, size)) for item in items]
            while size < code.width:
                kind, size = f"<{size} x double>", 2 * size
                pairs = zip(pieces[::2], pieces[1::2], strict=True)
                pieces = [code.shuffle(a, b, kind, [*range(size)]) for a, b in pairs]
            for k, value in enumerate(_unzipped(code, pieces)):
                write(row + k, value)

    def store_together(self, starts: list[str], values: list[str]) -> None:
        code = self.code
        for start, (row, size) in zip(starts, self.groups, strict=True):
            for k, vector in enumerate(_zipped(code, values[row : row + size])):
                code.store(vector, code.element(start, k) if k else start)

    def store(self, index: str, values: list[str], dense: bool) -> None:
        code, dense = self.code, dense or self.code.width == 1
        if not dense:  # Staged in memory, the scattered case is little code however many rows there are.
            staged = code.emit(f"alloca [{self.rows} x {code.vector}]", first=True)
            for row, value in enumerate(values):
                code.store(value, code.element(staged, row))

        def together(starts: list[str]) -> None:
            own = values if dense else [code.load(code.element(staged, row)) for row in range(self.rows)]
            self.store_together(starts, own)

        def apart() -> None:
            items = self._items(index)
            with code.range(0, self.rows) as row:
                source, start = code.element(staged, row), self._row(self.base, row)
                for lane, item in enumerate(items):
                    value = code.emit(f"load double, ptr {code.element(source, lane, 'double')}")
                    code.do(f"store double {value}, ptr {self._move(start, item, 1)}")

        self._either(index, together, apart, dense)

    def _row(self, start: str, row: int | str) -> str:
        code = self.code
        return code.element(start, code.integer("mul", self.stride, row), "double") if row else start

    def _move(self, start: str, items: str, size: int) -> str:
        return self.code.element(start, items, f"[{size} x double]")

    def _last(self, length: int | str) -> str:
        return self.code.emit(f"sub i64 {self.end}, {length}", first=True)

    def _items(self, index: str) -> list[str]:
        """Each lane's index, moved into the buffer. Lanes leave a vector most quickly through memory."""
        code, kind = self.code, self.code.of("i64")
        whole = code.emit(f"freeze {kind} {code.emit(f'fptosi {code.vector} {index} to {kind}')}")
        last = code.splat(self._last(1), "i64")
        inside = code.call(kind, f"llvm.umin.v{code.width}i64", (kind, whole), (kind, last))
        staged = code.emit(f"alloca {kind}", first=True)
        code.do(f"store volatile {kind} {inside}, ptr {staged}")
        return [
            code.emit(f"load volatile i64, ptr {code.element(staged, k, 'i64')}") for k in range(code.width)
        ]

    def _either(
        self, index: str, together: Callable[[list[str]], None], apart: Callable[[], None], dense: bool
    ) -> None:
        code, end = self.code, self.code.name()
        if not dense and code.width > 1:
            counted = counting(code, code.emit(f"extractelement {code.vector} {index}, i32 0"))
            with code.when(any_lane(code, code.emit(f"fcmp une {code.vector} {index}, {counted}")), then=end):
                apart()
        together(self.starts(self.whole(index), code.width))
        code.do(f"br label %{end}\n{end}:")


def _unzipped(code: Assembly, vectors: list[str]) -> list[str]:
    """Rows, from as many vectors that hold one item after another."""
    for _ in range(len(vectors).bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        halves = ([*range(k, 2 * code.width, 2)] for k in (0, 1))
        vectors = [code.shuffle(a, b, code.vector, half) for half in halves for a, b in pairs]
    return vectors


def _zipped(code: Assembly, rows: list[str]) -> list[str]:
    """The reverse of `_unzipped`."""
    lanes, half = [k // 2 + k % 2 * code.width for k in range(2 * code.width)], len(rows) // 2
    for _ in range(len(rows).bit_length() - 1):
        pairs = zip(rows[:half], rows[half:], strict=True)
        parts = lanes[: code.width], lanes[code.width :]
        rows = [code.shuffle(a, b, code.vector, part) for a, b in pairs for part in parts]
    return rows


def fetch(code: Assembly, pointer: str, offsets: Iterable[int]) -> None:
    """Asks for the cache lines so many bytes further on, which need not exist."""
    code.declarations["prefetch"] = "declare void @llvm.prefetch.p0(ptr, i32, i32, i32)"
    for offset in offsets:
        code.do(
            f"call void @llvm.prefetch.p0(ptr {code.element(pointer, offset, 'i8')}, i32 0, i32 3, i32 1)"
        )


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
