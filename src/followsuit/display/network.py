"""Draws who hears whom: nodes and arrows for a small graph, its depth and pattern for a large one."""

from typing import TYPE_CHECKING

import numpy as np

from followsuit.display import style
from followsuit.display.text import number
from followsuit.network.graph import Graph
from followsuit.parameters import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
    return place * np.where(place[0] > 0, -1, 1)


def diagram(ax: "Axes", graph: Graph, place: Array | None = None) -> None:
    """Arrows run from sender to receiver. Agents have the colours of their lines in the other figures."""
    place = positions(graph) if place is None else place
    few = graph.agents <= len(style.COLOURS)
    # Work in points, so that arrows stop at the rim of a node.
    box = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    radius = 11.0 if few else 7.0
    scale = min(90, *((box - 3 * radius) / np.maximum(np.ptp(place, axis=0), 1e-9)))
    place = (place - (place.max(axis=0) + place.min(axis=0)) / 2) * scale
    radius = min(radius, max(4.0, 0.3 * scale))
    ax.set(xlim=(-box[0] / 2, box[0] / 2), ylim=(-box[1] / 2, box[1] / 2))
    ax.set_axis_off()

    start, span = place[graph.senders], place[graph.receivers] - place[graph.senders]
    along = span / np.maximum(np.linalg.norm(span, axis=1, keepdims=True), 1e-9)
    pairs = set(zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True))
    mutual = np.array([(b, a) in pairs for a, b in zip(graph.senders, graph.receivers, strict=True)])
    aside = along[:, ::-1] * [1, -1] * mutual[:, None]
    tail, reach = start + radius * (along + 0.3 * aside), span - (2 * radius + 1) * along
    shades = [style.INK if sender == 0 else "#8a94a3" for sender in graph.senders]
    ax.quiver(
        *tail.T, *reach.T, color=shades, angles="xy", scale_units="xy", scale=1,
        units="xy", width=radius / 10, headwidth=6, headlength=7, headaxislength=6,
    )  # fmt: skip
    if (graph.weights != 1).any() and len(graph.weights) <= 30:
        backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        for (x, y), weight in zip(start + span / 2 + 9 * aside, graph.weights, strict=True):
            ax.text(x, y, number(weight), ha="center", va="center", size=7.5, color=style.MUTED, bbox=backing)

    fills = [style.INK, *(style.colour(k if few else 0) for k in range(graph.agents))]
    ax.scatter(place[:, 0], place[:, 1], s=(2 * radius) ** 2, c=fills, linewidths=0, zorder=3)
    for node, (x, y) in enumerate(place):
        ax.text(
            x, y, str(node), ha="center", va="center_baseline", color="white", size=radius * 0.9, zorder=4
        )


def pattern(ax: "Axes", graph: Graph) -> None:
    """The adjacency matrix, at a resolution that keeps a single edge visible."""
    nodes = graph.agents + 1
    cells = min(nodes, 100)
    counts = np.zeros((cells, cells))
    np.add.at(counts, (graph.receivers * cells // nodes, graph.senders * cells // nodes), 1)
    ax.imshow(
        np.ma.masked_equal(counts, 0), cmap="Blues", vmin=-counts.max(), vmax=counts.max(), aspect="auto",
        extent=(-0.5, nodes - 0.5, nodes - 0.5, -0.5), interpolation="none",
    )  # fmt: skip
    ax.set(title="Edges", xlabel="sender", ylabel="receiver")
    ax.grid(False)
