"""Pictures of a graph with a pool's scores and the nodes that it kept. Matplotlib loads on first use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pffnet.errors import PffnetError
from pffnet.sagpool.classifier import Pool
from pffnet.sagpool.graphs import Graph

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_LAYOUT_NODES = 2000  # the layout keeps a distance for each pair of nodes


def draw_pool(graph: Any, pool: Pool, ax: Axes | None = None, positions: ArrayLike | None = None) -> Axes:
    """Colour is the score. Kept nodes are large and ringed, and nodes that an earlier pool dropped are grey dots.

    `positions [N,2]` places the nodes. By default `layout` does.
    """
    from matplotlib import pyplot as plt
    from matplotlib.collections import LineCollection

    graph = Graph.of(graph)
    points = layout(graph) if positions is None else np.asarray(positions, float)
    if points.shape != (graph.nodes, 2):
        raise PffnetError(f"positions must have the shape [{graph.nodes}, 2], not {list(points.shape)}.")
    if pool.nodes.max() >= graph.nodes:
        raise PffnetError(f"This pool is of another graph: it has node {pool.nodes.max()}, and the graph does not.")
    ax = ax or plt.subplots(layout="constrained")[1]
    edges = graph.edges.numpy()
    survives = np.isin(edges, pool.kept).all(1)
    area = float(np.clip(5000 / graph.nodes, 8, 160))
    ax.add_collection(LineCollection(list(points[edges[~survives]]), colors="0.82", linewidths=0.8, zorder=1))
    ax.add_collection(LineCollection(list(points[edges[survives]]), colors="0.15", linewidths=area**0.5 / 8, zorder=2))
    gone = np.delete(points, pool.nodes, axis=0)
    ax.scatter(gone[:, 0], gone[:, 1], s=area / 10, color="0.7", linewidths=0, zorder=3)
    kept = np.isin(pool.nodes, pool.kept)
    nodes = ax.scatter(
        points[pool.nodes, 0],
        points[pool.nodes, 1],
        c=pool.scores,
        s=np.where(kept, area, area / 2.5),
        edgecolors="black",
        linewidths=np.where(kept, area**0.5 / 9, 0).tolist(),
        cmap="viridis",
        zorder=4,
    )
    ax.figure.colorbar(nodes, ax=ax, label="score", shrink=0.7)
    ax.set_title(f"{len(pool.kept):,} of {len(pool.nodes):,} nodes kept")
    ax.margins(0.08)
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()
    return ax


def draw_pools(graph: Any, pools: Sequence[Pool], positions: ArrayLike | None = None) -> Figure:
    """`draw_pool` for each of a graph's pools, side by side and on one layout."""
    from matplotlib import pyplot as plt

    graph = Graph.of(graph)
    positions = layout(graph) if positions is None else positions
    figure, axes = plt.subplots(1, len(pools), figsize=(4.6 * len(pools), 3.8), layout="constrained", squeeze=False)
    for number, (pool, ax) in enumerate(zip(pools, axes[0], strict=True), 1):
        draw_pool(graph, pool, ax, positions).set_title(f"Pool {number}: {ax.get_title()}")
    return figure


def layout(graph: Graph, steps: int = 100) -> NDArray[np.float64]:
    """Points `[N,2]` whose distances follow the hops between nodes: classical scaling, then stress majorisation."""
    from scipy import linalg, sparse, spatial

    if graph.nodes > MAX_LAYOUT_NODES:
        raise PffnetError(
            f"The graph has {graph.nodes:,} nodes, and the layout's limit is {MAX_LAYOUT_NODES:,}. Pass `positions`."
        )
    if graph.nodes == 1:
        return np.zeros((1, 2))
    matrix = sparse.csr_matrix((np.ones(graph.entries.shape[1]), graph.entries.numpy()))
    hops = sparse.csgraph.shortest_path(matrix, unweighted=True)
    hops[np.isinf(hops)] = max(2, 0.6 * hops[np.isfinite(hops)].max())  # separate components lie near each other
    squares = hops**2 - (hops**2).mean(0)
    top = (graph.nodes - 2, graph.nodes - 1)
    values, vectors = linalg.eigh(-(squares - squares.mean(1, keepdims=True)) / 2, subset_by_index=top)
    # Nodes with the same neighbours start at one point, from which only noise can part them.
    points = (vectors * abs(values) ** 0.5)[:, ::-1] + np.random.default_rng(0).normal(0, 0.05, (graph.nodes, 2))
    weights = np.divide(1, hops**2, out=np.zeros_like(hops), where=hops > 0)
    for _ in range(steps):
        push = weights * hops / spatial.distance.cdist(points, points).clip(min=1e-9)
        target = (weights - push) @ points + push.sum(1, keepdims=True) * points
        points = 0.2 * points + 0.8 * target / weights.sum(1, keepdims=True)  # a full step can oscillate
    return points
