"""One fusion step's graph as arrays, and where its nodes lie on the image."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Axis:
    """How a row or a column of nodes covers the pixels of an image."""

    spans: np.ndarray  # [nodes,2]: where each node starts and ends, in pixels of the image
    node_of: np.ndarray  # [pixels]: the node that holds each pixel of the explained region

    @classmethod
    def covering(cls, nodes: int, stride: int, start: int, pixels: int, scaled: int) -> Axis:
        """The network saw `pixels` from `start` on, resized to `scaled`.

        Some backbones need padding after that. A node that holds nothing else is placed on the last pixel.
        """
        step = stride * pixels / scaled
        starts = np.arange(nodes) * step
        padding = np.arange(nodes) * stride >= scaled
        spans = np.stack([np.where(padding, pixels - 1, starts), np.minimum(starts + step, pixels)], 1)
        return cls(start + spans, (2 * np.arange(pixels) + 1) * scaled // (2 * pixels * stride))


@dataclass(frozen=True)
class Grid:
    """The nodes at one stride."""

    rows: Axis
    columns: Axis

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.spans), len(self.columns.spans)

    def paint(self, values: np.ndarray) -> np.ndarray:
        """A value for each node, as a value for each pixel."""
        return values[self.rows.node_of[:, None], self.columns.node_of]

    def class_counts(self, mask: np.ndarray, classes: int) -> np.ndarray:
        """`[nodes,classes]`: the pixels of each class in each node, row by row."""
        nodes = self.shape[0] * self.shape[1]
        cells = self.paint(np.arange(nodes).reshape(self.shape)) * classes + mask
        return np.bincount(cells[mask < classes], minlength=nodes * classes).reshape(nodes, classes)


@dataclass(frozen=True)
class Level:
    """The edges into the `H x W` nodes at `stride`, from the `h x w` coarser nodes and the hubs.

    A source is numbered as the network numbers it: the coarse nodes row by row, then the hubs.
    """

    stride: int
    graph: bool  # False where `model.levels` leaves the step to bilinear upsampling, whose weights these then are
    fine: Grid
    coarse: Grid
    tile: int  # the side of a square of nodes that share their K candidates
    candidates: np.ndarray  # [tile rows,tile columns,K] sources; -1 beyond the border
    adjacency: np.ndarray  # [H,W,K]; 0 where the edge is cut
    fixed: np.ndarray  # [H,W,K]: what `model.adjacency: fixed` gives in its place
    weights: np.ndarray  # [heads,H,W,K]; they sum to 1 over K
    hub_rows: np.ndarray  # [bands,h]: each coarse row's share in each band of hubs
    hub_columns: np.ndarray  # [bands,w]

    @property
    def heads(self) -> int:
        return len(self.weights)

    @property
    def hubs(self) -> int:
        return len(self.hub_rows) * len(self.hub_columns)

    @property
    def first_hub(self) -> int:
        return self.coarse.shape[0] * self.coarse.shape[1]

    def candidates_of(self, rows: np.ndarray | int, columns: np.ndarray | int) -> np.ndarray:
        """`[...,K]`: the sources that these nodes may listen to."""
        return self.candidates[rows // self.tile, columns // self.tile]

    def boxes(self) -> np.ndarray:
        """`[sources,4]`: left, top, right and bottom of each source, in pixels of the image."""
        rows, columns = self.coarse.rows.spans, self.coarse.columns.spans
        hubs = _boxes(_pooled_spans(rows, self.hub_rows), _pooled_spans(columns, self.hub_columns))
        return np.concatenate([_boxes(rows, columns), hubs])

    def trace_back(self, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pass `shares [H,W]` back along the edges, averaged over the heads.

        Returns two `[h,w]`: what reaches each coarse node directly, and what reaches it through the hubs.
        """
        rows, columns = np.nonzero(shares)
        passed = shares[rows, columns, None] * self.weights[:, rows, columns].mean(0)  # [n,K]
        sources = self.candidates_of(rows, columns)
        total = np.bincount(sources[sources >= 0], passed[sources >= 0], self.first_hub + self.hubs)
        hubs = total[self.first_hub :].reshape(len(self.hub_rows), len(self.hub_columns))
        return total[: self.first_hub].reshape(self.coarse.shape), self.hub_rows.T @ hubs @ self.hub_columns


def _pooled_spans(spans: np.ndarray, shares: np.ndarray) -> np.ndarray:
    return np.array([(spans[band > 0].min(), spans[band > 0].max()) for band in shares]).reshape(-1, 2)


def _boxes(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(columns[None], rows[:, None]), -1).reshape(-1, 4)
