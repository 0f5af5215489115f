"""Feedback Nash equilibria of linear-quadratic games with full information."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from followsuit.errors import LearningError, ScenarioError
from followsuit.games.linear_game import TOLERANCE, LinearGame
from followsuit.laws.riccati import care, check_stabilisable
from followsuit.laws.weights import weight_matrix
from followsuit.parameters import Array


@dataclass(frozen=True, eq=False)
class NashSolution:
    """One stabilising equilibrium. A game may have others: `start` selects among them."""

    P: list[Array]
    """Player i's cost is x(0)ᵀ P[i] x(0)."""
    K: list[Array]
    """u_i = -K[i] x"""
    residual: float
    """The largest residual of the coupled Riccati equations, relative to the size of their terms."""
    poles: NDArray[np.complex128]
    iterations: int


def solve_nash(
    A: ArrayLike,
    B: Sequence[ArrayLike],
    Q: Sequence[ArrayLike],
    R: Sequence[Sequence[ArrayLike | None]],
    *,
    start: Sequence[ArrayLike] | None = None,
) -> NashSolution:
    """Solve x' = A x + Σ B[i] u_i with J_i = ∫ xᵀ Q[i] x + Σ_j u_jᵀ R[i][j] u_j, by Lyapunov iterations.

    A weight is a number (times the identity), a diagonal or a matrix; None is zero. `start` holds
    stabilising gains, and defaults to those that minimise the summed cost. If two players' weights are
    each other's negatives, the game is zero-sum, and its saddle point is found directly. Raises
    ScenarioError for a game that is ill-posed, and LearningError if no equilibrium is found.
    """
    game, minimiser = _game(A, B, Q, R)
    if minimiser is not None:
        gains = _saddle_point(game, minimiser)
    elif start is None:
        gains = _team_gains(game)
    else:
        _count("start", start, len(game.B))
        gains = [_shaped(f"start[{i}]", K, game.B[i].T.shape) for i, K in enumerate(start)]
        if game.evaluate(gains) is None:
            raise ScenarioError("start", "These gains do not stabilise the game.", "Give others, or none.")
    K, search = game.equilibrium(gains)
    found = game.evaluate(K)
    if found is None or search.step > TOLERANCE:
        raise LearningError(
            f"No stabilising equilibrium was found: the gains still move by {search.step:.1e} a step. "
            "The game may have none. Try another start, or weights Q that see every undamped mode."
        )
    P = found[0]
    K = [np.linalg.solve(game.R[i][i], game.B[i].T @ P[i]).astype(float) for i in range(len(P))]
    closed, residual = game.closed(K), 0.0
    for i, value in enumerate(P):
        terms = np.array([closed.T @ value, value @ closed, game.weight(i, K)])
        residual = max(residual, float(np.abs(terms.sum(axis=0)).max() / (np.abs(terms).max() or 1)))
    return NashSolution(P, K, residual, np.sort(np.linalg.eigvals(closed).astype(complex)), len(search.costs))


def _game(
    A: ArrayLike, B: Sequence[ArrayLike], Q: Sequence[ArrayLike], R: Sequence[Sequence[ArrayLike | None]]
) -> tuple[LinearGame, int | None]:
    """With the player whose Q is not negative, if the game is zero-sum."""
    n = len(np.atleast_2d(_numbers("A", A)))
    drift = _shaped("A", A, (n, n))
    players = max(len(B), 1)
    for name, values in (("B", B), ("Q", Q), ("R", R), *((f"R[{i}]", row) for i, row in enumerate(R))):
        _count(name, values, players)
    inputs = [_shaped(f"B[{i}]", b, (n, max(_numbers(f"B[{i}]", b).size // n, 1))) for i, b in enumerate(B)]
    sizes = [b.shape[1] for b in inputs]
    forms = [
        [_form(f"Q[{i}]", Q[i], n), *(_form(f"R[{i}][{j}]", R[i][j], m) for j, m in enumerate(sizes))]
        for i in range(players)
    ]
    opposed = players == 2 and all(
        a.shape == b.shape and np.allclose(a, -b) for a, b in zip(*forms, strict=True)
    )
    minimiser = int(np.trace(np.atleast_2d(forms[0][0])) < 0) if opposed else None
    for i, (q, *row) in enumerate(forms):
        if minimiser in (None, i):
            weight_matrix(q, n, f"Q[{i}]", "state")
        for j in [i] if opposed else range(players):
            weight_matrix(row[j], sizes[j], f"R[{i}][{j}]", "input", definite=i == j)
    steering = np.hstack(inputs) if minimiser is None else inputs[minimiser]
    check_stabilisable(drift, steering, [f"x{k + 1}" for k in range(n)], "A")
    states, efforts = [own[0] for own in forms], [dict(enumerate(own[1:])) for own in forms]
    return LinearGame(drift, inputs, [np.eye(n)] * players, states, efforts, np.eye(n)), minimiser


def _saddle_point(game: LinearGame, i: int) -> list[Array]:
    """From the game's one Riccati equation. Player i's gain must also stabilise the plant alone."""
    from scipy.linalg import block_diag

    B, R = np.hstack(game.B), block_diag(*game.R[i].values())
    with contextlib.suppress(np.linalg.LinAlgError):
        P = care(game.A, B, game.Q[i], R)
        gains = np.split(np.linalg.solve(R, B.T @ P), [game.B[0].shape[1]])
        found = game.evaluate(gains)
        alone = game.evaluate([gain * (j == i) for j, gain in enumerate(gains)])
        if found and alone and np.allclose(found[0][i], P, atol=1e-7 * np.abs(P).max()):
            return gains
    raise LearningError(
        f"The zero-sum game has no saddle point: player {1 - i} can make the cost of player {i} as large as "
        f"it likes. Raise R[{1 - i}][{1 - i}], and R[{i}][{1 - i}] with it."
    )


def _team_gains(game: LinearGame) -> list[Array]:
    from scipy.linalg import block_diag

    B, Q = np.hstack(game.B), np.sum(game.Q, axis=0)
    R = block_diag(*(sum(row[j] for row in game.R) for j in range(len(game.B))))
    # The small extra weight makes the start stabilising even where Q sees nothing.
    P = care(game.A, B, Q + 1e-6 * (np.abs(Q).max() or 1) * np.eye(len(Q)), R)
    return np.split(np.linalg.solve(R, B.T @ P), np.cumsum([b.shape[1] for b in game.B])[:-1])


def _count(key: str, values: object, players: int) -> None:
    if not isinstance(values, Sequence | np.ndarray) or len(values) != players:
        raise ScenarioError(key, f"This must be a list of {players}.", "Give one entry per player.")


def _numbers(key: str, value: ArrayLike) -> Array:
    try:
        return np.asarray_chkfinite(value, dtype=float)
    except (TypeError, ValueError):
        raise ScenarioError(key, "This is not an array of finite numbers.", "Check its entries.") from None


def _shaped(key: str, value: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = _numbers(key, value)
    if array.shape != shape and (array.ndim > 1 or array.size != np.prod(shape) or 1 not in shape):
        raise ScenarioError(key, f"Its shape is {array.shape}.", f"Give a {shape[0]} by {shape[1]} matrix.")
    return array.reshape(shape)


def _form(key: str, value: ArrayLike | None, size: int) -> Array:
    """A number or a diagonal as a matrix. A quadratic form has no use for a skew part."""
    array = _numbers(key, 0.0 if value is None else value)
    if array.shape in ((), (1,), (size,)):
        return np.eye(size) * array
    return (array + array.T) / 2 if array.shape == (size, size) else array
