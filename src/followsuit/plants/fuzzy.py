"""The generalised fuzzy hyperbolic model: 2^m IF-THEN rules whose inference is a sum of m tanh terms."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from followsuit.parameters import Array


@dataclass(frozen=True)
class Rule:
    """IF each generalised input is positive or negative, as `signs` says (1 or -1), THEN y = `output`."""

    signs: tuple[int, ...]
    output: Array
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True, eq=False)
class FuzzyModel:
    """A generalised fuzzy hyperbolic model: y = θᵀ tanh(Φ x̄) + ζ, with x̄ = W x - d.

    This is Lemma 1 of Zhang et al., arXiv:1711.11419, and x̄ holds the generalised inputs.

    Each x̄_k has two fuzzy sets, P and N, with memberships exp(-(x̄_k ∓ φ_k)² / 2). They add
    ζ/m + θ_k and ζ/m - θ_k to a rule's output. The paper takes each row of W along an axis, which makes
    y a sum of one-variable terms. Oblique rows let it represent products such as x1 x2.
    """

    directions: Array
    """W: (m, input)"""
    translations: Array
    """d: (m,)"""
    phi: Array
    """The diagonal of Φ: (m,)"""
    weights: Array
    """θ: (m,), or (m, output) for several outputs."""
    bias: Array | float = 0.0
    """ζ"""

    def __post_init__(self) -> None:
        for name in ("directions", "translations", "phi", "weights"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=float))
        count = self.directions.shape[:1]
        shapes = (self.translations.shape, self.phi.shape, self.weights.shape[:1])
        if self.directions.ndim != 2 or any(shape != count for shape in shapes):
            raise ValueError(
                "Give a row of directions, a translation, a phi and a weight per generalised input."
            )
        if not (self.phi > 0).all():
            raise ValueError("Every phi must be positive.")

    @classmethod
    def translated(cls, translations: Sequence[Sequence[float]], phi: ArrayLike = 1.0) -> Self:
        """The paper's form, with zero weights: x_z - d for each d in `translations[z]`."""
        directions = np.repeat(np.eye(len(translations)), [len(row) for row in translations], axis=0)
        count = len(directions)
        return cls(directions, np.concatenate(translations), np.broadcast_to(phi, count), np.zeros(count))

    @classmethod
    def covering(
        cls, low: ArrayLike, high: ArrayLike, directions: int, centres: ArrayLike, phi: float = 1.5
    ) -> Self:
        """A model with zero weights for the box from `low` to `high`, which leaves out inputs of zero width.

        Each direction is scaled to run from -1 to 1 over the box, and translated by each of `centres`.
        """
        low, high, centres = (np.atleast_1d(np.asarray(v, dtype=float)) for v in (low, high, centres))
        used = high > low
        unit = spread_directions(int(used.sum()), directions)
        W = np.zeros((len(unit), len(low)))
        W[:, used] = unit / np.abs(unit).sum(axis=1, keepdims=True) * 2 / (high - low)[used]
        d = (W @ (low + high) / 2)[:, None] + centres
        return cls(np.repeat(W, len(centres), axis=0), d.ravel(), np.full(d.size, phi), np.zeros(d.size))

    def __len__(self) -> int:
        return len(self.phi)

    def generalised(self, x: ArrayLike) -> Array:
        """x̄: (input, batch) -> (m, batch)."""
        columns = np.reshape(x, (self.directions.shape[1], -1))
        return self.directions @ columns - self.translations[:, None]

    def features(self, x: ArrayLike) -> Array:
        """tanh(Φ x̄): (input, batch) -> (m, batch)."""
        return np.tanh(self.phi[:, None] * self.generalised(x))

    def __call__(self, x: ArrayLike) -> Array:
        """The closed form: (input, batch) -> (batch,), or (output, batch)."""
        return (self.features(x).T @ self.weights + self.bias).T

    def fit(self, x: ArrayLike, y: ArrayLike, ridge: float = 1e-10) -> Self:
        """The model whose θ and ζ minimise the mean squared error plus ridge |θ|². The batch is last."""
        features, y = self.features(x).T, np.asarray(y, dtype=float).T
        if len(y) != len(features):
            raise ValueError(f"x has {len(features)} samples and y has {len(y)}. The batch is the last axis.")
        rows = np.vstack([features - features.mean(axis=0), np.sqrt(ridge * len(y)) * np.eye(len(self))])
        wanted = np.concatenate([y - y.mean(axis=0), np.zeros((len(self), *y.shape[1:]))])
        weights = np.linalg.lstsq(rows, wanted)[0]
        return replace(self, weights=weights, bias=y.mean(axis=0) - features.mean(axis=0) @ weights)

    def rules(self, names: Sequence[str] | None = None) -> Iterator[Rule]:
        """All 2^m rules, one at a time."""
        inputs = self._inputs(names)
        for signs in itertools.product((1, -1), repeat=len(self)):
            output = np.array(signs) @ self.weights + self.bias
            sets = (f"({x}) is {'P' if sign > 0 else 'N'}" for x, sign in zip(inputs, signs, strict=True))
            yield Rule(signs, output, f"IF {' AND '.join(sets)} THEN y = {numbers(output)}")

    def infer(self, x: ArrayLike) -> Array:
        """The rules' outputs, averaged with products of memberships. It equals the closed form."""
        generalised = self.generalised(x)
        total, strengths = np.zeros(1), np.zeros(1)
        for rule in self.rules():
            distance = generalised - (rule.signs * self.phi)[:, None]
            # Dividing every strength by exp(-|x̄|²/2) keeps far inputs from underflowing.
            strength = np.exp(-0.5 * (distance**2 - generalised**2).sum(axis=0))
            total, strengths = total + np.multiply.outer(rule.output, strength), strengths + strength
        return total / strengths

    def describe(self, names: Sequence[str] | None = None, output: str = "y") -> list[str]:
        """The rule base in m lines. Each of the 2^m rules takes one half of every line."""
        return [
            f"IF ({x}) is P({phi:g}) THEN add {numbers(weight)} to {output}; IF N THEN subtract it"
            for x, phi, weight in zip(self._inputs(names), self.phi, self.weights, strict=True)
        ]

    def __str__(self) -> str:
        return "\n".join([f"y starts at {numbers(self.bias)}", *self.describe()])

    def _inputs(self, names: Sequence[str] | None) -> list[str]:
        names = names or [f"x{k + 1}" for k in range(self.directions.shape[1])]
        texts = []
        for row, shift in zip(self.directions, self.translations, strict=True):
            terms = [f"{w:.3g} {name}".removeprefix("1 ") for w, name in zip(row, names, strict=True) if w]
            texts.append(" + ".join(terms + [f"{-shift:.3g}"] * bool(shift)).replace("+ -", "- "))
        return texts


def numbers(values: ArrayLike) -> str:
    """A number or an array on one line, to four digits."""
    values = np.asarray(values, dtype=float)
    return f"[{', '.join(map(numbers, values))}]" if values.ndim else f"{values + 0.0:.4g}"


def spread_directions(size: int, count: int) -> Array:
    """Up to `count` unit vectors whose lines lie far apart, starting from the axes."""
    if size < 2:
        return np.eye(size)
    if size == 2:
        angles = np.pi * np.arange(count) / count
        return np.column_stack([np.cos(angles), np.sin(angles)]).round(15)
    pool = np.random.default_rng(0).normal(size=(4096, size))
    pool /= np.linalg.norm(pool, axis=1, keepdims=True)
    chosen, nearness = list(np.eye(size)), np.abs(pool).max(axis=1)
    while len(chosen) < count:
        chosen.append(pool[nearness.argmin()])
        nearness = np.maximum(nearness, np.abs(pool @ chosen[-1]))
    return np.array(chosen[:count])
