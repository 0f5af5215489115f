"""Follows a schedule. Its table is data, and each kind of run has one short loop that all tables share.

In the table, a run is its length, its loop, its regions and then its rows. Loops and regions are places
in an array of pointers.
"""

import struct
from collections.abc import Callable, Hashable
from typing import NamedTuple

from followsuit.engine.llvm.assembly import Assembly
from followsuit.engine.llvm.lowering import Lowering
from followsuit.engine.schedule import CONSTANTS, WORK, Schedule


class Region(NamedTuple):
    """Rows of `lanes` doubles, from the pointer `start` on. A row of one double serves every lane."""

    start: str
    lanes: int


def follow(code: Assembly, schedule: Schedule, find: Callable[[Hashable], Region]) -> None:
    regions = {WORK: Region("null", code.width), CONSTANTS: Region(_data(code, "d", schedule.constants), 1)}
    pointers, table = {"null": 0}, list[int]()
    for operation, names, rows in schedule.runs:
        regions |= {name: find(name) for name in dict.fromkeys(names) if name not in regions}
        starts, lanes = zip(*map(regions.__getitem__, names), strict=True)
        head = [pointers.setdefault(each, len(pointers)) for each in (_loop(code, operation, lanes), *starts)]
        table += [1 + len(head) + len(rows), *head, *rows]
    array = code.emit(f"alloca [{len(pointers)} x ptr]", first=True)
    for pointer, place in pointers.items():
        code.do(f"store ptr {pointer}, ptr {code.element(array, place, 'ptr')}")
    sizes = f"i64 {len(table)}, i64 {schedule.work * code.width}"
    code.do(f"call void {_follower(code)}(ptr {_data(code, 'I', table)}, ptr {array}, {sizes})")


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
        code.do(f"store ptr {code.emit('alloca double, i64 %work, align 64')}, ptr %pointers")
        with code.range(0, "%length", lambda at: _number(code, "%table", at)) as at:
            run = code.element("%table", at, "i32")
            code.do(f"call void {_pointer(code, run, 1)}(ptr {run}, ptr %pointers)")
        arguments = "ptr %table, ptr %pointers, i64 %length, i64 %work"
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
            values = [
                code.splat(code.emit(f"load double, ptr {pointer}")) if count == 1 else code.load(pointer)
                for pointer, count in zip(given, lanes[1:], strict=True)
            ]
            code.store(Lowering(code).apply(operation, values), result)
        code.declarations[name] = code.text(f"internal void {name}(ptr %run, ptr %pointers)")
    return name
