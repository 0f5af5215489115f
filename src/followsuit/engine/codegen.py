"""Turns a program's statements into LLVM functions."""

import sys
from collections.abc import Hashable

from followsuit.engine.assembly import Assembly
from followsuit.engine.indexing import Access, any_lane, counting, uniform
from followsuit.engine.lowering import Lowering
from followsuit.engine.program import (
    Assign,
    Body,
    Each,
    Edges,
    If,
    Load,
    Random,
    Reduce,
    Routine,
    Statement,
    Store,
    Table,
    While,
    children,
    walk,
)
from followsuit.engine.storage import Storage
from followsuit.engine.tape import Tape
from followsuit.engine.target import Target

SPINS = 4000
"""How often a waiting thread looks before it starts to give up its core."""
YIELD = "SwitchToThread" if sys.platform == "win32" else "sched_yield"


class Module:
    """LLVM assembly for a program. An entry takes an array of the integers named in `directory`."""

    def __init__(self, storage: Storage, target: Target) -> None:
        self.storage, self.target = storage, target
        self.directory: dict[tuple[str, Hashable], int] = {("meetings", None): 0}
        self.declarations: dict[str, None] = {}
        functions = []
        for k, routine in enumerate(storage.functions):
            signature = f"internal void @routine{k}(ptr %directory, ptr %scratch, i64 %block, i64 %slot)"
            functions.append(Function(self).write(routine.body).text(signature))
        for name, body in storage.program.entries.items():
            function = Function(self)
            function.code.prologue.append(
                f"%scratch = alloca [{len(storage.scratch)} x {function.code.vector}]"
            )
            function.block = function.slot = "0"
            functions.append(function.write(body).text(f"void @entry_{name}(ptr %directory)"))
        self.source = "\n".join([*self.declarations, *functions])


class Function:
    def __init__(self, module: Module) -> None:
        self.module, self.storage = module, module.storage
        self.code = Assembly(module.target.width, module.declarations)
        self.lowering = Lowering(self.code, module.target)
        self.block, self.slot = "%block", "%slot"
        self.known: dict[Hashable, str] = {}
        self.reductions: dict[int, int] = {}
        self.partial = self.count = ""
        self.ways = module.target.width if self.storage.program.across_runs else 1

    def write(self, body: Body) -> Assembly:
        for statement in body:
            self._statement(statement)
        return self.code

    def _entry(self, name: str, owner: Hashable = None, kind: str = "i64") -> str:
        key, directory = (name, owner), self.module.directory
        if key not in self.known:
            place = directory.setdefault(key, len(directory))
            pointer = self.code.emit(f"getelementptr i64, ptr %directory, i64 {place}", first=True)
            self.known[key] = self.code.emit(f"load {kind}, ptr {pointer}", first=True)
        return self.known[key]

    def _pointer(self, key: int) -> str:
        code, storage = self.code, self.storage
        if key in storage.rows:
            table, row = storage.rows[key]
            block = code.element(
                self._entry("data", table, "ptr"),
                self._block(table),
                f"[{storage.height[table]} x {code.vector}]",
            )
            return code.element(block, row)
        if key in storage.scratch:
            return code.element("%scratch", storage.scratch[key])
        if key not in self.known:
            self.known[key] = code.emit(f"alloca {code.vector}", first=True)
        return self.known[key]

    def _block(self, table: Table) -> str:
        return "0" if table is self.storage.program.hub else self.slot if table.owner else self.block

    def _read(self, key: int) -> str:
        code = self.code
        if table := self.storage.positions.get(key):
            first = code.integer("mul", self._block(table), code.width)
            return counting(code, code.emit(f"sitofp i64 {first} to double"))
        return code.load(self._pointer(key))

    def _values(self, tape: Tape) -> list[str]:
        values = dict(self.lowering.outputs(tape, self._read))
        return [values[k] for k in range(tape.size)]

    def _any(self, tape: Tape) -> str:
        return any_lane(self.code, self.lowering.mask(self._values(tape)[0]))

    def _unless_stopped(self, condition: str) -> str:
        stop = self.code.emit(f"load atomic i64, ptr {self._entry('stop', kind='ptr')} monotonic, align 8")
        return self.code.emit(f"and i1 {condition}, {self.code.integer('icmp eq', stop, 0)}")

    def _statement(self, statement: Statement) -> None:
        code = self.code
        match statement:
            case Assign():
                self._assign(statement)
            case Load(targets=targets) if targets:
                access = self._access(statement, self._values(statement.tape)[0], len(targets))
                access.load(
                    lambda row, value: code.store(value, self._pointer(targets[row])), statement.dense
                )
            case Store() if statement.tape.size > 1:
                index, *values = self._values(statement.tape)
                self._access(statement, index, len(values)).store(values, statement.dense)
            case Random(targets=targets):
                for key, value in zip(
                    targets, uniform(code, self._values(statement.tape), len(targets)), strict=True
                ):
                    code.store(value, self._pointer(key))
            case Reduce():
                self._reduce(statement)
            case While(tape=tape):
                with code.repeat(lambda: self._unless_stopped(self._any(tape))):
                    self.write(statement.body)
            case If():
                with code.when(self._any(statement.tape)):
                    self.write(statement.body)
            case Edges():
                self._edges(statement)
            case Routine() if statement in self.storage.functions:
                number = self.storage.functions.index(statement)
                arguments = f"ptr %directory, ptr %scratch, i64 {self.block}, i64 {self.slot}"
                code.do(f"call void @routine{number}({arguments})")
            case Routine():
                self.write(statement.body)
            case Each():
                self._each(statement)

    def _assign(self, statement: Assign) -> None:
        """Stores each value early, which frees its register, unless the old value is still to be read."""
        unread, waiting = set(statement.tape.symbols), []

        def read(key: int) -> str:
            unread.discard(key)
            return self._read(key)

        for row, value in self.lowering.outputs(statement.tape, read):
            key = statement.targets[row]
            if key in unread:
                waiting.append((key, value))
            else:
                self.code.store(value, self._pointer(key))
        for key, value in waiting:
            self.code.store(value, self._pointer(key))

    def _access(self, statement: Load | Store, index: str, rows: int) -> Access:
        buffer = statement.buffer
        base = self._entry("data", buffer, "ptr")
        return Access(
            self.code, base, self._entry("stride", buffer), self._entry("size", buffer), index, rows
        )

    def _edges(self, statement: Edges) -> None:
        code, outer = self.code, self.slot
        starts = code.element(self._entry("slots", statement.table, "ptr"), self.block, "i64")
        first, end = (code.emit(f"load i64, ptr {code.element(starts, k, 'i64')}") for k in (0, 1))
        with code.range(first, end) as self.slot:
            self.write(statement.body)
        self.slot = outer

    def _each(self, statement: Each) -> None:
        """Blocks go in chunks, each with partial results of its own, so that threads cannot alter a sum."""
        code = self.code
        kinds = {key: s.kind for s in walk(children(statement)) if isinstance(s, Reduce) for key in s.results}
        self.reductions = {key: row for row, key in enumerate(kinds)}
        for table, body in statement.bodies.items():
            size, blocks, self.count = (self._entry(name, table) for name in ("chunk", "blocks", "lanes"))
            with code.range(self._entry("first", table), self._entry("end", table)) as chunk:
                number = code.integer("add", chunk, self._entry("earlier chunks", table))
                for way in range(self.ways):
                    for row, kind in enumerate(kinds.values()):
                        code.store(self._identity(kind), code.element(self._partials(number, way), row))
                first = code.integer("mul", chunk, size)
                end = code.call(
                    "i64", "llvm.umin.i64", ("i64", code.integer("add", first, size)), ("i64", blocks)
                )
                with code.range(first, end) as self.block:
                    self.partial = self._partials(number, code.integer("and", self.block, self.ways - 1))
                    self.write(body)
        self.block = "0"
        self._meet()
        if kinds:
            self._combine(list(kinds.items()))
            self._meet()

    def _partials(self, chunk: str, way: int | str) -> str:
        code = self.code
        index = code.integer("add", code.integer("mul", chunk, self.ways), way)
        return code.element(
            self._entry("partials", kind="ptr"), index, f"[{self.storage.reductions} x {code.vector}]"
        )

    def _identity(self, kind: str) -> str:
        return self.code.constant(0 if kind == "sum" else float("-inf"))

    def _join(self, kind: str, a: str, b: str) -> str:
        return (
            self.code.emit(f"fadd {self.code.vector} {a}, {b}")
            if kind == "sum"
            else self.lowering.maximum(a, b)
        )

    def _reduce(self, statement: Reduce) -> None:
        code = self.code
        for key, value in zip(statement.results, self._values(statement.tape), strict=True):
            if statement.kind == "sum":  # The last block's spare lanes do not count.
                left = code.integer("sub", code.integer("mul", self.block, code.width), self.count)
                spare = counting(code, code.emit(f"sitofp i64 {left} to double"))
                live = self.lowering.compare("olt", spare, "zeroinitializer")
                value = self.lowering.select(live, value, "zeroinitializer")
            pointer = code.element(self.partial, self.reductions[key])
            code.store(self._join(statement.kind, code.load(pointer), value), pointer)

    def _combine(self, reductions: list[tuple[int, str]]) -> None:
        """Joins the chunks in order, then the lanes (across runs: the ways) in pairs."""
        code = self.code
        totals = [
            [code.emit(f"alloca {code.vector}", first=True) for _ in range(self.ways)] for _ in reductions
        ]
        places = [(row, kind, way) for row, (_, kind) in enumerate(reductions) for way in range(self.ways)]
        for row, _, way in places:
            code.store(code.load(code.element(self._partials("0", way), row)), totals[row][way])
        with code.range(1, self._entry("chunks")) as chunk:
            for row, kind, way in places:
                part = code.load(code.element(self._partials(chunk, way), row))
                code.store(self._join(kind, code.load(totals[row][way]), part), totals[row][way])
        for (key, kind), pointers in zip(reductions, totals, strict=True):
            values, half = [code.load(pointer) for pointer in pointers], code.width // 2
            while half:
                if len(values) == 1:
                    values.append(
                        code.shuffle(values[0], "poison", code.vector, [k ^ half for k in range(code.width)])
                    )
                middle = len(values) // 2
                values = [
                    self._join(kind, a, b) for a, b in zip(values[:middle], values[middle:], strict=True)
                ]
                half //= 2
            code.store(values[0], self._pointer(key))

    def _meet(self) -> None:
        """Waits until every thread has come as far."""
        code, threads = self.code, self._entry("threads")
        with code.when(code.integer("icmp ugt", threads, 1)):
            arrived = self._entry("arrived", kind="ptr")
            goal = code.integer("add", code.emit("load i64, ptr %directory"), threads)
            code.do(f"store i64 {goal}, ptr %directory")
            code.emit(f"atomicrmw add ptr {arrived}, i64 1 acq_rel")
            spins = code.emit("alloca i64", first=True)
            code.do(f"store i64 0, ptr {spins}")

            def waiting() -> str:
                seen = code.emit(f"load atomic i64, ptr {arrived} acquire, align 8")
                return self._unless_stopped(code.integer("icmp ult", seen, goal))

            with code.repeat(waiting):
                count = code.integer("add", code.emit(f"load i64, ptr {spins}"), 1)
                code.do(f"store i64 {count}, ptr {spins}")
                with code.when(code.integer("icmp ugt", count, SPINS)):
                    code.call("i32", YIELD)
