"""Times `margins`: simulated on `arms-in-the-field`, and exact on a linear network beside python-control.

python benchmarks/margins.py
"""

import time

import control
import numpy as np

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
found, seconds = timed(lambda: fs.margins(arms))
print(f"{found.summary()}\narms-in-the-field: {seconds:.1f} s\n")

A, B, K = [[0.0, 1.0], [0.0, 0.0]], [[0.0], [1.0]], [[1.0, 2.0]]
ring = {"edges": [[0, 1], *([i, i % AGENTS + 1] for i in range(1, AGENTS + 1))], "undirected": True}
carts = fs.Scenario(graph=ring, plant=(A, B), leader={"state": [0, 1]}, controller={"kind": "linear", "K": K})
each, H = np.eye(AGENTS), carts.system.graph.pinned_laplacian().toarray()
found, ours = timed(lambda: fs.margins(carts))
delay, theirs = timed(lambda: by_pade(control.ss(np.kron(each, A), np.kron(each, B), np.kron(H, K), 0)))
print(f"{AGENTS} carts, all margins: {ours:.2f} s, with a delay margin of {found.delay:.4f} s")
print(
    f"python-control, the delay margin alone: {theirs:.2f} s for {delay:.4f} s, {theirs / ours:.1f}x as long"
)
