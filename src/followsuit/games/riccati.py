"""Linear-quadratic games in which each player feeds back some outputs, or the whole state."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from followsuit.errors import ScenarioError
from followsuit.games.anderson import Improvement, Search, fixed_point
from followsuit.parameters import Array

TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class LinearGame:
    """x' = A x + Σ B_i u_i with u_i = -K_i C_i x, and J_i = E ∫ xᵀ Q_i x + Σ_j u_jᵀ R_ij u_j."""

    A: Array
    B: Sequence[Array]
    C: Sequence[Array]
    Q: Sequence[Array]
    R: Sequence[dict[int, Array]]
    """R[i][j], for the j that count."""
    starts: Array
    """The covariance of x(0)."""

    def closed(self, K: Sequence[Array]) -> Array:
        return self.A - sum(B @ gain @ C for B, gain, C in zip(self.B, K, self.C, strict=True))

    def weight(self, i: int, K: Sequence[Array]) -> Array:
        """Player i's running cost, as a form in x."""
        return self.Q[i] + sum(self.C[j].T @ K[j].T @ R @ K[j] @ self.C[j] for j, R in self.R[i].items())

    def evaluate(self, K: Sequence[Array]) -> tuple[list[Array], Array] | None:
        """Each player's cost matrix P_i and the state's Gramian X, or None if the loop is unstable."""
        from scipy.linalg import lapack, schur

        closed = self.closed(K)
        if not np.isfinite(closed).all():
            return None
        T, U = schur(closed)
        if T.diagonal().max() >= -1e-12 * np.abs(T).max():
            return None

        def lyapunov(weight: Array, left: str, right: str) -> Array:
            solved, scale, _ = lapack.dtrsyl(T, T, -U.T @ weight @ U, trana=left, tranb=right)
            return U @ (solved + solved.T) @ U.T / (2 * scale)

        return [lyapunov(self.weight(i, K), "T", "N") for i in range(len(K))], lyapunov(self.starts, "N", "T")

    def costs(self, K: Sequence[Array]) -> Array:
        """J_i, infinite if the loop is unstable."""
        found = self.evaluate(K)
        return np.array([np.vdot(P, self.starts) for P in found[0]]) if found else np.full(len(K), np.inf)

    def best_response(self, i: int, K: Sequence[Array]) -> float:
        """The least cost that player i can reach with the whole state, the others' gains being fixed."""
        others = [gain * (j != i) for j, gain in enumerate(K)]
        return float(
            np.vdot(care(self.closed(others), self.B[i], self.weight(i, others), self.R[i][i]), self.starts)
        )

    def equilibrium(self, start: Sequence[Array]) -> tuple[list[Array], Search]:
        """Gains at which every player's cost is stationary in its own gain, sought from a stabilising start.

        The improvement is K_i⁺ = R_ii⁻¹ B_iᵀ P_i X C_iᵀ (C_i X C_iᵀ)⁻¹. Check `Search.step` against TOLERANCE.
        """
        cuts = np.cumsum([gain.size for gain in start])[:-1]

        def gains(flat: Array) -> list[Array]:
            return [part.reshape(gain.shape) for part, gain in zip(np.split(flat, cuts), start, strict=True)]

        def improve(flat: Array) -> Improvement | None:
            if (found := self.evaluate(gains(flat))) is None:
                return None
            P, X = found
            targets = [
                np.linalg.solve(
                    self.R[i][i], np.linalg.lstsq(C @ X @ C.T, C @ X @ P[i] @ B, rcond=1e-12)[0].T
                )
                for i, (B, C) in enumerate(zip(self.B, self.C, strict=True))
            ]
            return Improvement(np.concatenate(targets, axis=None), float(np.vdot(sum(P), self.starts)))

        first = np.concatenate(start, axis=None)
        costs: list[float] = []
        for mixing, limit in ((1.0, 1 if len(start) > 1 else 30), (0.3, 300), (0.05, 600)):
            search = fixed_point(
                improve, first, mixing=mixing, growth=1.5, tolerance=TOLERANCE**1.5, limit=limit
            )
            costs += search.costs
            if search.step < TOLERANCE:
                break
        search.costs = costs
        return gains(search.weights), search


def care(A: Array, B: Array, Q: Array, R: Array) -> Array:
    """The stabilising root of AᵀP + PA - P B R⁻¹ Bᵀ P + Q = 0. Raises LinAlgError if there is none."""
    from scipy.linalg import solve_continuous_are

    try:
        return solve_continuous_are(A, B, (Q + Q.T) / 2, R)
    except ValueError as error:  # SciPy's word for a pencil that it cannot reorder.
        raise np.linalg.LinAlgError(str(error)) from error


def check_stabilisable(A: Array, B: Array, states: Sequence[str], key: str, margin: float = -1e-9) -> None:
    """Refuse a mode whose real part is over `margin` and which no input reaches (the Hautus test)."""
    scale = max(float(np.linalg.norm(A)), 1.0)
    reach = B / np.maximum(np.linalg.norm(B, axis=0), np.finfo(float).tiny)
    for mode in np.linalg.eigvals(A):
        U, singular, _ = np.linalg.svd(np.hstack([(A - mode * np.eye(len(A))) / scale, reach]))
        if mode.real > margin * scale and singular[-1] < 1e-9:
            where = ", ".join(name for name, part in zip(states, U[:, -1], strict=True) if abs(part) > 0.1)
            raise ScenarioError(
                key,
                f"The mode at {mode if mode.imag else mode.real:.4g} (in {where}) cannot be stabilised: "
                "it does not decay, and no input reaches it.",
                "Add an input that acts on it, or correct the dynamics.",
            )
