"""Times `margins`: simulated on `arms-in-the-field`, and exact on a linear network beside python-control.

python benchmarks/margins.py
"""

import time

import control
import numpy as np
from cases import row

import followsuit as fs

AGENTS = 30


def timed(work):
    """The second call, since the first may compile."""
    work()
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def by_pade(opened: control.StateSpace) -> float:
    """The delay margin of a loop with several inputs, by bisection on the poles with Padé delays."""
    low, high = 0.0, 1.0
    while high - low > 1e-4 * high:
        middle = (low + high) / 2
        delays = control.append(*[control.ss(control.tf(*control.pade(middle, 4)))] * opened.ninputs)
        stable = control.feedback(opened * delays, np.eye(opened.ninputs)).poles().real.max() < 0
        low, high = (middle, high) if stable else (low, middle)
    return low


arms = fs.load("arms-in-the-field")
_, simulated = timed(lambda: fs.margins(arms))

A, B, K = [[0.0, 1.0], [0.0, 0.0]], [[0.0], [1.0]], [[1.0, 2.0]]
ring = {"edges": [[0, 1], *([i, i % AGENTS + 1] for i in range(1, AGENTS + 1))], "undirected": True}
carts = fs.Scenario(graph=ring, plant=(A, B), leader={"state": [0, 1]}, controller={"kind": "linear", "K": K})
each, H = np.eye(AGENTS), carts.system.graph.pinned_laplacian().toarray()
found, ours = timed(lambda: fs.margins(carts))
delay, theirs = timed(lambda: by_pade(control.ss(np.kron(each, A), np.kron(each, B), np.kron(H, K), 0)))
row("Network", "Found by", "Seconds", "Delay margin (s)")
row(*["---"] * 4)
row(f"{AGENTS} carts", "`fs.margins`: every margin, exact", f"{ours:.2f}", f"{found.delay:.4f}")
row(f"{AGENTS} carts", "python-control: the delay margin alone", f"{theirs:.2f}", f"{delay:.4f}")
row("`arms-in-the-field`", "`fs.margins`: every margin, simulated", f"{simulated:.1f}", "")
