"""Time the graph step of a fusion block, forward and backward in float32, beside PyG's GATConv on the same edges.

    python benchmarks/fusion_speed.py

The block scores every candidate and learns its adjacency from them. GATConv is given a finished edge list, once
of all candidates, which a learned adjacency would need, and once of only those that a new block keeps.
"""

import argparse
from collections.abc import Callable, Sequence

import pyg  # noqa: F401
import torch
from measuring import print_row, seconds_each
from torch import Tensor, nn
from torch_geometric.nn import GATConv

from pffnet.hardware import keep_freed_memory
from pffnet.models.fusion import GraphMessage
from pffnet.models.tiles import Tiles

FINE, COARSE, HEADS = 64, 96, 2  # the block at stride 4
TILES = Tiles(side=8, hubs=16)


def levels(height: int, width: int) -> list[Tensor]:
    shapes = (1, height, width, FINE), (1, height // 2, width // 2, COARSE)
    return [torch.randn(shape).permute(0, 3, 1, 2).requires_grad_() for shape in shapes]


def forward_and_backward(layer: nn.Module, features: Sequence[Tensor], *inputs: object) -> Callable[[], object]:
    """The job of one layer in a network: it is handed a gradient, and gives those of its features and parameters."""
    gradient = torch.randn_like(layer(*inputs))
    return lambda: torch.autograd.grad(layer(*inputs), [*features, *layer.parameters()], gradient)


def peer_job(block: GraphMessage, fine: Tensor, coarse: Tensor, only_kept: bool) -> tuple[Callable[[], object], int]:
    nodes, coarse_nodes = (level.detach().permute(0, 2, 3, 1) for level in (fine, coarse))
    graph, _ = block.connect(fine, coarse)
    exists = TILES.candidates(coarse_nodes)[1][:, None].expand_as(graph.adjacency[0])
    tile, node, candidate = (graph.adjacency[0] if only_kept else exists).nonzero().T
    numbers = TILES.split(torch.arange(nodes[..., 0].numel()).view(*nodes.shape[:3], 1))[0, :, :, 0]
    edges = torch.stack([graph.neighbours[tile, candidate], numbers[tile, node]])
    features = TILES.sources(coarse_nodes)[0].requires_grad_(), nodes.flatten(0, 2).requires_grad_()
    peer = GATConv((COARSE, FINE), FINE // HEADS, HEADS, add_self_loops=False, bias=False)
    return forward_and_backward(peer, features, features, edges), edges.shape[1]


def peak_megabytes(job: Callable[[], object]) -> float:
    """The most that torch's tensors hold at once."""
    with torch.profiler.profile(profile_memory=True) as profile:
        job()
    held = peak = 0
    for event in sorted(profile.profiler.kineto_results.events(), key=lambda event: event.start_ns()):
        held += event.nbytes()
        peak = max(peak, held)
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--plain-allocator", action="store_true", help="leave glibc as it is; training does not")
    if not parser.parse_args().plain_allocator:
        keep_freed_memory()
    torch.manual_seed(0)
    block = GraphMessage(FINE, COARSE, TILES, edges="gat", heads=HEADS, key_width=16, learned=True)

    def our_job(fine: Tensor, coarse: Tensor) -> Callable[[], object]:
        return forward_and_backward(block, (fine, coarse), fine, coarse)

    print_row("Nodes", "pffnet, ms", "Candidates", "GATConv, ms", "Kept edges", "GATConv, ms", header=True)
    for height, width in (96, 120), (128, 256):
        pair = levels(height, width)
        (every, candidates), (kept, edges) = (peer_job(block, *pair, only_kept) for only_kept in (False, True))
        ours, *peers = seconds_each({0: our_job(*pair), 1: every, 2: kept}, rounds=7, warm_up=2).values()
        every_time, kept_time = (f"{1000 * time:.0f} ({time / ours:.1f}x)" for time in peers)
        print_row(f"{width}x{height}", f"{1000 * ours:.1f}", f"{candidates:,}", every_time, f"{edges:,}", kept_time)

    print()
    print_row("Nodes", "pffnet, ms", "Peak memory, MB", header=True)
    jobs = {f"{width}x{height}": our_job(*levels(height, width)) for height, width in ((128, 256), (512, 640))}
    for size, time in seconds_each(jobs, rounds=7, warm_up=2).items():
        print_row(size, f"{1000 * time:.1f}", f"{peak_megabytes(jobs[size]):.0f}")


if __name__ == "__main__":
    main()
