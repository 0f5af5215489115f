"""Random plants made of switches, corners and pulses, at any frequency and in any units.

FOLLOWSUIT_PLANTS sets the number of random equations. Each is run with 12 sets of numbers.
"""

import os

import numpy as np
import pytest
from scipy.special import erf

import followsuit as fs

PLANTS = int(os.environ.get("FOLLOWSUIT_PLANTS", 12))
NOISY = 228
"""This seed has a jump so soon after a step's start that it could pass for rounding noise."""

# Each carrier has a period of 1 in the phase {p} and passes through zero. Each form is narrow if w is small.
CARRIERS = [
    "sin(2 * pi * {p})",
    "(cos(2 * pi * {p}) - 1 + w)",
    "(2 * mod({p}, 1) - 1)",
    "(4 * abs({p} - floor({p}) - 0.5) - 1)",
    "(ceil({p}) - {p} - 0.3)",
    "(atan2(sin(2 * pi * {p}), cos(2 * pi * {p})) / pi)",
    "(sin(2 * pi * {p}) * cos(4 * pi * {p} + 1) - 0.2)",
    "({p} - once)",
]
FORMS = [
    "({c} > 0)",
    "(1 + sign({c}))",
    "step(w - abs({c}))",
    "pulse({c}, -w, 0)",
    "(-w < {c} <= w)",
    "where({c}^2 < w^2, 1, 0)",
    "max(0, 1 - abs({c}) / w)",
    "max(0, 1 - ({c} / w)^2)",
    "max(0, min({c} + w, w - {c}, w / 2)) / w",
    "(sat({c} / w + 1) - sat({c} / w - 1))",
    "clip({c} / w, 0, 1)",
    "(abs({c} + w) + abs({c} - w) - 2 * abs({c})) / w",
    "sqrt(max(0, 1 - ({c} / w)^2))",
    "(max(0, {c}) > 0)",
    "floor(1 + max(0, 1.5 - abs({c}) / w)) - 1",
    "exp(-({c} / w)^2)",
    "exp(-abs({c}) / w)",
    "(tanh(4 * {c} / w + 4) - tanh(4 * {c} / w - 4))",
    "(erf({c} / w + 1) - erf({c} / w - 1))",
    "1 / (1 + ({c} / w)^6)",
    "1 / cosh({c} / w)^2",
    "2^(-({c} / w)^2)",
    "max(0, 1 - hypot({c}, w / 2) / w)",
]
# The phase as an expression, and the rates of the states x and v that carry it. They have the unit X.
SOURCES = {
    "time": ("(f * t + p0)", ["0", "0"]),
    "steady": ("(x / X + p0)", ["v", "0"]),
    "thrown": ("(x / X + p0)", ["v", "-1.7 * f / T * X"]),
    "from rest": ("(x / X + p0)", ["v", "2 * f / T * X"]),
    "swinging": ("(x / X + p0)", ["v", "-(5 / T)^2 * x"]),
    "heard": ("(u / X + p0)", ["0", "0"]),
}
NUMPY = {
    **vars(np),
    "atan2": np.arctan2,
    "erf": erf,
    "max": np.maximum,
    "min": lambda *values: np.minimum.reduce(np.broadcast_arrays(*values)),
    "sat": lambda x: np.clip(x, -1, 1),
    "step": lambda x: x >= 0,
    "pulse": lambda x, start, end: (start <= x) & (x < end),
}


def phase(source, t, f, T):
    if source == "thrown":
        return f * (t - 0.85 * t**2 / T)
    if source == "from rest":
        return f * t**2 / T
    return f * T / 5 * np.sin(5 * t / T) if source == "swinging" else f * t


def integral(function, end, cells):
    """Halves every cell in which the function is not yet a straight line."""
    left, width, total = np.arange(cells) * end / cells, end / cells, 0.0
    for _ in range(22):
        a, middle, b = (function(left + share * width) for share in (0, 0.5, 1))
        rough = np.abs(a - 2 * middle + b) > 1e-4
        total += width / 6 * (a + 4 * middle + b)[~rough].sum()
        width /= 2
        left = np.append(left[rough], left[rough] + width)
    return total


class Plant:
    """y' = (Y force - leak y) / T. The force is a narrow function of a phase that has a closed form."""

    def __init__(self, seed):
        random = self.random = np.random.default_rng(seed)
        self.sampled = seed % 2
        self.source = random.choice(list(SOURCES)[: len(SOURCES) - self.sampled])
        self.forms = [FORMS[k] for k in random.choice(len(FORMS), random.integers(1, 3), replace=False)]
        self.carriers = random.choice(CARRIERS, 2)
        self.leads = self.source != "heard" and random.random() < 0.3

    def force(self, p):
        phases = p, f"(0.73 * {p})"
        parts = zip(self.forms, self.carriers, phases, strict=False)
        return " + ".join(f"1.0 * ({form.format(c=carrier.format(p=own))})" for form, carrier, own in parts)

    def numbers(self):
        random = self.random
        f = float(random.choice([10 ** random.uniform(0, 3.7), random.choice([1, 50, 60, 100, 1000, 5000])]))
        cycles, (X, Y) = int(random.choice([4, 10, 40])), 10 ** random.uniform(-9, 9, 2)
        return {
            "f": f,
            "T": cycles / f,
            "X": X / f,
            "Y": Y,
            "w": 10 ** random.uniform(-2.3, -0.4),
            "p0": random.choice([1.0, random.uniform(1, 2)]),
            "once": 1.5 + cycles * random.uniform(0.1, 0.14),
            "leak": random.uniform(0.1, 3),
        }

    def scenario(self, n):
        p, rates = SOURCES[self.source]
        start = [0, 0 if self.source in ("time", "from rest", "heard") else n["f"] * n["X"], 0]
        ticks = self.random.choice([1, 2, 7, 100]) if self.sampled else None
        leader = (
            {"state": start}
            if self.leads
            else {"trajectory": ["t" if self.source == "heard" else "0", "0", "0"]}
        )
        return fs.Scenario(
            graph={"edges": [[0, 1]]},
            plant={
                "kind": "equations",
                "states": ["x", "v", "y"],
                "inputs": ["u"],
                "dynamics": [*rates, f"(Y * ({self.force(p)}) - leak * y) / T + 0 * u"],
                "parameters": n,
            },
            leader=leader,
            agents={"initial": [start]},
            controller={"kind": "linear", "K": [[n["f"] * n["X"], 0, 0]]},
            simulation={"duration": n["T"], "record_time": n["T"]}
            | ({"sample_time": n["T"] / ticks} if ticks else {}),
        )

    def exact(self, n):
        text = self.force("p").replace("^", "**")
        for carrier in self.carriers:
            for own in ("p", "(0.73 * p)"):
                c = carrier.format(p=own)
                text = text.replace(f"(-w < {c} <= w)", f"((-w < {c}) & ({c} <= w))")

        def rate(t):
            p = phase(self.source, t, n["f"], n["T"]) + n["p0"]
            with np.errstate(over="ignore"):
                return eval(text, NUMPY | n | {"p": p}) * np.exp(n["leak"] * (t / n["T"] - 1))

        return integral(rate, n["T"], round(n["f"] * n["T"]) * 4001) / n["T"]


@pytest.mark.parametrize("seed", sorted({*range(PLANTS), NOISY}))
def test_a_random_plant_agrees_with_fine_quadrature(seed):
    plant = Plant(seed)
    for _ in range(12):
        numbers = plant.numbers()
        result = fs.simulate(plant.scenario(numbers))
        found = [result.states[0, 2, -1], *([result.leader[2, -1]] if plant.leads else [])]
        case = plant.source, plant.force("p"), numbers
        assert np.divide(found, numbers["Y"]) == pytest.approx(plant.exact(numbers), rel=3e-3, abs=1e-9), case
