"""One graph, as different programs write it."""

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse

import followsuit as fs
from followsuit.network.analysis import analyse

PATH = [[2, -1, 0], [-1, 2, -1], [0, -1, 1]]
"""L + B of three agents in a row that hear each other, with the first pinned."""
CHAIN = [[1, 0, 0], [-1, 1, 0], [0, -1, 1]]
MARKET = "%%MatrixMarket matrix coordinate "


def graph_of(file, text=None, **keys):
    if text is not None:
        file.write_text(text)
    table = {"file": str(file), "pinned": [1], **keys}
    given = {key: value for key, value in table.items() if value is not None}
    return fs.Scenario(graph=given, plant=(0, 1), leader={"state": [1]}).system.graph


@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        (MARKET + "pattern symmetric\n% a remark\n3 3 3\n2 1\n3 2\n2 2", {}, PATH),
        (MARKET + "real general\n3 3 2\n2 1 1.0\n3 2 1.0\n", {}, CHAIN),
        ("0,1,0\n1,0,1\n0,1,0\n", {}, PATH),
        (",a,b,c\na,0,1,0\nb,1,0,1\nc,0,1,0\n", {}, PATH),
        (",3,1,2\n3,0,0,1\n1,0,0,0\n2,0,1,0\n", {}, CHAIN),
        (",1,2,3\n2,1,0,0\n1,0,0,0\n3,0,1,0\n", {}, CHAIN),
        (",c,a,b\na,0,0,0\nb,0,1,0\nc,0,0,1\n", {}, CHAIN),
        ("0 0 0 0\n1 0 0 0\n0 1 0 0\n0 0 1 0\n", {"pinned": None}, CHAIN),
        ("0,1,1\n1,2,1\n2,3,1\n", {"pinned": None}, CHAIN),
        ("0,1\n1,0\n1,2\n2,1\n2,3\n3,2\n", {"pinned": None}, PATH),
        ("To Bus,From Bus\n2,1\n3,2\n", {}, CHAIN),
        ("From Bus,To Bus\n2,1\n2,3\n", {"undirected": True}, PATH),
        ("fbus,tbus,r,x\n1,2,0.1,1\n2,3,0.2,1\n", {"columns": ["fbus", 2, "X"]}, CHAIN),
        ("% asym\n% 2 3 3\n1 2\n2 3\n", {}, CHAIN),
        ("% sym unweighted\n% 2 3 3\n2 1\n2 3\n", {}, PATH),
        ("# Undirected graph\n# FromNodeId\tToNodeId\n1\t2\n2\t1\n3\t2\n3\t3\n", {}, PATH),
        ("Source,Target,Type\n2,1,Undirected\n2,3,Undirected\n", {}, PATH),
        ("1 2 {}\n2 3 {'weight': 1.0}\n", {}, CHAIN),
    ],
)
def test_the_ways_of_writing_a_graph(text, keys, expected, tmp_path):
    graph = graph_of(tmp_path / "graph.txt", text, **keys)
    assert graph.pinned_laplacian().toarray().tolist() == expected
    slowest = 2 - 2 * np.cos(np.pi / 7) if expected is PATH else 1
    assert analyse(graph).slowest_mode == pytest.approx(slowest, rel=1e-3)


@pytest.mark.parametrize("directed", [False, True])
def test_files_from_networkx_and_scipy_hold_the_graph_that_they_were_given(directed, tmp_path):
    graph, random = (
        nx.cycle_graph(range(1, 8), nx.DiGraph if directed else nx.Graph),
        np.random.default_rng(0),
    )
    graph.add_edges_from([(1, 4), (6, 2)])
    nx.set_edge_attributes(graph, {edge: float(random.uniform(1, 2)) for edge in graph.edges}, "weight")
    heard = nx.to_numpy_array(graph).T
    nx.write_graphml(graph, tmp_path / "a.graphml")
    nx.write_gml(graph, tmp_path / "b.gml")
    nx.write_graphml(nx.relabel_nodes(graph, lambda node: f"robot {9 - node}"), tmp_path / "c.graphml")
    scipy.io.mmwrite(tmp_path / "d.mtx", scipy.sparse.coo_array(heard))
    scipy.io.mmwrite(tmp_path / "e.mtx", heard)
    np.savetxt(tmp_path / "f.csv", heard)
    for file in tmp_path.iterdir():
        np.testing.assert_allclose(graph_of(file).laplacian().toarray(), np.diag(heard.sum(1)) - heard)


def test_any_graph_can_be_made_undirected():
    scenario = fs.Scenario(graph=[[0, 1], [1, 2], [3, 2], [2, 3]], plant=(0, 1), leader={"state": [1]})
    for graph in ({"edges": [[0, 1], [2, 1], [2, 3]]}, {"kind": "chain", "agents": 3}):
        changed = scenario.replace(graph={**graph, "undirected": True})
        assert changed.system.graph.pinned_laplacian().toarray().tolist() == PATH


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("0,1,0\n1,0,1\n0,1,0\n", {"pinned": None}, r"graph\.pinned = \[1\]"),
        ("1,-1,0,0\n-1,2,-1,0\n0,-1,2,-1\n0,0,-1,1\n", {}, "as a Laplacian does"),
        (",0,1,2\n1,0,1,0\n2,1,0,1\n3,0,1,0\n", {}, "rows and its columns differently"),
        ("from,to\n2,1\n2,3\n", {}, "undirected = true"),
        ("a,b\n1,2\n2,3\n", {}, r"columns 'a' and 'b'.*graph\.columns"),
        ("a,b\n1,2\n2,3\n", {"columns": ["a", "c"]}, "no column 'c'"),
        ("a,b\n1,2\n2,3\n", {"columns": ["a", 1]}, "1 different column"),
        (MARKET + "pattern general\n3 3 2\n2 1\n", {}, "not valid Matrix Market"),
        (MARKET + "pattern general\n3 4 1\n2 1\n", {}, "3 by 4"),
        (MARKET + "pattern general\n3 3 99999999999\n2 1\n", {}, "at most"),
        ("<graphml><graph>", {}, "not valid GraphML"),
        ("graph [ node [ id 1 ", {}, "not valid GML"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_fix(text, keys, message, tmp_path):
    with pytest.raises(fs.ScenarioError, match=message):
        graph_of(tmp_path / "graph.txt", text, **keys)
