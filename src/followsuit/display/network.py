"""Draws who hears whom: nodes and arrows for a small graph, its depth and pattern for a large one."""

import numpy as np

from followsuit.display import style
from followsuit.display.chart import Area, Axis, Chart, Dots, Mark, Words, bars
from followsuit.display.text import number
from followsuit.network.graph import Graph
from followsuit.parameters import Array, Indices

MOST_NODES = 50


def positions(graph: Graph) -> Array:
    """(node, 2), by stress majorisation: distances on the page follow those along the edges."""
    nodes = graph.agents + 1
    hops = np.full((nodes, nodes), np.inf)
    hops[graph.senders, graph.receivers] = hops[graph.receivers, graph.senders] = 1
    np.fill_diagonal(hops, 0)
    for k in range(nodes):
        hops = np.minimum(hops, hops[:, k, None] + hops[k])
    hops = np.minimum(hops, hops[np.isfinite(hops)].max() + 1)
    first = int(not graph.pinning.any())  # With no leader, node 0 is left out, and put in the middle.
    hops, nodes = hops[first:, first:], nodes - first

    centre = np.eye(nodes) - 1 / nodes
    values, vectors = np.linalg.eigh(-centre @ hops**2 @ centre / 2)
    angles = np.linspace(0, 2 * np.pi, nodes, endpoint=False)  # parts nodes that would coincide
    place = vectors[:, -2:] * np.sqrt(abs(values[-2:])) + 0.2 * np.c_[np.cos(angles), np.sin(angles)]
    weight = (1 - np.eye(nodes)) / np.maximum(hops, 1) ** 2
    inverse = np.linalg.pinv(np.diag(weight.sum(axis=1)) - weight, rcond=1e-10)
    for _ in range(150):
        pull = weight * hops / np.maximum(np.linalg.norm(place[:, None] - place, axis=2), 1e-9)
        place = inverse @ (np.diag(pull.sum(axis=1)) - pull) @ place

    place = place @ np.linalg.svd(place)[2].T  # the long axis runs across, with the leader on the left
    return np.pad(place * np.where(place[0] > 0, -1, 1), [(first, 0), (0, 0)])


def diagram(title: str, graph: Graph, place: Array, led: bool) -> Chart:
    """Arrows run from sender to receiver, and agents have their lines' colours. Node 0 shows if `led`."""
    few = graph.agents <= len(style.COLOURS)
    # Work in points, so that arrows stop at the rim of a node.
    radius, extent = 11.0 if few else 7.0, np.maximum(np.ptp(place, axis=0), 1e-9)
    scale = min(70, *(np.array([300, 200] if few else [480, 280]) / extent))
    place = (place - (place.max(axis=0) + place.min(axis=0)) / 2) * scale
    radius, size = min(radius, max(4.0, 0.3 * scale)), scale * extent + 44

    start, span = place[graph.senders], place[graph.receivers] - place[graph.senders]
    along = span / np.maximum(np.linalg.norm(span, axis=1, keepdims=True), 1e-9)
    pairs = set(zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True))
    mutual = np.array([(b, a) in pairs for a, b in zip(graph.senders, graph.receivers, strict=True)])
    aside = along[:, ::-1] * [1, -1] * mutual[:, None]
    tail = start + radius * (along + 0.3 * aside)
    arrows = _arrows(tail, tail + span - (2 * radius + 1) * along, along, radius / 20)

    marks: list[Mark] = [
        Area(arrows[chosen, :, 0], arrows[chosen, :, 1], colour)
        for chosen, colour in ((graph.senders > 0, "#8a94a3"), (graph.senders == 0, style.INK))
    ]
    if (graph.weights != 1).any() and len(graph.weights) <= 30:
        middles = start + span / 2 + 11 * along[:, ::-1] * [1, -1]
        for (x, y), weight in zip(middles, graph.weights, strict=True):
            marks.append(Words(x, y, style.MUTED, text=number(weight), size=7.5))
    for node, (x, y) in list(enumerate(place))[not led :]:
        fill = style.colour(node - 1 if few else 0) if node else style.INK
        marks += [Dots(x, y, fill, size=2 * radius), Words(x, y, "white", text=str(node), size=0.9 * radius)]
    x, y = (Axis(limits=(-length / 2, length / 2)) for length in size)
    return Chart(title, marks, x, y, bare=True)


def _arrows(tail: Array, tip: Array, along: Array, half_width: float) -> Array:
    """(arrow, point, 2): each outline, and a gap after it."""
    side, neck = half_width * along[:, ::-1] * [1, -1], tip - 12 * half_width * along
    outline = [tail + side, neck + side, neck + 6 * side, tip, neck - 6 * side, neck - side, tail - side]
    return np.stack([*outline, tail + side, np.nan * tail], axis=1)


def pattern(graph: Graph) -> Chart:
    """The adjacency matrix, at a resolution that keeps a single edge visible."""
    nodes = graph.agents + 1
    cells = min(nodes, 80)
    filled = np.zeros((cells, cells), dtype=bool)
    filled[graph.senders * cells // nodes, graph.receivers * cells // nodes] = True
    x, y = (np.array(filled.nonzero()) + 0.5) * nodes / cells - 0.5
    across, up = (Axis(label, whole=True, limits=(-0.5, nodes - 0.5)) for label in ("sender", "receiver"))
    return Chart("Edges", [Dots(x, y)], across, up)


def distances(depths: Indices) -> Chart:
    """A histogram of the agents' hops from the leader."""
    step = -(-depths.max() // 50)
    counts, edges = np.histogram(depths, np.arange(0.5, depths.max() + step, step))
    axes = Axis("hops from the leader", whole=True), Axis("agents", whole=True)
    return Chart("Agents by distance", [bars(edges, counts)], *axes)
