"""Graph fusion: each pixel of a fine level chooses which coarse pixels to learn from.

Every pixel is a node, and edges run from the coarser, already fused level to the finer one.
All pairs would be too many and an edge list too slow, so the graph is sparse over the image and
dense inside a tile: a tile's nodes share one short list of candidates (see `Tiles`). For a fine
node i and a candidate j:

    l_ij = q_i . k_j / sqrt(d) + b_ij                      how well they match, and how near
    A_ij = relu(l_ij - max_j l_ij + 4)^2                   the adjacency: exact zeros cut edges
    w_ij = A_ij exp(e_ij) / sum_j A_ij exp(e_ij)           per head, with an edge score e
    h_i' = h_i + ELU(Norm(sum_j w_ij W h_j))               then a 3x3 convolution

Shapes: B images, T tiles, N nodes in a tile, K candidates, C channels.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pffnet.graph import DotScore, GATScore, GATv2Score, edge_weights
from pffnet.models.tiles import Tiles, channels_last, gather

MARGIN = 4.0  # an edge is cut once its logit is this far below the node's best
GATV2_WIDTH = 8


class Graph(NamedTuple):
    """The edges of one fusion step."""

    neighbours: Tensor  # [T,K] indices into `Tiles.sources`
    adjacency: Tensor  # [B,T,N,K]
    weights: Tensor  # [B,T,heads,N,K]


def upsample(coarse: Tensor, fine: Tensor) -> Tensor:
    """Bilinear upsampling by two of `[B,C,h,w]`, cut to the size of `fine [B,C,H,W]`."""
    doubled = F.interpolate(coarse, scale_factor=2.0, mode="bilinear")
    return doubled[:, :, : fine.shape[2], : fine.shape[3]]


class Adjacency(nn.Module):
    """Decides which candidates become edges. With `learned=False`, distance alone does."""

    offset_index: Tensor
    bias: Tensor

    def __init__(self, fine_width: int, coarse_width: int, tiles: Tiles, key_width: int, learned: bool) -> None:
        super().__init__()
        self.tiles, self.learned = tiles, learned
        # One bias for each relative offset and one for each hub. The start is about as sharp as
        # bilinear upsampling, with the hubs just inside the margin so that they get a gradient.
        offsets, index = tiles.offsets().flatten(0, 1).unique(dim=0, return_inverse=True)
        hubs = (len(offsets) + torch.arange(tiles.hubs)).expand(tiles.side**2, -1)
        index = torch.cat([index.view(tiles.side**2, -1), hubs], 1)  # [N,K]
        bias = torch.cat([-2.5 * offsets.square().sum(1), torch.full((tiles.hubs,), -MARGIN)])
        self.register_buffer("offset_index", index, persistent=False)
        if learned:
            self.bias = nn.Parameter(bias)
            self.query_fine = nn.Conv2d(fine_width, key_width, 1)
            self.query_coarse = nn.Conv2d(coarse_width, key_width, 1, bias=False)
            self.key = nn.Linear(coarse_width, key_width, bias=False)
        else:
            self.register_buffer("bias", bias)

    def forward(self, fine: Tensor, coarse: Tensor, sources: Tensor, neighbours: Tensor, exists: Tensor) -> Tensor:
        """Return `A [B,T,N,K]`, or `[1,T,N,K]` when it is the same for every image."""
        beyond_border = torch.where(exists, self.bias.new_zeros(()), -1e4)[None, :, None]  # far past the margin
        logits = self.bias.index_select(0, self.offset_index.flatten()).view_as(self.offset_index)
        if self.learned:
            queries = self.query_fine(fine) + upsample(self.query_coarse(coarse), fine)
            keys = gather(self.key(sources) * self.key.out_features**-0.5, neighbours)  # [B,T,K,d]
            logits = self.tiles.split(channels_last(queries)) @ keys.transpose(-1, -2) + logits
        logits = logits + beyond_border
        return F.relu(logits - (logits.max(-1, keepdim=True).values - MARGIN), inplace=True).pow(2)


class GraphMessage(nn.Module):
    """`sum_j w_ij W h_j` for every fine node: upsampling along learned edges."""

    def __init__(
        self, fine_width: int, coarse_width: int, tiles: Tiles, *, edges: str, heads: int, key_width: int, learned: bool
    ) -> None:
        super().__init__()
        self.tiles, self.heads = tiles, heads
        self.adjacency = Adjacency(fine_width, coarse_width, tiles, key_width, learned)
        self.project = nn.Linear(coarse_width, fine_width, bias=False)  # W
        self.target: nn.Module = nn.Identity()  # W_dst
        self.score: nn.Module | None = None
        head_width = fine_width // heads
        if edges == "gat":
            self.target = nn.Linear(fine_width, fine_width, bias=False)
            self.score = GATScore(heads, head_width)
        elif edges == "gatv2":
            narrow = min(GATV2_WIDTH, head_width)
            self.target = nn.Linear(fine_width, heads * narrow, bias=False)
            self.score = GATv2Score(heads, narrow)
        elif edges == "dot":
            self.score = DotScore()
        elif edges != "gcn":
            raise ValueError(f"edges must be gat, gatv2, dot or gcn, not {edges!r}")

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        """`fine [B,C,H,W]` and `coarse [B,C',ceil(H/2),ceil(W/2)]` give `[B,C,H,W]`."""
        graph, messages = self.connect(fine, coarse)
        return self.aggregate(graph.weights, messages, fine.shape[2], fine.shape[3])

    def connect(self, fine: Tensor, coarse: Tensor) -> tuple[Graph, Tensor]:
        """The graph, and what each candidate would send: `W h_j` as `[B,T,heads,K,C/heads]`."""
        coarse_nodes = channels_last(coarse)
        sources = self.tiles.sources(coarse_nodes)  # [B,h*w+hubs,C']
        neighbours, exists = self.tiles.candidates(coarse_nodes)
        adjacency = self.adjacency(fine, coarse, sources, neighbours, exists)
        sent = self.project(sources)
        messages = self._by_head(gather(sent, neighbours))
        if self.score is None:
            scores = fine.new_zeros(())
        elif isinstance(self.score, GATScore):
            scores = self._gat_scores(self.score, fine, sent, neighbours)
        else:
            scores = self.score(self._by_head(self.tiles.split(self.target(channels_last(fine)))), messages)
        weights = edge_weights(scores, adjacency[:, :, None])
        batch = fine.shape[0]
        graph = Graph(neighbours, adjacency.expand(batch, -1, -1, -1), weights.expand(batch, -1, self.heads, -1, -1))
        return graph, messages

    def aggregate(self, weights: Tensor, messages: Tensor, height: int, width: int) -> Tensor:
        """The weighted sum of the messages, as a feature map `[B,C,height,width]`."""
        heard = (weights.to(messages.dtype) @ messages).transpose(2, 3).flatten(3)  # [B,T,N,C]
        return self.tiles.join(heard, height, width).permute(0, 3, 1, 2)

    def _gat_scores(self, score: GATScore, fine: Tensor, sent: Tensor, neighbours: Tensor) -> Tensor:
        """GAT needs one number for each node and head, so only those are cut into tiles: `a . (W h) = (a W) . h`."""
        assert isinstance(self.target, nn.Linear)
        folded = (score.a_target[..., None] * self.target.weight.unflatten(0, (self.heads, -1))).sum(1)  # [heads,C]
        per_target = self.tiles.split(F.conv2d(fine, folded[..., None, None]).permute(0, 2, 3, 1))  # [B,T,N,heads]
        by_head = sent.reshape(sent.shape[0], sent.shape[1], self.heads, -1)
        per_source = gather((by_head * score.a_source).sum(3), neighbours)  # [B,T,K,heads]
        return score.pair(per_target.transpose(2, 3), per_source.transpose(2, 3).to(per_target.dtype))

    def _by_head(self, tiled: Tensor) -> Tensor:
        return tiled.unflatten(-1, (self.heads, -1)).transpose(2, 3)


class BilinearMessage(nn.Module):
    """No graph: the control for every claim about `GraphMessage`."""

    def __init__(self, fine_width: int, coarse_width: int) -> None:
        super().__init__()
        self.project = nn.Conv2d(coarse_width, fine_width, 1, bias=False)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return upsample(self.project(coarse), fine)


class Fusion(nn.Module):
    """Adds a message from the coarse level to each fine node, then refines the sum."""

    def __init__(self, width: int, message: nn.Module, refine: nn.Module) -> None:
        super().__init__()
        self.message, self.norm, self.refine = message, nn.BatchNorm2d(width), refine

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return self.refine(fine + F.elu(self.norm(self.message(fine, coarse))))
