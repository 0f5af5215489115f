"""Linear-quadratic games in which each player feeds back some outputs, or the whole state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from followsuit.games.fixed_point import FixedPointSearch, Improvement, accelerate, follow_flow, relax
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
        return self.A - sum(B @ (gain @ C) for B, gain, C in zip(self.B, K, self.C, strict=True))

    def weight(self, i: int, K: Sequence[Array]) -> Array:
        """Player i's running cost, as a form in x."""
        feedbacks = ((K[j] @ self.C[j], R) for j, R in self.R[i].items() if R.any())
        return self.Q[i] + sum(F.T @ (R @ F) for F, R in feedbacks)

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
        from scipy.linalg import solve_continuous_lyapunov

        others = [gain * (j != i) for j, gain in enumerate(K)]
        A, B, Q, R = self.closed(others), self.B[i], self.weight(i, others), self.R[i][i]
        gain, best = K[i] @ self.C[i], np.inf
        for _ in range(100):  # Kleinman's iteration, from a gain that is known to stabilise.
            P = solve_continuous_lyapunov((A - B @ gain).T, -Q - gain.T @ R @ gain)
            gain, cost = np.linalg.solve(R, B.T @ P), float(np.vdot(P, self.starts))
            if not cost < (1 - 1e-11) * best:
                break
            best = cost
        return best

    def equilibrium(
        self, start: Sequence[Array], go_on: Callable[[], bool] = lambda: True
    ) -> tuple[list[Array], FixedPointSearch]:
        """Gains at which every player's cost is stationary in its own gain, sought from a stabilising start.

        The improvement is K_i⁺ = R_ii⁻¹ B_iᵀ P_i X C_iᵀ (C_i X C_iᵀ)⁻¹.
        They were found if `FixedPointSearch.step` is under TOLERANCE.
        """
        cuts = np.cumsum([gain.size for gain in start])[:-1]

        def gains(flat: Array) -> list[Array]:
            return [part.reshape(gain.shape) for part, gain in zip(np.split(flat, cuts), start, strict=True)]

        def improve(flat: Array) -> Improvement | None:
            if not go_on() or (found := self.evaluate(gains(flat))) is None:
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
        mixing = 0.3 if len(start) > 1 else 1.0
        aim = TOLERANCE / 1000
        search = accelerate(improve, first, mixing=mixing, growth=1.5, tolerance=aim, limit=150, patience=20)
        if search.step > TOLERANCE:
            search = relax(improve, first, tolerance=aim, limit=150)
        if search.step > TOLERANCE:
            search = follow_flow(improve, first, tolerance=TOLERANCE / 10, limit=8000)
        return gains(search.weights), search
