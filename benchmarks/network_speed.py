"""Time a training step and a forward pass in torch, beside SMP's models on the same backbone.

    python benchmarks/network_speed.py

All go through pffnet's own step: the same precision, channels-last, loss, optimiser and frozen levels.
On a GPU, steps are timed both launched one kernel at a time and replayed (`train.cuda_graph`).
"""

import argparse
from functools import partial

import numpy as np
import torch
from measuring import print_row, seconds_each
from peers import PEERS, Peer

from pffnet import PFFNet
from pffnet.config.segmentation import Train
from pffnet.hardware import keep_freed_memory
from pffnet.training.learner import Learner
from pffnet.training.team import Team

CLASSES = 11


def step_seconds(learners: dict[str, Learner], rounds: int, batch_size: int = 4) -> dict[str, float]:
    """For crops of 320. A GPU is waited for only after several steps, as in training."""
    keep_freed_memory()
    crops = torch.rand(batch_size, 320, 320, 3)
    labels = torch.randint(0, CLASSES, crops.shape[:3], dtype=torch.uint8)
    count = 1
    if torch.cuda.is_available():
        count, crops, labels = 10, crops.pin_memory(), labels.pin_memory()

    def steps(learner: Learner) -> float:
        return float(sum(learner.step(crops, labels, 1e-5) for _ in range(count)))

    times = seconds_each({name: partial(steps, each) for name, each in learners.items()}, rounds, warm_up=2)
    return {name: seconds / count for name, seconds in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backbone", default="resnet50")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--batch-size", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    ours = PFFNet(CLASSES, backbone=options.backbone)
    ours.backbone.freeze(2)
    models = {"pffnet": ours} | {name: Peer(name, options.backbone, CLASSES) for name in PEERS}
    columns = {}
    for replayed in (False, True)[: 1 + torch.cuda.is_available()]:
        train = Train(precision=options.precision, cuda_graph=replayed)
        learners = {name: Learner(model, train, np.ones(CLASSES), Team()) for name, model in models.items()}
        title = "Replayed, ms" if replayed else f"Step of {options.batch_size} crops of 320, ms"
        columns[title] = step_seconds(learners, options.rounds, options.batch_size)
    image = torch.rand(1, 384, 480, 3).permute(0, 3, 1, 2).numpy()
    passes = {name: partial(each.runtime(), image) for name, each in learners.items()}
    columns["Forward at 480x384, ms"] = seconds_each(passes, 2 * options.rounds)
    print(f"{options.backbone} on {learners['pffnet'].device} in {learners['pffnet'].precision}.\n")
    print_row("Model", "Parameters", *columns, header=True)
    for name, model in models.items():
        times = (f"{1000 * each[name]:.1f} ({each[name] / each['pffnet']:.2f}x)" for each in columns.values())
        print_row(name, f"{sum(p.numel() for p in model.parameters()) / 1e6:.1f} M", *times)


if __name__ == "__main__":
    main()
