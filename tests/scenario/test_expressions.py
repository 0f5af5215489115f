import math
import random
from contextlib import suppress

import pytest
from casadi import SX

from followsuit import ScenarioError
from followsuit.scenario.expressions import parse
from followsuit.scenario.functions import FUNCTIONS


def value(text, **values):
    return float(parse(text, values, "key")({name: SX(number) for name, number in values.items()}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -9),
        ("2^x^2", 512),
        ("2**-x", 0.125),
        ("1 - x - 2", -4),
        ("12 / x / 2", 2),
        ("1 + x^2 * 2", 19),
        ("--x + +1", 4),
        ("1.5e-1 + .5 + 2.", 2.65),
        ("cos(pi * x)", -1),
        ("min(x, 5, 2) + max(x, -1)", 5),
        ("sign(-x) * abs(1 - x)", -2),
        ("(x < 3) + 2 * (x <= 3) + 4 * (x > 3) + 8 * (x >= 3)", 10),
        ("1 < x < 2", 0),
        ("step(x - 3) + 2 * step(x - 4)", 1),
        ("pulse(x, 3, 4) + 2 * pulse(x, 2, 3)", 1),
        ("where(x < 0, sqrt(-x), 7)", 7),
        ("sat(x) + clip(x, 4, 5)", 5),
        ("mod(-x, 2) + hypot(x, 4) + log10(100) + log2(8)", 11),
        (" x\n+ 1 ", 4),
        (2.5, 2.5),
    ],
)
def test_values(text, expected):
    assert value(text, x=3.0) == pytest.approx(expected)


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() & vars(math).keys()))
def test_functions_agree_with_the_standard_library(name):
    arguments = [1.3 if name == "acosh" else 0.3, 0.7][: FUNCTIONS[name][0]]
    text = f"{name}({', '.join('xy'[: len(arguments)])})"
    assert value(text, **dict(zip("xy", arguments, strict=False))) == pytest.approx(
        vars(math)[name](*arguments)
    )


def test_python_keywords_and_function_names_can_be_parameters():
    assert value("lambda * step + step(θ)", **{"lambda": 2.0, "step": 3.0, "θ": 1.0}) == 7


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("omga * 2", "Did you mean 'omega'"),
        ("sinn(omega)", "Did you mean 'sin'"),
        ("2 omega", r"products need '\*'"),
        ("omega(1 + 2)", r"omega \* "),
        ("np.sin(omega)", "Write functions bare"),
        ("(omega", "brackets"),
        ("omega +", "missing"),
        ("", "missing"),
        ("0,5", "decimals take a point"),
        ("sin(1, 2)", "Give it 1"),
        ("max(1)", "2 or more"),
        *(
            (text, "not finite")
            for text in ("1e999", "omega / 0", "log(0)", "9^9^9", "sqrt(-1)", "1 / (1 / 0)")
        ),
        ("__import__('os').getcwd()", "unknown"),
        ("omega.real", "unexpected"),
        ("(" * 5000 + "1" + ")" * 5000, "nests over 100"),
        ("sin(" * 101 + "1" + ")" * 101, "nests over 100"),
        ("-" * 5000 + "1", "nests over 100"),
        ("1^" * 5000 + "1", "nests over 100"),
        ("1+" * 20_000 + "1", "at most 20,000"),
    ],
    ids=lambda value: value[:20],
)
def test_faults(text, message):
    with pytest.raises(ScenarioError, match=message) as caught:
        parse(text, ["omega"], "key")
    assert caught.value.key == "key"
    assert len(str(caught.value)) < 400


def test_the_longest_and_the_deepest_expressions_work():
    assert value("x+" * 9999 + "x", x=1.0) == 10_000
    assert value("abs(" * 99 + "x" + ")" * 99, x=-2.0) == 2


def formula(generator, depth):
    """Random text that Python reads the same way."""
    if depth == 0:
        return generator.choice(["x", "y", "2.0", "0.5", "pi"])
    a, b = formula(generator, depth - 1), formula(generator, generator.randrange(depth))
    forms = [
        "{} + {}",
        "{} - {}",
        "{} * {}",
        "{} / {}",
        "-{} * {}",
        "({}) ** 2 - {}",
        "sin({}) * ({})",
        "max({}, {})",
    ]
    return generator.choice(forms).format(a, b)


def test_random_formulas_agree_with_python():
    generator, names = random.Random(0), {"x": 0.7, "y": -1.3}
    compared = 0
    for _ in range(300):
        text = formula(generator, 4)
        with suppress(ZeroDivisionError):
            expected = eval(text, {**vars(math), **names})
            assert value(text, **names) == pytest.approx(expected, rel=1e-9, abs=1e-9), text
            compared += 1
    assert compared > 250


def test_random_text_parses_or_is_refused_as_bad_input():
    generator, parsed = random.Random(0), 0
    pieces = [*"xxx10(())+-*/^,<=.['\\\0²٣é{% ", "1e308", ".5", "pi", "**", ">=", *FUNCTIONS]
    weights = [0.1 if piece in FUNCTIONS else 1 for piece in pieces]
    for _ in range(10_000):
        with suppress(ScenarioError):
            expression = parse(
                "".join(generator.choices(pieces, weights, k=generator.randrange(7))), ["x"], "key"
            )
            assert expression({"x": SX.sym("x")}).shape == (1, 1)
            parsed += 1
    assert parsed > 200
