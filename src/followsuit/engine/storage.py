"""Decides where each field lives, and which routines are worth a function of their own."""

from collections import Counter, defaultdict

from followsuit.engine.program import (
    Body,
    Buffer,
    Each,
    Edges,
    Field,
    Gather,
    If,
    LaneTable,
    Load,
    Program,
    Reduce,
    Routine,
    Statement,
    Store,
    While,
    children,
    walk,
)

INLINE_OPERATIONS = 1200
"""How many operations the repeated copies of a routine may add."""
GATHER_OPERATIONS = 10
"""For each row, which may have to be fetched lane by lane."""
LARGE_PROGRAM, LONG_TAPE = 60_000, 100
"""In operations. Straight code is slow to compile, so a large program follows its long tapes as tables."""


def reads(statement: Statement) -> list[int]:
    return [] if isinstance(statement, Each | Edges | Routine) else list(statement.tape.symbols)


def writes(statement: Statement) -> list[int]:
    return getattr(statement, "targets", [])


def usual_fields(body: Body) -> set[int]:
    """The symbols that are read or written outside any branch."""
    found: set[int] = set()
    for statement in body:
        found.update(reads(statement), writes(statement))
        if isinstance(statement, While) or not isinstance(statement, If):
            found |= usual_fields(children(statement))
    return found


def operations(body: Body) -> int:
    """Roughly how much code the statements make."""
    plain = [s for s in walk(body) if not isinstance(s, Each | Edges | Routine)]
    return sum(
        len(s.tape.operations) + GATHER_OPERATIONS * isinstance(s, Gather) * len(writes(s)) for s in plain
    )


def inputs(body: Body, written: set[int]) -> set[int]:
    """The symbols that `body` may read before it writes them. Adds what it surely writes to `written`."""
    found: set[int] = set()
    for statement in body:
        found |= set(reads(statement)) - written
        if isinstance(statement, Routine):
            found |= inputs(statement.body, written)
        elif isinstance(statement, If | Edges | Each):
            found |= inputs(children(statement), set(written))
        written.update(writes(statement))
    return found


class Storage:
    """A field has `rows` in its table only if its value outlives a visit to a block.

    Any other is a register, or a row of `scratch` if more than one function, or a `tabled` tape, uses it.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.tables = [
            program.hub,
            *program.tables,
            *(own for table in program.tables for own in table.lists),
        ]
        self.positions = {table.position.element_hash(): table for table in self.tables}
        statements = [s for body in program.entries.values() for s in walk(body)]
        self.buffers: dict[Buffer, int] = {}
        for access in (s for s in statements if isinstance(s, Load | Store)):
            rows = len(access.targets) if isinstance(access, Load) else access.tape.size - 1
            self.buffers[access.buffer] = max(rows, self.buffers.get(access.buffer, 0))
        self.functions = [
            routine
            for routine, uses in Counter(s for s in statements if isinstance(s, Routine)).items()
            if (uses - 1) * operations(routine.body) > INLINE_OPERATIONS
        ]

        lasting: set[int] = set()
        self.reductions = 1
        for each in (s for s in statements if isinstance(s, Each)):
            lasting |= inputs(children(each), set())
            results = {key for s in walk(children(each)) if isinstance(s, Reduce) for key in s.results}
            self.reductions = max(self.reductions, len(results))
        self.rows: dict[int, tuple[LaneTable, int]] = {}
        self.fields: dict[int, tuple[Field, slice]] = {}
        self.height: dict[LaneTable, int] = {}
        for table in self.tables:
            self._place(table, lasting)

        users: dict[int, set[object]] = defaultdict(set)
        for owner, body in [*program.entries.items(), *((f, f.body) for f in self.functions)]:
            self._note_users(body, owner, users)
        passed = {key for routine in self.functions for key in inputs(routine.body, set())}
        shared = [key for key, owners in users.items() if len(owners) > 1 or key in passed]
        tapes = dict.fromkeys(s for s in statements if not isinstance(s, Each | Edges | Routine))
        large = sum(len(s.tape.operations) for s in tapes) > LARGE_PROGRAM
        long = [s for s in tapes if large and len(s.tape.operations) > LONG_TAPE]
        self.tabled = {s.tape for s in long}
        shared = [*dict.fromkeys(shared + [key for s in long for key in reads(s) + writes(s)])]
        self.scratch = {key: row for row, key in enumerate(key for key in shared if key not in self.rows)}

        declared = {key for table in self.tables for field in table.fields for key in field.keys}
        if unknown := set(users) - declared - set(self.positions):
            names = {str(s.tape.symbols[key]) for s in statements for key in unknown & set(reads(s))}  # type: ignore[union-attr]
            raise ValueError(f"These symbols are not fields of the program: {', '.join(sorted(names))}.")

    def _place(self, table: LaneTable, lasting: set[int]) -> None:
        height = 0
        for field in table.fields:
            if field.kept or table is self.program.hub or not lasting.isdisjoint(field.keys):
                self.fields[id(field.symbols)] = field, slice(height, height + len(field.keys))
                self.rows |= {key: (table, height + k) for k, key in enumerate(field.keys)}
                height += len(field.keys)
        self.height[table] = height

    def _note_users(self, body: Body, owner: object, users: dict[int, set[object]]) -> None:
        for statement in body:
            for key in reads(statement) + writes(statement):
                users[key].add(owner)
            if statement not in self.functions:
                self._note_users(children(statement), owner, users)
