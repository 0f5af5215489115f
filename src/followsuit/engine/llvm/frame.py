"""Where a compiled function finds its fields and the machine's numbers."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from followsuit.engine.llvm.assembly import Assembly
from followsuit.engine.llvm.indexing import AHEAD, CACHE_LINE, counting, fetch
from followsuit.engine.llvm.tables import MemoryRegion
from followsuit.engine.program import LaneTable
from followsuit.engine.schedule import Place
from followsuit.engine.storage import Storage

SCRATCH = "%scratch"
Directory = dict[tuple[str, Hashable], int]
"""Where each integer or pointer stands in the array that an entry point takes, by name and owner."""
MOST_FETCHED = 256
"""Rows. Asking for more would be slow to compile, and they would leave the cache before their turn."""


class Frame:
    """`block` and `slot` are the loops' present indices. The hub has one lane, except across runs."""

    def __init__(self, code: Assembly, storage: Storage, directory: Directory) -> None:
        self.code, self.storage, self.directory = code, storage, directory
        self.width, self.hub = code.width, storage.program.hub
        self.hub_width = storage.program.hub_width(code.width)
        self.block, self.slot = "%block", "%slot"
        self._known: dict[Hashable, str] = {}
        self.before_pass = code.prologue
        """Runs before the present pass over the blocks, or before a routine that is part of one."""

    @contextmanager
    def once(self) -> Iterator[None]:
        """The enclosed code, which reads only the hub, is not repeated for each block."""
        lines, self.code.lines = self.code.lines, self.before_pass
        yield
        self.code.lines = lines

    def entry(self, name: str, owner: Hashable = None, kind: str = "i64") -> str:
        if (key := (name, owner)) not in self._known:
            place = self.directory.setdefault(key, len(self.directory))
            pointer = self.code.emit(f"getelementptr i64, ptr %directory, i64 {place}", first=True)
            self._known[key] = self.code.emit(f"load {kind}, ptr {pointer}", first=True)
        return self._known[key]

    def _index(self, table: LaneTable) -> str:
        return "0" if table is self.hub else self.slot if table.owner else self.block

    def _row(self, table: LaneTable, row: int) -> str:
        lanes = self.hub_width if table is self.hub else self.width
        block = f"[{self.storage.height[table]} x <{lanes} x double>]"
        return self.code.element(self.entry("data", table, "ptr"), f"{self._index(table)}, i64 {row}", block)

    def _pointer(self, key: int) -> str:
        code, storage, vector = self.code, self.storage, f"<{self.width} x double>"
        if key in storage.rows:
            return self._row(*storage.rows[key])
        if key in storage.scratch:
            return code.element(SCRATCH, storage.scratch[key], vector)
        if key not in self._known:
            self._known[key] = code.emit(f"alloca {vector}", first=True)
        return self._known[key]

    def place(self, key: int) -> Place:
        """For a tabled tape. A lane's position is given a row, as a field is."""
        if key in self.storage.positions:
            self.code.store(self.read(key), self._pointer(key))
        return self.storage.rows.get(key) or (SCRATCH, self.storage.scratch[key])

    def region(self, name: Hashable) -> MemoryRegion:
        if not isinstance(name, LaneTable):
            return MemoryRegion(str(name), self.width)
        return MemoryRegion(self._row(name, 0), self.hub_width if name is self.hub else self.width)

    def read(self, key: int) -> str:
        code, storage = self.code, self.storage
        table = storage.positions.get(key) or storage.rows.get(key, [None])[0]
        single = table is self.hub and self.hub_width == 1
        if table and key in storage.positions:
            first = code.integer("mul", self._index(table), self.width)
            return "zeroinitializer" if single else counting(code, code.emit(f"sitofp i64 {first} to double"))
        pointer = self._pointer(key)
        return code.splat(code.emit(f"load double, ptr {pointer}")) if single else code.load(pointer)

    def write(self, key: int, value: str) -> None:
        # Otherwise LLVM may turn a selection into a masked store, which is very slow on AMD processors.
        plain = value in self.code.selections and (key in self.storage.rows or key in self.storage.scratch)
        self.code.store(value, self._pointer(key), volatile=plain)

    @contextmanager
    def each_slot(self, edges: LaneTable) -> Iterator[None]:
        """Repeats the enclosed code for the block's edge slots."""
        code, outer = self.code, self.slot
        starts = code.element(self.entry("slots", edges, "ptr"), self.block, "i64")
        first, end = (code.emit(f"load i64, ptr {code.element(starts, k, 'i64')}") for k in (0, 1))
        with code.range(first, end) as self.slot:
            yield
        self.slot = outer

    def route(self, edges: LaneTable) -> str:
        return self.code.element(self.entry("routes", edges, "ptr"), self.slot, f"[{self.width + 1} x i32]")

    def uncached(self, table: LaneTable) -> str:
        return self.code.integer("icmp ne", self.entry("uncached", table.owner or table), 0)

    def prefetch(self, table: LaneTable, keys: set[int]) -> None:
        """Asks for these fields of a later block, if the table is too large for the cache."""
        rows: dict[LaneTable, list[int]] = defaultdict(list)
        for own, row in sorted(filter(None, map(self.storage.rows.get, keys)), key=lambda place: place[1]):
            rows[own].append(row)

        def ask(own: LaneTable) -> None:
            for row in rows[own] if len(rows[own]) <= MOST_FETCHED else ():
                later = row + AHEAD * self.storage.height[own]
                fetch(self.code, self._row(own, later), range(0, 8 * self.width, CACHE_LINE))

        with self.code.when(self.uncached(table)):
            ask(table)
            for edges in filter(rows.get, table.lists):
                with self.each_slot(edges):
                    ask(edges)
                    fetch(self.code, self.route(edges), [4 * AHEAD * (self.width + 1)])

    def unless_stopped(self, condition: str) -> str:
        stop = self.code.emit(f"load atomic i64, ptr {self.entry('stop', kind='ptr')} monotonic, align 8")
        return self.code.emit(f"and i1 {condition}, {self.code.integer('icmp eq', stop, 0)}")
