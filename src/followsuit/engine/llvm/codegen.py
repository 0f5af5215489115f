"""Turns a program's statements into LLVM functions."""

from collections.abc import Sequence

from followsuit.engine.llvm.assembly import Assembly
from followsuit.engine.llvm.frame import Directory, Frame
from followsuit.engine.llvm.indexing import WIDEST_GROUP, Access, any_lane, fetch, uniform
from followsuit.engine.llvm.lowering import Lowering
from followsuit.engine.llvm.passes import BlockPass, meet, write_meeting
from followsuit.engine.llvm.tables import Tables
from followsuit.engine.llvm.target import Target
from followsuit.engine.pipeline import MEET
from followsuit.engine.program import (
    Alone,
    Assign,
    Body,
    Buffer,
    Each,
    Edges,
    Gather,
    If,
    Load,
    Mail,
    Pipeline,
    Random,
    Rarely,
    Reduce,
    Routine,
    Send,
    Statement,
    Store,
    While,
)
from followsuit.engine.schedule import Place
from followsuit.engine.storage import Storage
from followsuit.engine.tape import Tape


class Module:
    """LLVM assembly for a program. An entry takes an array of the integers named in `directory`."""

    def __init__(self, storage: Storage, target: Target) -> None:
        self.storage, self.target = storage, target
        self.directory: Directory = {("meetings", None): 0}
        self.declarations: dict[str, str] = {}
        self.routines: dict[Routine, str] = {}
        self.tables = Tables()
        meeting = Function(self)
        write_meeting(meeting.frame)
        self.functions = [meeting.code.text("internal void @meet(ptr %directory) cold")]
        for name, body in storage.program.entries.items():
            entry = Function(self)
            entry.code.prologue.append(f"%scratch = alloca [{len(storage.scratch)} x {entry.code.vector}]")
            entry.frame.block = entry.frame.slot = "0"
            with entry.code.lanes(entry.frame.hub_width):
                entry.write(body)
            self.functions.append(entry.code.text(f"void @entry_{name}(ptr %directory)"))
        self.source = "\n".join([*self.declarations.values(), *self.functions])

    def routine(self, routine: Routine, lanes: int) -> str:
        if routine not in self.routines:
            name = self.routines[routine] = f"@routine{len(self.routines)}"
            function = Function(self)
            with function.code.lanes(lanes):
                function.write(routine.body)
            arguments = "ptr %directory, ptr %scratch, i64 %block, i64 %slot"
            self.functions.append(function.code.text(f"internal void {name}({arguments})"))
        return self.routines[routine]


class Function:
    sweep: BlockPass

    def __init__(self, module: Module) -> None:
        self.module = module
        self.code = Assembly(module.target.width, module.declarations)
        self.frame = Frame(self.code, module.storage, module.directory)
        self.lowering = Lowering(self.code)

    def write(self, body: Body) -> None:
        for statement in body:
            self._statement(statement)

    def _values(self, tape: Tape) -> list[str]:
        if tape in self.frame.storage.tabled:
            kind = f"<{self.frame.width} x double>"
            results = self.code.emit(f"alloca [{tape.size} x {kind}]", first=True)
            self._follow(tape, range(tape.size), {row: (results, row) for row in range(tape.size)})
            return [self.code.load(self.code.element(results, row, kind)) for row in range(tape.size)]
        values = dict(self.lowering.outputs(tape, self.frame.read))
        return [values[k] for k in range(tape.size)]

    def _follow(self, tape: Tape, targets: Sequence[int], places: dict[int, Place]) -> None:
        frame, state = self.frame, self.frame.entry("tables", kind="ptr")
        places |= {key: frame.place(key) for key in (*tape.symbols, *targets) if key not in places}
        self.module.tables.call(self.code, state, tape, targets, places, frame.region)

    def _any(self, tape: Tape) -> str:
        return any_lane(self.code, self.lowering.mask(self._values(tape)[0]))

    def _statement(self, statement: Statement) -> None:
        code, frame = self.code, self.frame
        match statement:
            case Assign(tape=tape) if tape in frame.storage.tabled:
                self._follow(tape, statement.targets, {})
            case Assign():
                self.lowering.assign(statement.tape, statement.targets, frame.read, frame.write)
            case Load(targets=targets) if targets:
                access = self._access(statement.buffer, len(targets))

                def write(row: int, value: str) -> None:
                    frame.write(targets[row], value)

                if isinstance(statement, Gather):
                    with frame.once():
                        offset = access.whole(*self._values(statement.tape))
                        starts = access.starts(offset, frame.entry("reach", statement.table))
                    access.gather(
                        starts, frame.route(statement.table), frame.uncached(statement.table), write
                    )
                else:
                    access.load(self._values(statement.tape)[0], write, statement.dense)
            case Send():
                values = self._values(statement.tape)[1:]
                access = self._access(statement.buffer, len(values))
                with frame.once():
                    offset = access.whole(*self._values(statement.offset))
                item = code.integer("add", offset, code.integer("mul", frame.block, code.width))
                access.store_together(access.starts(item, code.width), values)
            case Store() if statement.tape.size > 1:
                index, *values = self._values(statement.tape)
                self._access(statement.buffer, len(values)).store(index, values, statement.dense)
            case Random(targets=targets):
                numbers = uniform(code, self._values(statement.tape), len(targets))
                for key, value in zip(targets, numbers, strict=True):
                    frame.write(key, value)
            case Reduce():
                for key, value in zip(statement.results, self._values(statement.tape), strict=True):
                    self.sweep.reduce(key, value)
            case Alone():
                with code.when(code.integer("icmp eq", frame.entry("thread"), 0)):
                    self.write(statement.body)
                meet(frame)
            case While(tape=tape):
                with code.repeat(lambda: frame.unless_stopped(self._any(tape))):
                    self.write(statement.body)
            case If():
                with code.when(self._any(statement.tape), rare=isinstance(statement, Rarely)):
                    self.write(statement.body)
            case Edges():
                with frame.each_slot(statement.table.edges):
                    self.write(statement.body)
            case Pipeline():
                self._pipeline(statement)
            case Routine() if statement in frame.storage.functions:
                arguments = f"ptr %directory, ptr %scratch, i64 {frame.block}, i64 {frame.slot}"
                code.do(f"call void {self.module.routine(statement, code.width)}({arguments})")
            case Routine():
                self.write(statement.body)
            case Each():
                self.sweep = BlockPass(frame, self.lowering, statement)
                self.sweep.write(self.write)

    def _pipeline(self, pipeline: Pipeline) -> None:
        code, frame, passes = self.code, self.frame, pipeline.passes
        tables, rows = frame.storage.program.tables, frame.entry("tasks", len(passes), "ptr")
        with code.range(0, frame.entry("task count", len(passes))) as task:
            row = code.element(rows, task, "[3 x i64]")
            fetch(code, row, [512])
            kind, first, end = (code.emit(f"load i64, ptr {code.element(row, k, 'i64')}") for k in range(3))
            done, labels = code.name(), {k: code.name() for k in range(MEET, len(passes) * len(tables))}
            cases = " ".join(f"i64 {k}, label %{label}" for k, label in labels.items())
            code.do(f"switch i64 {kind}, label %{done} [{cases}]\n{labels[MEET]}:")
            meet(frame)
            for number, (restore, each) in enumerate(passes):
                self.sweep = BlockPass(frame, self.lowering, each, pipeline.body[: 2 * number])
                for k, table in enumerate(tables, number * len(tables)):
                    code.do(f"br label %{done}\n{labels[k]}:")
                    if table in each.bodies:
                        self.write([restore])
                        self.sweep.visit(table, self.write, first, end)
            code.do(f"br label %{done}\n{done}:")
        self.write([restore])
        self.sweep.finish()

    def _access(self, buffer: Buffer, rows: int) -> Access:
        entry = self.frame.entry
        # Across runs, a block's items always count up by one.
        packed = isinstance(buffer, Mail) and not self.frame.storage.program.across_runs
        memory = entry("data", buffer, "ptr"), entry("stride", buffer), entry("size", buffer)
        return Access(self.code, *memory, rows, min(WIDEST_GROUP, self.frame.width) if packed else 1)
