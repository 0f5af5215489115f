"""Tapes that start as tables, and become straight code once they have been used enough to repay that.

A table is data, and each kind of run has one short loop that all tables share. In the table, a run is its
length, its loop, its regions and then its rows. Loops and regions are places in an array of pointers.
"""

import struct
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from followsuit.engine.llvm.assembly import Assembly
from followsuit.engine.llvm.lowering import Lowering
from followsuit.engine.llvm.target import link
from followsuit.engine.schedule import CONSTANTS, WORK, Place, Schedule
from followsuit.engine.tape import Tape
from followsuit.parameters import Indices

WORTH_COMPILING = 10_000
"""Uses. Whatever its length, a table has by then lost about a fifth of the time that compiling it takes."""


class MemoryRegion(NamedTuple):
    """Rows of `lanes` doubles, from the pointer `start` on. A row of one double serves every lane."""

    start: str
    lanes: int


class Tabled:
    """Sets `targets` to the tape's outputs. Those and the tape's symbols are keys of `places`."""

    def __init__(
        self, code: Assembly, tape: Tape, targets: Sequence[int], places: Mapping[int, Place], lanes: Mapping
    ) -> None:
        self.tape, self.targets, self.places, self.width = tape, targets, places, code.width
        schedule = Schedule(tape, places.__getitem__, [places[key] for key in targets])
        self.lanes: dict[Hashable, int] = {WORK: code.width, CONSTANTS: 1, **lanes}
        self.pointers: dict[Hashable, int] = {name: k for k, name in enumerate(self.lanes)}
        """Where each region, and then each loop, stands in the array."""
        numbers = list[int]()
        for operation, regions, rows in schedule.runs:
            loop = _loop(code, operation, tuple(map(self.lanes.__getitem__, regions)))
            head = [self.pointers.setdefault(name, len(self.pointers)) for name in (loop, *regions)]
            numbers += [1 + len(head) + len(rows), *head, *rows]
        self.constants = _data(code, "d", schedule.constants)
        self.arguments = (
            f"ptr {_data(code, 'I', numbers)}, i64 {len(numbers)}, i64 {schedule.work * code.width}"
        )

    def straight(self) -> str:
        """A module whose function `straight` does the same."""
        code = Assembly(self.width, {})
        starts = {
            name: code.emit(f"load ptr, ptr {code.element('%pointers', self.pointers[name], 'ptr')}")
            for name in self.lanes
        }

        def row(key: int) -> tuple[str, int]:
            name, index = self.places[key]
            return code.element(starts[name], index, f"<{self.lanes[name]} x double>"), self.lanes[name]

        def write(key: int, value: str) -> None:
            code.store(value, row(key)[0], volatile=value in code.selections)

        Lowering(code).assign(self.tape, self.targets, lambda key: _read(code, *row(key)), write)
        function = code.text("void @straight(ptr %pointers)")
        return "\n".join([*code.declarations.values(), function])


class Tables:
    """A module's. Both forms give the same bits, so one may replace the other while threads run."""

    def __init__(self) -> None:
        self.tables: list[Tabled] = []
        self._known: dict[tuple[Tape, int], int] = {}
        self._engines: list[object] = []
        self._compiling = threading.Lock()

    @cached_property
    def state(self) -> Indices:
        """For each table: how often it has been followed, and the address of its straight code or zero."""
        return np.zeros((len(self.tables), 2), np.int64)

    def call(
        self,
        code: Assembly,
        state: str,
        tape: Tape,
        targets: Sequence[int],
        places: Mapping[int, Place],
        find: Callable[[Hashable], MemoryRegion],
    ) -> None:
        """`state` points to ours."""
        regions = {name: find(name) for name in dict.fromkeys(name for name, _ in places.values())}
        if (number := self._known.setdefault((tape, code.width), len(self.tables))) == len(self.tables):
            lanes = {name: region.lanes for name, region in regions.items()}
            self.tables.append(Tabled(code, tape, targets, places, lanes))
        table = self.tables[number]
        starts = ["null", table.constants, *(region.start for region in regions.values())]
        array = code.emit(f"alloca [{len(table.pointers)} x ptr]", first=True)
        for place, pointer in enumerate([*starts, *[*table.pointers][len(starts) :]]):
            code.do(f"store ptr {pointer}, ptr {code.element(array, place, 'ptr')}")
        own = code.element(state, 2 * number, "i64")
        code.do(f"call void {_follower(code)}(ptr {own}, ptr {array}, {table.arguments})")

    def straighten(self, everything: bool = False) -> None:
        """Compiles those that are worth it."""
        with self._compiling:
            for table, state in zip(self.tables, self.state, strict=True):
                if not state[1] and (everything or state[0] >= WORTH_COMPILING):
                    self._engines.append(engine := link(table.straight()))
                    state[1] = engine.get_function_address("straight")


def _read(code: Assembly, row: str, lanes: int) -> str:
    return code.splat(code.emit(f"load double, ptr {row}")) if lanes == 1 else code.load(row)


def _data(code: Assembly, form: str, numbers: list[int] | list[float]) -> str:
    name, data = f"@table{len(code.declarations)}", struct.pack(f"{len(numbers) + 1}{form}", *numbers, 0)
    text = "\\" + data.hex("\\")
    code.declarations[name] = f'{name} = private constant [{len(data)} x i8] c"{text}", align 8'
    return name


def _number(code: Assembly, table: str, index: int | str) -> str:
    value = code.emit(f"load i32, ptr {code.element(table, index, 'i32')}")
    return code.emit(f"zext i32 {value} to i64")


def _pointer(code: Assembly, run: str, index: int) -> str:
    return code.emit(f"load ptr, ptr {code.element('%pointers', _number(code, run, index), 'ptr')}")


def _follower(caller: Assembly) -> str:
    if (name := "@follow") not in caller.declarations:
        code = Assembly(1, caller.declarations)
        straight = code.emit(f"load atomic ptr, ptr {code.element('%state', 1, 'i64')} acquire, align 8")
        with code.when(code.emit(f"icmp ne ptr {straight}, null")):
            code.do(f"call void {straight}(ptr %pointers)")
        with code.when(code.emit(f"icmp eq ptr {straight}, null")):
            code.emit("atomicrmw add ptr %state, i64 1 monotonic")
            code.do(f"store ptr {code.emit('alloca double, i64 %work, align 64')}, ptr %pointers")
            with code.range(0, "%length", lambda at: _number(code, "%table", at)) as at:
                run = code.element("%table", at, "i32")
                code.do(f"call void {_pointer(code, run, 1)}(ptr {run}, ptr %pointers)")
        arguments = "ptr %state, ptr %pointers, ptr %table, i64 %length, i64 %work"
        code.declarations[name] = code.text(f"internal void {name}({arguments})")
    return name


def _loop(caller: Assembly, operation: int, lanes: tuple[int, ...]) -> str:
    if (name := f"@loop{operation}.{'.'.join(map(str, (caller.width, *lanes)))}") not in caller.declarations:
        code = Assembly(caller.width, caller.declarations)
        starts = [_pointer(code, "%run", 2 + k) for k in range(len(lanes))]
        with code.range(2 + len(lanes), _number(code, "%run", 0), lambda _: len(lanes)) as at:
            rows = code.element("%run", at, "i32")
            result, *given = (
                code.element(start, _number(code, rows, k), f"<{lanes[k]} x double>")
                for k, start in enumerate(starts)
            )
            values = [_read(code, row, count) for row, count in zip(given, lanes[1:], strict=True)]
            code.store(Lowering(code).apply(operation, values), result)
        code.declarations[name] = code.text(f"internal void {name}(ptr %run, ptr %pointers)")
    return name
