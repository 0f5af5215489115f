"""Compiles a program, gives it memory and runs it on threads."""

import ctypes
import math
import threading
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
from casadi import SX
from numpy.typing import ArrayLike

from followsuit.engine.llvm.codegen import Module
from followsuit.engine.llvm.indexing import AHEAD, CACHE_LINE
from followsuit.engine.llvm.target import Target, link
from followsuit.engine.pipeline import tasks, tasks_in_turn
from followsuit.engine.program import Buffer, LaneTable, Pipeline, Program, walk
from followsuit.engine.storage import Storage
from followsuit.parameters import Array, Indices

LEAST_CHUNK = 32
"""In lanes of one run. A chunk is the least work that a thread takes."""
FEW_CHUNKS, MOST_CHUNKS = 32, 4096
"""Chunks are doubled where there would be more than a few."""
CACHED_BYTES = 2**19
"""Tables smaller than this stay in the cache from one pass to the next."""
UNCACHED_BYTES = 2**23
"""Tables larger than this come from main memory, and their fields are asked for early."""


class Compiled:
    """A program's machine code. It serves any number of lanes, and any number of machines at once."""

    def __init__(self, program: Program, target: Target | None = None) -> None:
        self.program, self.target = program, target or Target.host()
        self.width = self.target.width
        self.storage = Storage(program)
        module = Module(self.storage, self.target)
        self.directory, self.engine = module.directory, link(module.source)
        self.pipelines = {
            len(s.passes) for body in program.entries.values() for s in walk(body) if isinstance(s, Pipeline)
        }
        """How many passes each has."""
        self.tables = module.tables
        prototype = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
        self.entries = {
            name: prototype(self.engine.get_function_address(f"entry_{name}")) for name in program.entries
        }


def aligned(*shape: int) -> Array:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    memory = np.zeros(size + CACHE_LINE // 8)
    start = -address(memory) % CACHE_LINE // 8
    return memory[start : start + size].reshape(shape)


def address(array: np.ndarray) -> int:
    return array.ctypes.data


class Machine:
    """Memory for one use of a compiled program, all zero at first.

    `lanes` gives each table's length, and `slots` the number of edge slots of each of its blocks.
    The spare lanes of the last block repeat the last lane. Every thread has its own copy of the hub.
    """

    def __init__(
        self,
        compiled: Compiled,
        lanes: Mapping[LaneTable, int],
        slots: Mapping[LaneTable, Indices] | None = None,
        threads: int = 1,
    ) -> None:
        self.compiled, self.width = compiled, compiled.width
        storage, hub, width = compiled.storage, compiled.program.hub, compiled.width
        ways, runs = compiled.program.ways(width), compiled.program.hub_width(width)
        self.lanes = {hub: runs, **lanes}
        self.data: dict[LaneTable, Array] = {}
        self.buffers: dict[Buffer, Array] = {}
        self._held: dict[Hashable, Any] = {}
        self._directory = np.zeros((threads, len(compiled.directory) + CACHE_LINE // 8), dtype=np.int64)
        self._chunk, self._cuts = dict[LaneTable, int](), dict[LaneTable, tuple[int, ...]]()
        chunks, counts = 0, {table.edges: own for table, own in (slots or {}).items()}
        for table, count in lanes.items():
            blocks = -(-count // width)
            pieces = -(-count // (LEAST_CHUNK * runs))
            pieces = max(1 + (pieces > FEW_CHUNKS), -(-pieces // MOST_CHUNKS))
            chunk = self._chunk[table] = pieces * LEAST_CHUNK * runs // width
            own = -(-blocks // chunk)
            cuts = self._cuts[table] = tuple(thread * own // threads for thread in range(threads + 1))
            numbers: dict[str, ArrayLike] = {"lanes": count, "blocks": blocks, "chunk": chunk}
            numbers |= {"earlier chunks": chunks, "first chunk": cuts[:-1], "end chunk": cuts[1:]}
            numbers["uncached"] = 8 * count * storage.height[table] > UNCACHED_BYTES
            for name, value in numbers.items():
                self._set(name, table, value)
            chunks += own
            self.data[table] = self._point("data", table, aligned(blocks, storage.height[table], width))
            for edges in table.lists:
                starts = np.zeros(blocks + 1, dtype=np.int64)
                np.cumsum(counts.get(edges, starts[1:]), out=starts[1:])
                self._point("slots", edges, starts)
                self.lanes[edges], memory = int(starts[-1]) * width, (storage.height[edges], width)
                self.data[edges] = self._point("data", edges, aligned(int(starts[-1]), *memory))
        self.data[hub] = aligned(threads, storage.height[hub] + 2 * CACHE_LINE // 8, runs)
        self._set("data", hub, address(self.data[hub]) + np.arange(threads) * self.data[hub].strides[0])
        self._point("tables", None, compiled.tables.state)
        self._set("threads", None, threads)
        self._set("thread", None, range(threads))
        self._set("chunks", None, chunks)
        self._point("partials", None, aligned(max(chunks, 1) * ways, storage.reductions, width))
        self._arrived, self._stop = (
            self._point(name, None, np.zeros(32, np.int64)) for name in ("arrived", "stop")
        )
        self._plan(tasks_in_turn)

    def _plan(self, make: Callable[[int, tuple[tuple[int, ...], ...]], list[Indices]]) -> None:
        """Gives each thread its tasks for every length of pipeline."""
        for passes in self.compiled.pipelines:
            own = make(passes, tuple(self._cuts[table] for table in self.compiled.program.tables))
            self._held["tasks", passes] = own
            self._set("tasks", passes, [*map(address, own)])
            self._set("task count", passes, [*map(len, own)])

    def overlap_passes(self) -> None:
        """Comes after `route`, whose indices must count the lanes of all tables' blocks in turn."""
        tables = self.compiled.program.tables
        if not self.compiled.pipelines or sum(self.data[table].nbytes for table in tables) < CACHED_BYTES:
            return
        counts = [self._cuts[table][-1] for table in tables]
        firsts, near = np.cumsum([0, *counts]), np.eye(sum(counts), dtype=bool)
        own = [
            first + np.arange(len(self.data[t])) // self._chunk[t]
            for first, t in zip(firsts, tables, strict=False)
        ]
        of_lane = np.repeat(np.concatenate(own), self.width).astype(np.int32)
        for table, chunks in zip(tables, own, strict=True):
            for edges in table.lists:
                hearing = np.repeat(chunks, np.diff(self._held["slots", edges]))
                near[hearing[:, None], of_lane[self._held["routes", edges][:, 1:]]] = True
        turns = np.concatenate([np.arange(count) / count for count in counts])
        self._plan(partial(tasks, turns=turns, pairs=np.nonzero(near | near.T)))

    def _set(self, name: str, owner: Hashable, value: ArrayLike) -> None:
        if (place := self.compiled.directory.get((name, owner))) is not None:
            self._directory[:, place] = value

    def _point(self, name: str, owner: Hashable, array: np.ndarray) -> np.ndarray:
        self._held[name, owner] = array
        self._set(name, owner, address(array))
        return array

    def bind(self, buffer: Buffer, array: Array, stride: int = 1) -> None:
        """Lets the program work on `array` in place. It must hold at least one block's items."""
        if array.dtype != np.float64 or not array.flags.c_contiguous:
            raise ValueError("A buffer must be a contiguous array of float64.")
        rows = self.compiled.storage.buffers.get(buffer, 0)
        if rows and array.size < (rows - 1) * stride + self.width:
            raise ValueError(f"A buffer of {array.size} numbers is too short for {rows} rows of one block.")
        self.buffers[buffer] = self._point("data", buffer, array)
        self._set("stride", buffer, stride)
        self._set("size", buffer, array.size)

    def route(self, table: LaneTable, indices: Indices) -> None:
        """Sets where `Gather` reads for each lane of the table's edge slots."""
        slots = indices.reshape(self.lanes[table.edges] // self.width, self.width)
        first = np.where((np.diff(slots) == 1).all(axis=1), slots[:, 0], -1)
        routes = np.zeros((len(slots) + AHEAD, 1 + self.width), np.int32)[: len(slots)]  # It is read ahead.
        routes[:, 0], routes[:, 1:] = first, slots
        self._point("routes", table.edges, routes)
        self._set("reach", table.edges, indices.max(initial=0) + 1)

    def holds(self, field: SX) -> bool:
        """Whether the field has memory. One that the program never reads from there has none."""
        return id(field) in self.compiled.storage.fields

    def write(self, field: SX, values: ArrayLike) -> None:
        """Sets a whole field from (size, lanes). Either axis may be 1, and a single axis is the lanes."""
        if (place := self.compiled.storage.fields.get(id(field))) is None:
            return  # The program never reads what it would be given.
        table, rows = place[0].table, place[1]
        memory, values = self.data[table][:, rows], np.asarray(values, dtype=float)
        if values.ndim == 0 or values.shape[-1] == 1 or table is self.compiled.program.hub:
            memory[:] = values
            return
        values = np.atleast_2d(values)
        if values.shape[1] != self.lanes[table]:
            raise ValueError(f"Expected {self.lanes[table]} lanes, not {values.shape[1]}.")
        if spare := -values.shape[1] % self.width:
            values = np.concatenate([values, values[:, [-1] * spare]], axis=1)
        memory[:] = values.reshape(len(values), len(memory), self.width).transpose(1, 0, 2)

    def read(self, field: SX) -> Array:
        """A copy of a whole field, as (size, lanes)."""
        if (place := self.compiled.storage.fields.get(id(field))) is None:
            raise ValueError("Only a whole field that was declared `kept` can be read.")
        memory, lanes = self.data[place[0].table][:, place[1]], self.lanes[place[0].table]
        blocks, rows, width = memory.shape
        return memory.transpose(1, 0, 2).copy().reshape(rows, blocks * width)[:, :lanes]

    def bare(self, entry: str) -> Callable[[], None]:
        """An entry as a call with no checks, for one thread. It is good for as long as the machine lives."""
        self.compiled.tables.straighten(everything=True)
        return partial(self.compiled.entries[entry], ctypes.c_void_p(address(self._directory)))

    def run(self, entry: str, watch: Callable[[], None] | None = None, *, brief: bool = False) -> None:
        """Runs an entry point without the GIL, calling `watch` ten times a second.

        An exception, such as Ctrl-C, stops the work at once and spoils the memory. A `brief` run on one
        thread saves starting that thread, and cannot be interrupted.
        """
        if missing := [b for b in self.compiled.storage.buffers if b not in self.buffers]:
            raise ValueError(f"{len(missing)} of the program's buffers are not bound.")
        function, directories = self.compiled.entries[entry], self._directory
        self.compiled.tables.straighten()
        if brief and len(directories) == 1:
            function(address(directories))
            return
        self._arrived[0] = directories[:, 0] = 0
        # A worker holds on to the machine, whose memory must outlive it even if nobody waits for it.
        workers = [
            threading.Thread(target=lambda row, _: function(address(row)), args=(row, self))
            for row in directories
        ]
        try:
            for worker in workers:
                worker.start()
            for worker in workers:
                worker.join(0.1)
                while worker.is_alive():
                    self.compiled.tables.straighten()
                    if watch:
                        watch()
                    worker.join(0.1)
        except BaseException:
            self._stop[0] = 1
            raise
