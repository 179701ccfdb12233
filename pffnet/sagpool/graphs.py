"""One graph, checked and put in the form that the layers read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from pffnet.errors import PffnetError, first_line

MAX_NODES = 20_000_000  # in a graph, and in a TU set
GROUP_NODES = 10_000


@dataclass(frozen=True, eq=False)
class Graph:
    """An undirected graph. Make one with `Graph.from_edges` or `Graph.of`."""

    entries: Tensor
    """`[2,E]`: the row and column of each entry of `A + I`, sorted by row and then by column."""
    x: Tensor
    """`[N,F]` node attributes. `F` may be 0."""
    node_labels: Tensor | None = None
    """`[N]` whole numbers that name each node's kind, such as its chemical element."""

    @classmethod
    def from_edges(
        cls,
        edges: ArrayLike,
        x: ArrayLike | None = None,
        node_labels: ArrayLike | None = None,
        nodes: int | None = None,
    ) -> Self:
        """Build a graph from pairs `(i, j)` of nodes counted from 0. Direction, repeats and self edges are ignored.

        Without `x` or `node_labels`, give `nodes` if the last nodes have no edges.
        """
        pairs = _whole_numbers(edges, "edges")
        if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2):
            raise PffnetError(f"edges must be pairs (i, j), not an array of shape {list(pairs.shape)}.")
        attributes = None if x is None else _attributes(x)
        labels = None if node_labels is None else _whole_numbers(node_labels, "node_labels").reshape(-1)
        sizes = {len(part) for part in (attributes, labels) if part is not None} | ({nodes} if nodes else set())
        if len(sizes) > 1:
            raise PffnetError(f"x, node_labels and nodes disagree on the number of nodes: {sorted(sizes)}.")
        size = sizes.pop() if sizes else int(pairs.max(initial=-1)) + 1
        if not 0 < size <= MAX_NODES:
            raise PffnetError(f"A graph must have from 1 to {MAX_NODES:,} nodes, not {size:,}.")
        if (outside := pairs[(pairs < 0) | (pairs >= size)]).size:
            raise PffnetError(f"An edge names node {outside[0]}, and the graph's nodes are 0 to {size - 1}.")
        return cls(
            _entries(pairs.reshape(-1, 2), size),
            torch.empty(size, 0) if attributes is None else torch.tensor(attributes),
            None if labels is None else torch.tensor(labels),
        )

    @classmethod
    def of(cls, given: Any) -> Graph:
        """Take a `Graph`, an edge list, or an object with PyG's `x` and `edge_index [2,E]`."""
        if isinstance(given, Graph):
            return given
        if not hasattr(given, "edge_index"):
            return cls.from_edges(given)
        index = _whole_numbers([] if given.edge_index is None else given.edge_index, "edge_index")
        if index.size and (index.ndim != 2 or len(index) != 2):
            raise PffnetError(f"edge_index must have the shape [2,E], not {list(index.shape)}.")
        x = getattr(given, "x", None)
        return cls.from_edges(index.T, x, nodes=getattr(given, "num_nodes", None) if x is None else None)

    @property
    def nodes(self) -> int:
        return len(self.x)

    @property
    def edges(self) -> Tensor:
        """`[E,2]`: each edge once, the lower node first."""
        return self.entries[:, self.entries[0] < self.entries[1]].T

    def without_attributes(self) -> Self:
        return replace(self, x=torch.empty(self.nodes, 0))


def each_graph(given: Iterable[Any], convert: Callable[[Any], Graph] = Graph.of) -> list[Graph]:
    """Convert every item, and say which one a fault is in."""
    if isinstance(given, Graph | str | Path) or hasattr(given, "keys"):  # PyG's Data iterates over its keys
        raise PffnetError("Give a list of graphs: `[graph]` for one, or `read_tu(path).graphs` for a TU set.")
    graphs = []
    for index, item in enumerate(given):
        try:
            graphs.append(convert(item))
        except PffnetError as error:
            raise PffnetError(f"The graph at index {index}: {error}") from None
    return graphs


def in_groups(graphs: Sequence[Graph]) -> Iterator[list[Graph]]:
    """Consecutive groups of about `GROUP_NODES` nodes, which bounds the memory of a pass over many graphs."""
    group: list[Graph] = []
    nodes = 0
    for graph in graphs:
        if group and nodes + graph.nodes > GROUP_NODES:
            yield group
            group, nodes = [], 0
        group.append(graph)
        nodes += graph.nodes
    if group:
        yield group


def _entries(pairs: NDArray[np.int64], size: int) -> Tensor:
    i, j = pairs.T
    keys = np.sort(np.concatenate([i * size + j, j * size + i, np.arange(size) * (size + 1)]))
    return torch.from_numpy(np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], size)))


def _numbers(given: Any, name: str, dtype: type) -> NDArray[Any]:
    try:
        with np.errstate(over="ignore"):  # an overflow gives inf, which is refused below
            array: NDArray[Any] = np.asarray(given.detach().cpu() if isinstance(given, Tensor) else given, dtype)
    except (TypeError, ValueError) as error:
        raise PffnetError(f"{name} must be a list or an array of numbers ({first_line(error)}).") from None
    if not np.isfinite(array).all():
        raise PffnetError(f"{name} holds NaN, or a number that is too large. Replace it.")
    return array


def _whole_numbers(given: Any, name: str) -> NDArray[np.int64]:
    array = _numbers(given, name, np.float64)
    if (wrong := array[(array != array.round()) | (abs(array) > 2**53)]).size:
        raise PffnetError(f"{name} must hold whole numbers below 2**53, not {wrong[0]:g}.")
    return array.astype(np.int64)


def _attributes(x: Any) -> NDArray[np.float32]:
    array = _numbers(x, "x", np.float32)
    if array.ndim not in (1, 2):
        raise PffnetError(f"x must have a row for each node, not the shape {list(array.shape)}.")
    return array[:, None] if array.ndim == 1 else array
