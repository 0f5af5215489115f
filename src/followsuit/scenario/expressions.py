"""Parses arithmetic text into CasADi expressions. The text is never executed."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import pairwise
from typing import NoReturn

import casadi as ca
from casadi import SX

from followsuit import limits
from followsuit.errors import ScenarioError
from followsuit.phrases import count, quote, suggest
from followsuit.plants.plant import Expression
from followsuit.scenario.functions import COMPARISONS, FUNCTIONS, PRODUCTS, SUMS, power

NAME = re.compile(r"[^\W\d]\w*")
_DOTTED = re.compile(rf"{NAME.pattern}(?:\.{NAME.pattern})?")
"""A name, which may be another node's, as leader.x is."""
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|{_DOTTED.pattern}|\*\*|[<>]=|\S")
_END = ""
_TYPESET = str.maketrans({"−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "²": "^2", "³": "^3"})
"""As in a formula copied from a paper."""


def parse(text: str | float, names: Iterable[str], key: str) -> Expression:
    """The expression as a function of a value for each of the `names` that it uses. Errors blame `key`."""
    return _parse(str(text).translate(_TYPESET), tuple(names), key)


def names_in(text: str) -> tuple[str, ...]:
    """The names that an expression uses, apart from functions and constants."""
    tokens = _TOKEN.findall(text[: limits.EXPRESSION_LENGTH].translate(_TYPESET))
    names = (name for name, following in pairwise([*tokens, _END]) if following != "(")
    return tuple(dict.fromkeys(name for name in names if _DOTTED.fullmatch(name) and name not in ("pi", "π")))


def check_names(lists: Mapping[str, Iterable[str]]) -> tuple[str, ...]:
    """`t`, then the names listed under each key. Each must be fit for an expression, and new."""
    meanings = {"t": "the time", "pi": "a constant"}
    for key, names in lists.items():
        for name in names:
            if not NAME.fullmatch(name):
                fix = "Use letters, digits and underscores, starting with a letter."
                raise ScenarioError(key, f"{quote(name)} cannot be a name in an expression.", fix)
            if name in meanings:
                raise ScenarioError(
                    key, f"{quote(name)} is already {meanings[name]}.", "Choose another name."
                )
            meanings[name] = f"in {key}"
    return tuple(name for name in meanings if name != "pi")


@lru_cache(maxsize=1024)
def _parse(text: str, names: tuple[str, ...], key: str) -> Expression:
    if len(text) > limits.EXPRESSION_LENGTH:
        fix = f"Use at most {limits.EXPRESSION_LENGTH:,}, or write the plant as a Python function."
        raise ScenarioError(key, f"The expression has {len(text):,} characters.", fix)
    parser = _Parser(text, names, key)
    value = parser.comparison()
    parser.expect(_END)
    used = parser.symbols
    function = ca.Function("expression", list(used.values()), [value])
    return lambda values: SX(function.call([SX(values[name]) for name in used])[0])


class _Parser:
    """Recursive descent, with one method for each level of precedence, the loosest first."""

    def __init__(self, text: str, names: tuple[str, ...], key: str) -> None:
        self.text, self.names, self.key = text, names, key
        self.tokens = [(match[0], match.start()) for match in _TOKEN.finditer(text)] + [(_END, len(text))]
        self.index = self.depth = 0
        self.symbols: dict[str, SX] = {}

    def comparison(self) -> SX:
        left, held = self.chain(SUMS), None
        while self.token in COMPARISONS:
            compare, right = COMPARISONS[self.take()], self.chain(SUMS)
            held = compare(left, right) if held is None else held * compare(left, right)
            left = right
        return left if held is None else held

    def chain(self, operators: Mapping[str, Callable[[SX, SX], SX]]) -> SX:
        """A sum of products, or a product of factors, from left to right."""
        start, operand = self.index, (lambda: self.chain(PRODUCTS)) if operators is SUMS else self.factor
        value = operand()
        while self.token in operators:
            value = self.finite(operators[self.take()](value, operand()), start)
        return value

    def factor(self) -> SX:
        """A signed power: -x^2 is -(x^2), and a^b^c is a^(b^c)."""
        start, self.depth = self.index, self.depth + 1
        if self.depth > limits.EXPRESSION_DEPTH:
            self.fail(f"It nests over {limits.EXPRESSION_DEPTH} deep", "Write it with fewer brackets.")
        if self.token in SUMS:
            value = -self.factor() if self.take() == "-" else self.factor()
        else:
            value = self.finite(self.atom(), start)
            if self.token in ("^", "**"):
                self.take()
                value = self.finite(power(value, self.factor()), start)
        self.depth -= 1
        return value

    def atom(self) -> SX:
        if _NUMBER.fullmatch(self.token):
            return SX(float(self.take()))
        if _DOTTED.fullmatch(self.token):
            name = self.take()
            return self.call(name) if self.token == "(" else self.variable(name)
        if self.token != "(":
            self.unexpected("Put a number, a name or '(' there.")
        self.take()
        value = self.comparison()
        self.expect(")")
        return value

    def variable(self, name: str) -> SX:
        if name in self.names:
            return self.symbols.setdefault(name, SX.sym("value"))
        if name in ("pi", "π"):
            return SX(math.pi)
        if name in FUNCTIONS:
            self.fail(f"The function '{name}' has no argument", f"Write {name}(...).")
        owner, dot, _ = name.partition(".")
        if dot and owner in self.names:
            self.fail(f"The point after {quote(owner)} is unexpected", "A name stands alone.")
        self.refuse_module(name)
        owned = [known for known in self.names if known.partition(".")[2] == name]
        self.fail(
            f"The name {quote(name)} is unknown", suggest(owned[0] if owned else name, [*self.names, "pi"])
        )

    def refuse_module(self, name: str) -> None:
        owner, dot, _ = name.partition(".")
        if dot and not any(known.startswith(owner + dot) for known in self.names):
            self.fail(f"There is no {quote(owner + dot)}", "Write functions bare, as in sin(t).")

    def call(self, name: str) -> SX:
        if name not in FUNCTIONS:
            self.refuse_module(name)
            fix = f"Write {name} * (...) to multiply." if name in self.names else suggest(name, FUNCTIONS)
            self.fail(f"The function {quote(name)} is unknown", fix)
        arguments: list[SX] = []
        while not arguments or self.token == ",":
            self.take()
            arguments.append(self.comparison())
        self.expect(")")
        wanted, function = FUNCTIONS[name]
        if len(arguments) != (wanted or max(len(arguments), 2)):
            self.fail(
                f"'{name}' has {count(len(arguments), 'argument')}", f"Give it {wanted or '2 or more'}."
            )
        return function(*arguments)

    @property
    def token(self) -> str:
        return self.tokens[self.index][0]

    def take(self) -> str:
        self.index += 1
        return self.tokens[self.index - 1][0]

    def expect(self, token: str) -> None:
        if self.token == token:
            self.take()
        elif self.token in (_END, ")"):
            self.fail("The brackets do not match", "Give each '(' its ')'.")
        elif self.token == "(" or self.token[0].isalnum():
            self.unexpected("Put an operator before it: products need '*'.")
        else:
            self.unexpected("The operators are + - * / ^ < <= > >=, and decimals take a point.")

    def finite(self, value: SX, start: int) -> SX:
        """The value just parsed from token `start` on, unless it is a constant that is not finite."""
        if value.is_constant() and not math.isfinite(float(value)):
            part = self.text[self.tokens[start][1] : self.tokens[self.index][1]].strip()
            self.fail(
                f"{quote(part)} is not finite", "Look for a division by zero, an overflow or a bad root."
            )
        return value

    def unexpected(self, fix: str) -> NoReturn:
        token, place = self.tokens[self.index]
        self.fail(
            f"{quote(token)} is unexpected at character {place + 1}" if token else "A value is missing", fix
        )

    def fail(self, cause: str, fix: str) -> NoReturn:
        raise ScenarioError(self.key, f"{cause} in {quote(self.text)}.", fix)
