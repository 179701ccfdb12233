"""Time a training epoch of the SAGPool models beside the same models on PyG's layers, and print a Markdown table.

    python benchmarks/sagpool_speed.py data/DD data/NCI1

All start from the same weights and see the same batches, in float32, with the same fused optimiser. A step
includes joining its graphs into a batch. The models take turns, and each one's median epoch counts.
"""

import argparse
import platform
import warnings
from collections.abc import Callable
from functools import partial

import pyg
import torch
from measuring import print_row, seconds_each
from sagpool_peer import PeerNet, as_data
from torch import Tensor, nn
from torch.nn import functional as F
from torch_geometric.data import Batch

from pffnet.hardware import keep_freed_memory
from pffnet.sagpool import SAGPoolNet, read_tu
from pffnet.sagpool.features import Encoder, Features

Inputs = Callable[[list[int]], tuple]


def train(model: nn.Module, inputs: Inputs, batches: list[list[int]], targets: Tensor) -> None:
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    for batch in batches:
        optimiser.zero_grad()
        F.cross_entropy(model(*inputs(batch)), targets[batch]).backward()
        optimiser.step()


def benchmark(root: str, options: argparse.Namespace) -> None:
    found = read_tu(root)
    encoder = Encoder(Features.of(found.graphs))
    encoder.calibrate(found.graphs)
    data = [as_data(graph, encoder([graph])[0]) for graph in found.graphs]
    classes = sorted(set(found.labels))
    targets = torch.tensor([classes.index(label) for label in found.labels])
    batches = [batch.tolist() for batch in torch.randperm(len(data)).split(options.batch_size)]

    def our_inputs(batch: list[int]) -> tuple:
        return encoder([found.graphs[index] for index in batch])

    def peer_inputs(batch: list[int]) -> tuple:
        joined = Batch.from_data_list([data[index] for index in batch])
        return joined.x, joined.edge_index, joined.batch

    for architecture in ("global", "hierarchical"):
        for width in options.widths:
            net = SAGPoolNet(encoder.features.width, len(classes), architecture, width)
            models = [(net, our_inputs), (PeerNet(net), peer_inputs), (PeerNet(net, sparse=True), peer_inputs)]
            for model in models:
                train(*model, batches[:2], targets)
            epochs = {index: partial(train, *model, batches, targets) for index, model in enumerate(models)}
            ours, *peers = seconds_each(epochs, options.repeats, warm_up=0).values()
            cells = [cell for seconds in peers for cell in (f"{seconds:.2f}", f"{seconds / ours:.1f}x")]
            print_row(f"{found.name}, {architecture}", width, f"{ours:.2f}", *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sets", nargs="+", help="TU sets, as zips or folders")
    parser.add_argument("--widths", type=int, nargs="+", default=[32, 128])
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--keep-freed-memory", action="store_true", help="have glibc reuse large blocks, for all")
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    warnings.filterwarnings("ignore", "Sparse")  # torch's notices on the peer's sparse tensors
    if options.keep_freed_memory:
        keep_freed_memory()
    print(
        f"Seconds per epoch, in batches of {options.batch_size}, on {options.threads} thread(s) of "
        f"{platform.machine()}. torch {torch.__version__}, PyG {pyg.VERSION}.\n"
    )
    print_row("Set and model", "Width", "pffnet", "PyG", "Speed-up", "PyG, sparse products", "Speed-up", header=True)
    for root in options.sets:
        benchmark(root, options)


if __name__ == "__main__":
    main()
