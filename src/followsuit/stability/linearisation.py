"""A network's closed loop about its formation, on the true plant."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import expm
from scipy.sparse.csgraph import connected_components

from followsuit import limits
from followsuit.parameters import Indices
from followsuit.simulation.learner import Learner
from followsuit.simulation.network_equations import NetworkEquations
from followsuit.simulation.setup import Setup
from followsuit.simulation.symbolic_loop import Role, Unsupported
from followsuit.simulation.system import System
from followsuit.stability.linear_loop import Complex, LinearLoop, eliminated
from followsuit.stability.motion import OperatingMotion
from followsuit.stability.roots import roots_beyond
from followsuit.stability.stress import Stress

NEUTRAL = "it has a mode that neither grows nor decays"
TOO_MANY = f"over {limits.COUPLED_STATES:,} states all affect each other"


class Linearisation:
    """`loop`, whose variables are the network's `kept` ones. Raises `Unsupported` where none holds."""

    def __init__(self, system: System) -> None:
        if any(isinstance(g.law, Learner) and type(g.law).drive is not Learner.drive for g in system.groups):
            raise Unsupported("the law learns during the run")
        self.setup = Setup(system)
        self.network = NetworkEquations(self.setup)
        self.motion = OperatingMotion(self.network, self.setup.system)
        symbolic, motion = self.network.loop, self.motion
        seconds, carried = symbolic.lateness
        ports = np.isin(symbolic.roles, (Role.INPUT, Role.HEARD))
        self.kept = kept = np.flatnonzero((symbolic.states | ports) & motion.needed)
        self.slopes = symbolic.matrix(motion.slopes * motion.needed[symbolic.entries[0]])
        self.slopes.eliminate_zeros()
        self.signals = eliminated(self.slopes, symbolic.roles == Role.SIGNAL)
        """Every variable, in terms of those that are no mere signals."""
        self.rows = (self._held() @ (self.slopes + symbolic.copies) @ self.signals)[kept]
        """The loop's rows, in terms of those."""
        P = self.rows[:, kept]
        P.eliminate_zeros()
        self.loop = LinearLoop(P, symbolic.roles[kept], seconds[kept], carried[kept], self.network.tick)
        if system.leaderless:  # The common motion of double integrators is such a root.
            self.loop = replace(self.loop, precision=1e-6)

    def _held(self) -> sparse.csr_array:
        """Turns a plant's rate into its mean over a tick in which the input is held."""
        symbolic, tick = self.network.loop, self.network.tick
        found = sparse.eye_array(symbolic.size, format="csr")
        if not tick:
            return found
        plants = np.flatnonzero(symbolic.roles == Role.PLANT)
        physical = np.isin(np.arange(symbolic.size), self.network.physical)
        A = (self.slopes @ eliminated(self.slopes, physical)).tocsr()
        _, labels = connected_components(A[plants][:, plants], directed=False)
        sizes, order = np.bincount(labels), np.argsort(labels, kind="stable")
        for n in np.unique(sizes):  # All sets of so many states that move together.
            if n > limits.COUPLED_STATES:
                raise Unsupported(TOO_MANY)
            x = plants[order][sizes[labels[order]] == n].reshape(-1, n)
            rows, columns = np.broadcast_arrays(x[:, :, None], x[:, None, :])
            joined = np.zeros((len(x), 2 * n, 2 * n))
            joined[:, :n, :n] = tick * A[rows.ravel(), columns.ravel()].reshape(rows.shape)
            joined[:, :n, n:] = np.eye(n)
            change = expm(joined)[:, :n, n:] - np.eye(n)
            found = found + sparse.csr_array((change.ravel(), (rows.ravel(), columns.ravel())), found.shape)
        return found

    def outputs(self) -> Indices:
        """The variables of the outputs, as (agent, output)."""
        found = np.zeros((self.network.graph.agents, len(self.setup.system.outputs)), int)
        for own in self.network.groups:
            found[own.agents] = own.outputs[:, : found.shape[1]]
        return found

    @cached_property
    def stable(self) -> bool:
        """Whether small errors in the outputs die out."""
        neutral: list[tuple[complex, float]] = []
        for block in self.loop.blocks:
            if block.states.sum() > limits.COUPLED_STATES:
                raise Unsupported(TOO_MANY)
            roots = block.undelayed_roots
            if not block.seconds.any():
                if (roots.real > block.still).any():
                    return self._grows()
                neutral += [(root, block.still) for root in roots[roots.real >= -block.still]]
            elif roots_beyond(block, -block.still):
                if roots_beyond(block, block.still):
                    return self._grows()
                neutral.append((np.nan, 0))
        if not neutral:
            return True
        if not self.motion.affine or np.isnan([root for root, _ in neutral]).any():
            raise Unsupported(NEUTRAL)
        distinct = {round(abs(root.imag), 6): still for root, still in neutral}
        decays = [-b.undelayed_roots.real[b.undelayed_roots.real < -b.still] for b in self.loop.blocks]
        slowest = np.concatenate(decays).min(initial=np.inf)  # It must not pass for a mode that stays.
        if any(
            self._shows(omega, min(max(100 * still, 1e-5), slowest / 30)) for omega, still in distinct.items()
        ):
            return False
        if any(distinct):
            raise Unsupported(NEUTRAL)
        return True

    def _grows(self) -> bool:
        """A mode that grows makes the loop unstable, unless it may be a motion that the agents share."""
        if self.setup.system.leaderless:
            raise Unsupported("it has no leader, and a mode that grows")
        return False

    def _errors(self, outputs: Complex) -> Complex:
        """From (agent, output). With no leader, they are measured from the agents' mean."""
        implied = self.setup.system.implied
        return (
            outputs - implied.shares * (implied.fit @ outputs) if implied and implied.leaderless else outputs
        )

    def _shows(self, omega: float, near: float) -> bool:
        """Whether a push on the plants leaves an error in the outputs at this frequency, for good."""
        outputs = self.outputs()
        loop, C = self.loop, self.signals[outputs.ravel()][:, self.kept]
        push = np.random.default_rng(0).normal(size=loop.size) * (loop.roles == Role.PLANT)
        closer, further = (
            abs(self._errors((C @ loop.factorised(1j * omega + d).solve(push)).reshape(outputs.shape))).max()
            for d in (near, 10 * near)
        )
        return bool(closer > 5 * further)

    def holds_under(self, stress: Stress) -> bool:
        """Whether the linearisation is the same along the motion that a stress brings about."""
        try:
            network = NetworkEquations(self.setup, stress.gain, stress.link_delay)
            return self.motion.has(OperatingMotion(network, stress.on(self.setup.system)).slopes)
        except Unsupported:
            return False
