import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from followsuit import Graph, ScenarioError
from followsuit.network import generators
from followsuit.network.reach import hops, require_reachable

CHAIN = [[1, 0, 0], [-1, 1, 0], [0, -1, 1]]
WEIGHTED = [[0, 1, 2.0], [1, 2, 0.5], [2, 3, 3.0], [3, 1, 0.25]]
WEIGHTED_MATRIX = [[2.25, 0, -0.25], [-0.5, 0.5, 0], [0, -3, 3]]


def test_a_chain_has_the_textbook_matrices():
    graph = Graph.from_edges([[0, 1], [1, 2], [2, 3]])
    assert graph.pinned_laplacian().toarray().tolist() == CHAIN
    assert graph.laplacian().toarray().tolist() == [[0, 0, 0], [-1, 1, 0], [0, -1, 1]]
    assert graph.pinning.tolist() == [1, 0, 0]
    assert graph.degree.tolist() == [1, 1, 1]


def weighted_digraph():
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(reversed(WEIGHTED))
    return graph


ADJACENCY = np.array([[0, 0, 0.25], [0.5, 0, 0], [0, 3, 0]])
WITH_LEADER = np.array([[0, 0, 0, 0], [2, 0, 0, 0.25], [0, 0.5, 0, 0], [0, 0, 3, 0]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: Graph.from_edges(WEIGHTED),
        lambda: Graph.from_networkx(weighted_digraph()),
        lambda: Graph.from_adjacency(ADJACENCY, [2, 0, 0]),
        lambda: Graph.from_adjacency(WITH_LEADER),
        lambda: Graph.from_adjacency(sparse.coo_array(WITH_LEADER)),
        lambda: Graph.from_adjacency(sparse.csc_matrix(ADJACENCY), [2, 0, 0]),
    ],
)
def test_every_source_gives_the_same_weighted_graph(make):
    assert make().pinned_laplacian().toarray().tolist() == WEIGHTED_MATRIX


def test_an_undirected_networkx_edge_runs_both_ways_except_to_the_leader():
    graph = Graph.from_networkx(nx.path_graph(3))
    assert graph.pinned_laplacian().toarray().tolist() == [[2, -1], [-1, 1]]


def test_networkx_nodes_must_be_numbers():
    with pytest.raises(ScenarioError, match=r"'boss'.*relabel_nodes"):
        Graph.from_networkx(nx.DiGraph([("boss", 1)]))


def test_local_errors_follow_their_definition():
    random = np.random.default_rng(0)
    x, leader, offsets = random.normal(size=(3, 2, 4)), random.normal(size=(2, 4)), random.normal(size=(3, 2))
    nodes, expected = [leader, *(x - offsets[..., None])], np.zeros_like(x)
    for sender, receiver, weight in WEIGHTED:
        expected[receiver - 1] += weight * (nodes[receiver] - nodes[sender])
    graph = Graph.from_edges(WEIGHTED)
    np.testing.assert_allclose(graph.local_errors(x, leader, offsets), expected, atol=1e-14)
    np.testing.assert_allclose(
        graph.local_errors(x[..., 0], leader[:, 0], offsets), expected[..., 0], atol=1e-14
    )


def test_a_graph_cannot_be_changed():
    weights = np.ones(2)
    graph = Graph([0, 1], [1, 2], weights)
    weights[0] = 5
    assert graph.weights.tolist() == [1, 1]
    with pytest.raises(ValueError, match="read-only"):
        graph.weights[0] = 2


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([[0, 1], [1, 1]], r"\[1, 1\] joins a node to itself"),
        ([[1, 0]], r"did you mean \[0, 1\]"),
        ([[0, 1], [0, 1, 2]], r"\[0, 1\] is given twice"),
        ([[0, 1, 0]], "weight 0"),
        ([[0, 1, np.nan]], "weight nan"),
        ([[0, 1.5]], "no such node"),
        ([[0, -1]], "no such node"),
        ([[0, 1e18]], "1 to 1,000,000"),
        ([[0, 1, 1, 1]], "not an edge"),
        ([], "no agents"),
    ],
)
def test_a_bad_edge_is_named(edges, message):
    with pytest.raises(ScenarioError, match=message):
        Graph.from_edges(edges)


def test_a_reversed_chain_names_the_deaf_agents_and_the_edge_to_turn():
    with pytest.raises(ScenarioError, match=r"Agents 2 and 3 never hear.*\[1, 2\] instead of \[2, 1\]"):
        require_reachable(Graph.from_edges([[0, 1], [2, 1], [3, 2]]))


def test_an_island_is_told_to_add_an_edge():
    with pytest.raises(ScenarioError, match=r"Agent 2 never hears.*\[0, 2\]"):
        require_reachable(Graph.from_edges([[0, 1], [1, 3]]))


@pytest.mark.parametrize("seed", range(10))
def test_hops_agree_with_networkx(seed):
    theirs = nx.gnp_random_graph(20, 0.1, seed=seed, directed=True)
    theirs.remove_edges_from(list(theirs.in_edges(0)))
    lengths = nx.single_source_shortest_path_length(theirs, 0)
    assert hops(Graph.from_networkx(theirs)).tolist() == [lengths.get(node, -1) for node in range(20)]


def pairs(shape):
    return sorted(zip(*(side.tolist() for side in shape), strict=True))


def test_rings_and_chains_run_upwards():
    assert pairs(generators.chain(3)) == [(1, 2), (2, 3)]
    assert pairs(generators.ring(3)) == [(1, 2), (2, 3), (3, 1)]
    assert pairs(generators.ring(1)) == pairs(generators.chain(1)) == pairs(generators.grid(1)) == []


@pytest.mark.parametrize(
    ("agents", "columns", "width"), [(9, None, 3), (7, None, 3), (6, 2, 2), (3, 5, 5), (3, 1, 1)]
)
def test_a_grid_matches_networkx(agents, columns, width):
    full = nx.relabel_nodes(nx.grid_2d_graph(agents, width), lambda cell: cell[0] * width + cell[1] + 1)
    assert pairs(generators.grid(agents, columns)) == sorted(
        full.subgraph(range(1, agents + 1)).to_directed().edges
    )


@pytest.mark.parametrize("agents", [1, 2, 3, 4, 5, 50])
@pytest.mark.parametrize("neighbours", [1, 3, 60])
def test_a_random_graph_is_strongly_connected_with_the_degree_asked_for(agents, neighbours):
    shape = generators.random(agents, neighbours, seed=1)
    assert Graph(*shape, agents=agents).degree.tolist() == [min(neighbours, agents - 1)] * agents
    assert agents == 1 or nx.is_strongly_connected(nx.DiGraph(pairs(shape)))
    assert pairs(shape) == pairs(generators.random(agents, neighbours, seed=1))
