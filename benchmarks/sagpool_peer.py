"""The two SAGPool models on PyG's layers, with the weights of a `SAGPoolNet`. The tests compare values with it."""

import copy

import pyg  # noqa: F401
import torch
from torch import Tensor, nn
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, SAGPooling, global_max_pool, global_mean_pool
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import sort_edge_index

from pffnet.sagpool.graphs import Graph
from pffnet.sagpool.layers import Convolution, SAGPool
from pffnet.sagpool.networks import SAGPoolNet


def as_data(graph: Graph, x: Tensor, **extra: Tensor) -> Data:
    return Data(x, torch.cat([graph.edges, graph.edges.flip(1)]).T.contiguous(), **extra)


def peer_convolution(ours: Convolution, normalise: bool = True) -> GCNConv:
    peer = GCNConv(*ours.weight.shape, normalize=normalise)
    peer.lin.weight.data, peer.bias.data = ours.weight.data.clone().T.contiguous(), ours.bias.data.clone()
    return peer


def peer_pool(ours: SAGPool) -> SAGPooling:
    peer = SAGPooling(ours.theta.shape[1], float(ours.ratio), GNN=GCNConv)
    peer.gnn.lin.weight.data, peer.gnn.bias.data = ours.theta.data.clone(), ours.bias.data.clone()
    peer.select.weight = nn.Parameter(torch.ones(1, 1, dtype=ours.theta.dtype), requires_grad=False)
    return peer


class PeerNet(nn.Module):
    """With `sparse`, each level's edges are normalised once, and the convolutions use PyG's sparse product."""

    def __init__(self, ours: SAGPoolNet, sparse: bool = False) -> None:
        super().__init__()
        self.hierarchical, self.sparse = ours.hierarchical, sparse
        self.convolutions = nn.ModuleList(peer_convolution(layer, not sparse) for layer in ours.convolutions)
        self.pools = nn.ModuleList(peer_pool(layer) for layer in ours.pools)
        self.head = copy.deepcopy(ours.head)

    def forward(self, x: Tensor, edge_index: Tensor, batch: Tensor) -> Tensor:
        if self.hierarchical:
            summary = 0
            for convolution, pool in zip(self.convolutions, self.pools, strict=True):
                x = convolution(x, self._edges(edge_index, x)).relu_()
                x, edge_index, _, batch, _, _ = pool(x, edge_index, batch=batch)
                summary = summary + _readout(x, batch)
            return self.head(summary)
        edges, outputs = self._edges(edge_index, x), []
        for convolution in self.convolutions:
            x = convolution(x, edges).relu_()
            outputs.append(x)
        x, _, _, batch, _, _ = self.pools[0](torch.cat(outputs, dim=1), edge_index, batch=batch)
        return self.head(_readout(x, batch))

    def _edges(self, edge_index: Tensor, x: Tensor) -> Tensor:
        if not self.sparse:
            return edge_index
        index, weights = sort_edge_index(*gcn_norm(edge_index, num_nodes=len(x), dtype=x.dtype), len(x))
        return EdgeIndex(index, sparse_size=(len(x), len(x)), sort_order="row").to_sparse_csr(weights)


def _readout(x: Tensor, batch: Tensor) -> Tensor:
    return torch.cat([global_mean_pool(x, batch), global_max_pool(x, batch)], dim=1)
