import numpy as np
import pytest
from scipy.linalg import eigvalsh_tridiagonal
from scipy.optimize import brentq

from followsuit import Graph
from followsuit.network import generators
from followsuit.network.analysis import analyse


def pinned(shape, agents, weights=1.0):
    return Graph(*shape, weights, agents).pin(np.eye(1, agents)[0])


def test_a_defective_chain_is_exact():
    analysis = analyse(pinned(generators.chain(100_000), 100_000))
    assert (analysis.slowest_mode, analysis.depth, analysis.components) == (1.0, 100_000, 100_000)
    assert not analysis.strongly_connected


@pytest.mark.parametrize("agents", [2, 5, 100_000])
def test_a_ring_matches_its_characteristic_polynomial(agents):
    exact = brentq(lambda s: np.log(2 - s) + (agents - 1) * np.log1p(-s), 0, 0.9, xtol=1e-16)
    analysis = analyse(pinned(generators.ring(agents), agents))
    assert analysis.strongly_connected
    assert analysis.slowest_mode == pytest.approx(exact, rel=1e-5)


def test_a_two_way_chain_matches_its_closed_form():
    agents = 20_000
    mode = analyse(pinned(generators.grid(agents, 1), agents)).slowest_mode
    assert mode == pytest.approx(4 * np.sin(np.pi / (4 * agents + 2)) ** 2, rel=1e-5)


def test_a_lopsided_two_way_chain_matches_its_symmetric_twin():
    senders, receivers = shape = generators.grid(200, 1)
    graph = pinned(shape, 200, np.where(senders < receivers, 1.0, 0.2))
    matrix = graph.pinned_laplacian().toarray()
    twin = np.sign(matrix) * np.sqrt(matrix * matrix.T)
    assert analyse(graph).slowest_mode == pytest.approx(np.linalg.eigvalsh(twin)[0], rel=1e-5)


@pytest.mark.parametrize("seed", range(30))
def test_weighted_digraphs_match_dense_eigenvalues(seed):
    random = np.random.default_rng(seed)
    adjacency = random.uniform(0.1, 3, (12, 12)) * (random.random((12, 12)) < 0.1) * (1 - np.eye(12))
    adjacency[np.arange(1, 12), random.integers(0, np.arange(1, 12))] = random.uniform(0.1, 3, 11)
    graph = Graph.from_adjacency(adjacency, np.eye(12)[0])
    exact = np.linalg.eigvals(graph.pinned_laplacian().toarray()).real.min()
    assert analyse(graph).slowest_mode == pytest.approx(exact, rel=1e-5)


def test_a_random_graph_too_wide_to_factorise_matches_dense_eigenvalues():
    graph = pinned(generators.random(600, 3, seed=0), 600)
    exact = np.linalg.eigvals(graph.pinned_laplacian().toarray()).real.min()
    assert analyse(graph).slowest_mode == pytest.approx(exact, rel=1e-5)


def test_a_mode_confined_to_the_end_of_a_long_chain_is_found():
    graph = Graph(*generators.grid(100_000, 1)).pin(np.arange(100_000) % 10 == 0)
    (exact,) = eigvalsh_tridiagonal(graph.degree, -np.ones(99_999), select="i", select_range=(0, 0))
    assert analyse(graph).slowest_mode == pytest.approx(exact, rel=1e-4)
