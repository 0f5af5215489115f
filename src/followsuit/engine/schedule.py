"""A long tape as a table, which a few short loops can follow. It takes no time to compile."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import casadi as ca

from followsuit.engine.instructions import Op, instructions
from followsuit.engine.tape import Tape

WORK, CONSTANTS = "work", "constants"
"""The regions of memory that a schedule has to itself."""

Place = tuple[Hashable, int]
"""A region of memory, and a row in it."""


class Run(NamedTuple):
    """One operation, repeated. Each time takes a row of each region: the result's, then the arguments'."""

    code: int
    regions: tuple[Hashable, ...]
    rows: list[int]


class Schedule:
    """The `runs` put a tape's outputs in `targets`, as if all at once. `place` finds a symbol by its key.

    Operations go in order of their depth. That makes the runs long, and their operations independent.
    """

    def __init__(self, tape: Tape, place: Callable[[int], Place], targets: Sequence[Place]) -> None:
        self.constants: list[float] = []
        self.runs: list[Run] = []
        self.work = 0
        """How many rows of WORK it needs."""
        operations = instructions(tape)
        regions: list[Hashable] = [WORK] * len(operations)
        rows, depths, uses = ([0] * len(operations) for _ in range(3))
        read, steps, outputs = set[Place](), list[int](), list[tuple[int, Place]]()
        for k, (code, arguments, value) in enumerate(operations):
            if code == ca.OP_INPUT:
                regions[k], rows[k] = found = place(int(value))
                read.add(found)
            elif code == ca.OP_CONST:
                regions[k], rows[k] = CONSTANTS, len(self.constants)
                self.constants.append(value)
            elif code == ca.OP_OUTPUT:
                outputs.append((arguments[0], targets[int(value)]))
            elif code != Op.UNUSED:
                steps.append(k)
                depths[k] = 1 + max(map(depths.__getitem__, arguments))
            for argument in arguments:
                uses[argument] += 1

        copies, written = list[tuple[Place, int]](), set(targets)
        for k, target in outputs:
            if regions[k] is WORK and target not in read:
                regions[k], rows[k] = target
            elif (regions[k], rows[k]) != target:
                copies.append((target, k))
        for k in dict.fromkeys(k for _, k in copies if not depths[k] and (regions[k], rows[k]) in written):
            self._rows(ca.OP_ASSIGN, (WORK, regions[k])).extend((self.work, rows[k]))
            regions[k], rows[k] = WORK, self.work
            self.work += 1

        groups: dict[tuple[int, int, tuple[Hashable, ...]], list[int]] = {}
        for k in steps:
            code, arguments, _ = operations[k]
            groups.setdefault(
                (depths[k], code, (regions[k], *map(regions.__getitem__, arguments))), []
            ).append(k)
        free: list[int] = []
        for (_, code, own), members in sorted(groups.items(), key=lambda group: group[0][0]):
            table = self._rows(code, own)
            for k in members:
                arguments = operations[k].arguments
                for argument in arguments:
                    uses[argument] -= 1
                    if not uses[argument] and regions[argument] is WORK:
                        free.append(rows[argument])
                if own[0] is WORK:
                    rows[k] = free.pop() if free else self.work
                    self.work += rows[k] == self.work
                table.append(rows[k])
                table += map(rows.__getitem__, arguments)
        for (region, row), k in copies:
            self._rows(ca.OP_ASSIGN, (region, regions[k])).extend((row, rows[k]))

    def _rows(self, code: int, regions: tuple[Hashable, ...]) -> list[int]:
        """Those of the last run, if it is of this kind, or else of a new one."""
        if not self.runs or self.runs[-1][:2] != (code, regions):
            self.runs.append(Run(code, regions, []))
        return self.runs[-1].rows
