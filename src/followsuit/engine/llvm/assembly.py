"""Writes one LLVM function as text, with structured loops. Text is several times quicker than llvmlite.ir."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Assembly:
    """`vector` is the type of a block's doubles. Values are the names that `emit` returns.

    `declarations` is shared by a module's functions, and holds the text of each that they call, by name.
    """

    def __init__(self, width: int, declarations: dict[str, str]) -> None:
        self.width, self.declarations = width, declarations
        self.prologue: list[str] = []
        self.lines: list[str] = []
        self.count = 0
        self.selections: set[str] = set()

    @property
    def vector(self) -> str:
        return f"<{self.width} x double>"

    @contextmanager
    def lanes(self, width: int) -> Iterator[None]:
        """The enclosed code works on this many lanes."""
        outer, self.width = self.width, width
        yield
        self.width = outer

    def of(self, element: str) -> str:
        return f"<{self.width} x {element}>"

    def name(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def emit(self, instruction: str, *, first: bool = False) -> str:
        """Appends an instruction that has a value. With `first`, it goes at the function's start."""
        self.count += 1
        name = f"%v{self.count}"
        (self.prologue if first else self.lines).append(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        self.lines.append(instruction)

    def constant(self, value: float) -> str:
        return f"splat (double 0x{struct.pack('>d', value).hex()})"

    def literal(self, element: str, values: list[float] | list[int]) -> str:
        return "<" + ", ".join(f"{element} {value}" for value in values) + ">"

    def shuffle(self, a: str, b: str, kind: str, lanes: list[int]) -> str:
        mask = f"<{len(lanes)} x i32> {self.literal('i32', lanes)}"
        return self.emit(f"shufflevector {kind} {a}, {kind} {b}, {mask}")

    def splat(self, scalar: str, element: str = "double") -> str:
        single = self.emit(f"insertelement {self.of(element)} poison, {element} {scalar}, i32 0")
        return self.shuffle(single, "poison", self.of(element), [0] * self.width)

    def call(self, kind: str, function: str, *arguments: tuple[str, str]) -> str:
        """Calls an outside function that returns `kind`. Arguments are (type, value)."""
        if function not in self.declarations:
            self.declarations[function] = f"declare {kind} @{function}({', '.join(k for k, _ in arguments)})"
        return self.emit(f"call {kind} @{function}({', '.join(f'{k} {v}' for k, v in arguments)})")

    def least(self, a: str, b: str) -> str:
        return self.call("i64", "llvm.umin.i64", ("i64", a), ("i64", b))

    def element(self, pointer: str, index: int | str, kind: str | None = None) -> str:
        return self.emit(f"getelementptr {kind or self.vector}, ptr {pointer}, i64 {index}")

    def load(self, pointer: str) -> str:
        return self.emit(f"load {self.vector}, ptr {pointer}, align 8")

    def store(self, value: str, pointer: str, *, volatile: bool = False) -> None:
        self.do(f"store {'volatile ' * volatile}{self.vector} {value}, ptr {pointer}, align 8")

    def integer(self, operation: str, a: int | str, b: int | str) -> str:
        return self.emit(f"{operation} i64 {a}, {b}")

    @contextmanager
    def when(self, condition: str, then: str | None = None, *, rare: bool = False) -> Iterator[None]:
        """Runs the enclosed code if `condition` holds, and goes on after it or at the label `then`."""
        body, end = self.name(), self.name()
        odds = ', !prof !{!"branch_weights", i32 1, i32 2000}' * rare
        self.do(f"br i1 {condition}, label %{body}, label %{end}{odds}\n{body}:")
        yield
        self.do(f"br label %{then or end}\n{end}:")

    @contextmanager
    def repeat(self, condition: Callable[[], str]) -> Iterator[None]:
        top = self.name()
        self.do(f"br label %{top}\n{top}:")
        with self.when(condition(), then=top):
            yield

    @contextmanager
    def range(
        self, start: int | str, stop: int | str, step: Callable[[str], int | str] = lambda _: 1
    ) -> Iterator[str]:
        counter = self.emit("alloca i64", first=True)
        self.do(f"store i64 {start}, ptr {counter}")
        with self.repeat(lambda: self.integer("icmp slt", self.emit(f"load i64, ptr {counter}"), stop)):
            index = self.emit(f"load i64, ptr {counter}")
            yield index
            self.do(f"store i64 {self.integer('add', index, step(index))}, ptr {counter}")

    def text(self, signature: str) -> str:
        # Something aligned on the stack makes LLVM align the frame, and with it every spilled register.
        anchor = "%anchor = alloca i64, align 64\nstore volatile i64 0, ptr %anchor"
        return self._define(signature, [anchor, *self.prologue, *self.lines, "ret void"])

    def pure_text(self, signature: str, result: str) -> str:
        """Of a function that only works out its result."""
        return self._define(
            f"{signature} memory(none) willreturn", [*self.lines, f"ret {self.vector} {result}"]
        )

    def _define(self, signature: str, lines: list[str]) -> str:
        attributes = 'nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'
        return "\n".join([f"define {signature} {attributes} {{", *lines, "}"])
