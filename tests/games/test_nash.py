import numpy as np
import pytest
from scipy.linalg import solve_continuous_are

from followsuit.errors import LearningError, ScenarioError
from followsuit.games.nash import solve_nash

SCALAR = (3, [2, 2], [2, 2], [[1, 0], [0, 1]])


def test_a_scalar_game_has_three_equilibria():
    np.testing.assert_allclose(np.ravel(solve_nash(*SCALAR).P), (6 + np.sqrt(132)) / 24, rtol=1e-9)
    np.testing.assert_allclose(np.ravel(solve_nash(*SCALAR, start=[2.1, 0.9]).P), [1, 0.5], rtol=1e-8)
    np.testing.assert_allclose(np.ravel(solve_nash(*SCALAR, start=[0.9, 2.1]).P), [0.5, 1], rtol=1e-8)


def test_two_coupled_carts():
    A = [[0, 0, 1, 0], [0, 0, 0, 1], [-2, 2, 0, 0], [2, -2, 0, 0]]
    found = solve_nash(A, np.eye(4)[2:], [[100, 0, 1, 0], [0, 100, 0, 1]], [[1, None], [None, 1]])
    np.testing.assert_allclose(found.K[0], [[8.194340, 1.800206, 4.161063, 0.192655]], atol=1e-6)
    assert found.residual < 1e-9
    assert found.poles.real.max() < 0


def test_carex_1_2():
    Q = np.array([[9, 6], [6, 4]])
    found = solve_nash([[4, 3], [-4.5, -3.5]], [[1, -1]], [Q], [[1]])
    np.testing.assert_allclose(found.P[0], (1 + np.sqrt(2)) * Q, rtol=1e-9)


@pytest.mark.parametrize("seed", range(20))
def test_each_gain_is_scipys_best_response_to_the_others(seed):
    rng = np.random.default_rng(seed)
    n, sizes = rng.integers(2, 5), rng.integers(1, 3, size=rng.integers(2, 4))
    A, B = rng.normal(size=(n, n)), [rng.normal(size=(n, m)) for m in sizes]
    Q = [np.diag(rng.uniform(0.5, 2, n)) for _ in sizes]
    R = [[np.eye(m) * (1 if i == j else 0.2) for j, m in enumerate(sizes)] for i in range(len(sizes))]
    found = solve_nash(A, B, Q, R)
    for i, P in enumerate(found.P):
        others = [(j, K) for j, K in enumerate(found.K) if j != i]
        drift = A - sum(B[j] @ K for j, K in others)
        weight = Q[i] + sum(K.T @ R[i][j] @ K for j, K in others)
        np.testing.assert_allclose(
            P, solve_continuous_are(drift, B[i], weight, R[i][i]), rtol=1e-5, atol=1e-7
        )


def test_a_long_chain_of_players():
    unit = np.eye(30)
    A = np.eye(30, k=-1) - 0.5 * unit
    K = np.vstack(solve_nash(A, list(unit[:, :, None]), list(unit + 0.1), unit.tolist()).K)
    for i, own in enumerate(unit):
        P = solve_continuous_are(A - K * (1 - own)[:, None], own[:, None], np.diag(own + 0.1), 1)
        np.testing.assert_allclose(K[i], P[i], atol=1e-7)


def test_zero_state_weight_gives_the_stabilising_root():
    np.testing.assert_allclose(solve_nash(1, [1], [0], [[1]]).P[0], 2, rtol=1e-9)


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ((np.diag([1, -1]), [[0, 1]], [1], [[1]]), r"mode at 1 \(in x1\) cannot be stabilised"),
        ((np.eye(2), [np.eye(2)], [[1, -1]], [[1]]), r"Q\[0\].*indefinite"),
        ((1, [1], [1], [[0]]), r"R\[0\]\[0\].*singular"),
        ((1, [1, 1], [1, 1], [1, 1]), r"R\[0\].*one entry per player"),
        ((np.eye(2), [[1, 2, 3]], [1], [[1]]), r"B\[0\].*shape"),
        ((np.nan, [1], [1], [[1]]), "finite"),
    ],
)
def test_ill_posed_games_are_refused(game, message):
    with pytest.raises(ScenarioError, match=message):
        solve_nash(*game)


@pytest.mark.parametrize("order", [1, -1])
def test_a_zero_sum_game_has_the_saddle_point_of_its_riccati_equation(order):
    """x' = x + u + w, with the cost x² + u² - 4 w². So 2 P + 1 - (1 - 1/4) P² = 0."""
    Q, R = [1, -1], [[1, -4], [-1, 4]]
    found = solve_nash(1, [1, 1], Q[::order], [row[::order] for row in R[::order]])
    P = (1 + np.sqrt(1.75)) / 0.75
    np.testing.assert_allclose(np.ravel(found.P)[::order], [P, -P], rtol=1e-9)
    np.testing.assert_allclose(np.ravel(found.K)[::order], [P, -P / 4], rtol=1e-9)


def test_a_zero_sum_game_that_the_opponent_wins_is_refused():
    with pytest.raises(LearningError, match="no saddle point"):
        solve_nash(1, [1, 1], [1, -1], [[1, -0.5], [-1, 0.5]])
