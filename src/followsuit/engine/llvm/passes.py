"""One pass over the blocks: shared between threads, with sums and maxima that do not depend on them."""

import sys
from collections.abc import Callable

from followsuit.engine.llvm.frame import Frame
from followsuit.engine.llvm.indexing import counting
from followsuit.engine.llvm.lowering import Lowering
from followsuit.engine.program import SUMMED, Body, Each, LaneTable, Reduce, children, walk
from followsuit.engine.storage import usual_fields

SPINS = 4000
"""How often a waiting thread looks before it starts to give up its core."""
YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
Statements = Callable[[Body], object]


class BlockPass:
    """Blocks go in chunks, each with partial results of its own. These are joined in order, and then their
    parts in pairs. A sum's parts fill several blocks, its `ways`, unless one block has a lane for each.
    """

    def __init__(self, frame: Frame, lowering: Lowering, each: Each, earlier: Body = ()) -> None:
        """The `earlier` passes of a pipeline have brought their fields into the cache."""
        self.fetched = usual_fields([each]) - usual_fields(earlier)
        self.frame, self.code, self.lowering, self.each = frame, frame.code, lowering, each
        self.kinds = {key: s.kind for s in walk(children(each)) if isinstance(s, Reduce) for key in s.results}
        self.ways = frame.storage.program.ways(frame.width) if "sum" in self.kinds.values() else 1
        self.parts = min(frame.width, SUMMED)
        """The lanes of a partial result. A wider block adds its halves in turn."""
        self.running: dict[int, str] = {}
        self.lanes = ""

    def write(self, statements: Statements) -> None:
        for table in self.each.bodies:
            self.visit(table, statements, *(self.frame.entry(f"{k} chunk", table) for k in ("first", "end")))
        self.finish()

    def visit(self, table: LaneTable, statements: Statements, first: str, end: str) -> None:
        """Runs the table's body on some of this thread's chunks."""
        code, frame, body = self.code, self.frame, self.each.bodies[table]
        start, frame.before_pass, self.lanes = len(code.lines), [], frame.entry("lanes", table)

        def block() -> None:
            with code.lanes(frame.width):
                frame.prefetch(table, self.fetched)
                statements(body)

        with code.lanes(self.parts):
            if self.kinds:
                self._by_chunk(table, block, first, end)
            else:
                with code.range(*self._blocks(table, first, end)) as frame.block:
                    block()
        code.lines[start:start], frame.block = frame.before_pass, "0"

    def finish(self) -> None:
        meet(self.frame)
        if self.kinds:
            with self.code.lanes(self.parts):
                self._combine()
            meet(self.frame)

    def _blocks(self, table: LaneTable, first: str, end: str) -> tuple[str, str]:
        code, size, blocks = self.code, self.frame.entry("chunk", table), self.frame.entry("blocks", table)
        return code.integer("mul", first, size), code.least(code.integer("mul", end, size), blocks)

    def _by_chunk(self, table: LaneTable, body: Callable[[], object], first: str, end: str) -> None:
        code, frame = self.code, self.frame
        with code.range(first, end) as chunk:
            number = code.integer("add", chunk, frame.entry("earlier chunks", table))
            places = [self._partials(number, way) for way in range(self.ways)]
            held = [self._registers()] if self.ways == 1 else places
            for pointers in held:
                for key, kind in self.kinds.items():
                    code.store(code.constant(0 if kind == "sum" else float("-inf")), pointers[key])
            with code.range(*self._blocks(table, chunk, code.integer("add", chunk, 1))) as frame.block:
                way = code.integer("and", frame.block, self.ways - 1)
                self.running = held[0] if self.ways == 1 else self._partials(number, way)
                body()
            for key in self.kinds if self.ways == 1 else ():
                code.store(code.load(held[0][key]), places[0][key])

    def _registers(self) -> dict[int, str]:
        return {key: self.code.emit(f"alloca {self.code.vector}", first=True) for key in self.kinds}

    def _partials(self, chunk: str, way: int | str) -> dict[int, str]:
        code, frame = self.code, self.frame
        index = code.integer("add", code.integer("mul", chunk, self.ways), way)
        kind = f"[{frame.storage.reductions} x {code.vector}]"
        start = code.element(frame.entry("partials", kind="ptr"), index, kind)
        return {key: code.element(start, row) for row, key in enumerate(self.kinds)}

    def _join(self, key: int, a: str, b: str) -> str:
        if self.kinds[key] == "sum":
            return self.code.emit(f"fadd {self.code.vector} {a}, {b}")
        return self.lowering.maximum(a, b)

    def _add(self, key: int, pointer: str, value: str) -> None:
        self.code.store(self._join(key, self.code.load(pointer), value), pointer)

    def reduce(self, key: int, value: str) -> None:
        code = self.code
        if self.kinds[key] == "sum" and self.frame.hub_width == 1:  # Spare lanes do not count.
            left = code.integer("sub", code.integer("mul", self.frame.block, code.width), self.lanes)
            spare = counting(code, code.emit(f"sitofp i64 {left} to double"))
            live = self.lowering.compare("olt", spare, "zeroinitializer")
            value = self.lowering.select(live, value, "zeroinitializer")
        whole = code.vector
        with code.lanes(self.parts):
            for first in range(0, self.frame.width, self.parts):
                part = code.shuffle(value, "poison", whole, [*range(first, first + self.parts)])
                self._add(key, self.running[key], part)

    def _combine(self) -> None:
        code, totals = self.code, [self._registers() for _ in range(self.ways)]
        for way, total in enumerate(totals):
            for key, pointer in self._partials("0", way).items():
                code.store(code.load(pointer), total[key])
        with code.range(1, self.frame.entry("chunks")) as chunk:
            for way, total in enumerate(totals):
                for key, pointer in self._partials(chunk, way).items():
                    self._add(key, total[key], code.load(pointer))
        for key in self.kinds:
            values = [code.load(total[key]) for total in totals]
            while (half := len(values) // 2) > 0:
                values = [self._join(key, a, b) for a, b in zip(values[:half], values[half:], strict=True)]
            value, lanes = values[0], code.width
            while lanes > self.frame.hub_width:
                whole, lanes = f"<{lanes} x double>", lanes // 2
                low, high = (code.shuffle(value, "poison", whole, [*range(k, k + lanes)]) for k in (0, lanes))
                with code.lanes(lanes):
                    value = self._join(key, low, high)
            with code.lanes(lanes):
                self.frame.write(key, value)


def meet(frame: Frame) -> None:
    """Waits until every thread has come as far."""
    with frame.code.when(frame.code.integer("icmp ugt", frame.entry("threads"), 1)):
        frame.code.do("call void @meet(ptr %directory)")


def write_meeting(frame: Frame) -> None:
    """The barrier. The directory's first integer counts the arrivals that this thread expects."""
    code = frame.code
    arrived = frame.entry("arrived", kind="ptr")
    goal = code.integer("add", code.emit("load i64, ptr %directory"), frame.entry("threads"))
    code.do(f"store i64 {goal}, ptr %directory")
    code.emit(f"atomicrmw add ptr {arrived}, i64 1 acq_rel")
    spins = code.emit("alloca i64", first=True)
    code.do(f"store i64 0, ptr {spins}")

    def waiting() -> str:
        seen = code.emit(f"load atomic i64, ptr {arrived} acquire, align 8")
        return frame.unless_stopped(code.integer("icmp ult", seen, goal))

    with code.repeat(waiting):
        count = code.integer("add", code.emit(f"load i64, ptr {spins}"), 1)
        code.do(f"store i64 {count}, ptr {spins}")
        with code.when(code.integer("icmp ugt", count, SPINS)):
            code.call("i32", YIELD)
