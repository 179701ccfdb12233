"""One row of the experiment table: a model, trained through pffnet's loop and scored."""

import re
from dataclasses import astuple, dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from peers import PEERS, Peer
from torch import Tensor, nn

import pffnet
from pffnet.config.loading import load_config
from pffnet.data.reading import read_labelled
from pffnet.evaluation.confusion import confusion_matrix, mean_iou
from pffnet.evaluation.selection import select_samples
from pffnet.runs import Run
from pffnet.training.learner import Learner
from pffnet.training.team import Team

CAMVID = Path(__file__).parents[1] / "configs/camvid.yaml"
DUBAI = {"data": {"ignore": ["#9B9B9B", "#000000"]}}
POOLED = "none, pooled context"
GRAPHS = {edges: [f"model.edges={edges}"] for edges in ("gat", "none", "gcn", "dot", "gatv2")}
GRAPHS |= {"gat, fixed adjacency": ["model.adjacency=fixed"], POOLED: ["model.edges=none"]}
PLAIN = "gat, no auxiliary loss"  # the one part of the recipe that the peers do not get
ADAMW = "gat, AdamW alone"
SETTINGS = GRAPHS | {PLAIN: ["train.loss.auxiliary=0"], ADAMW: ["train.optimiser=adamw"]}
BOUNDARY_PIXELS = 3


class PooledContext(nn.Module):
    """Bilinear upsampling, plus the mean of the whole coarse level: what hubs give without a graph."""

    def __init__(self, bilinear: nn.Module) -> None:
        super().__init__()
        self.bilinear = bilinear
        self.context = nn.Conv2d(bilinear.project.in_channels, bilinear.project.out_channels, 1, bias=False)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return self.bilinear(fine, coarse) + self.context(coarse.mean((2, 3), keepdim=True))


@dataclass(frozen=True)
class Experiment:
    model: str
    rate: float
    seed: int = 0
    backbone: str = "resnet18"
    steps: int = 455
    data: str = "camvid"

    def config(self, data: Path) -> tuple[Path | dict, list[str]]:
        """The default recipe with 4 crops of 320. The peers' steps are replayed on a GPU, as pffnet's are."""
        train = {"steps": self.steps, "lr": self.rate, "seed": self.seed, "batch_size": 4, "crop": 320}
        train |= {"validations": 1, "cuda_graph": True}
        settings = [f"data.root={data / self.data}", f"model.backbone={self.backbone}", *SETTINGS.get(self.model, [])]
        source = DUBAI if self.data == "dubai" else {"data": load_config(CAMVID).data.model_dump(mode="json")}
        return source, settings + [f"train.{key}={value}" for key, value in train.items()]

    def module(self) -> nn.Module:
        torch.manual_seed(self.seed)
        if self.model in PEERS:
            return Peer(self.model, self.backbone, 11)
        spec = load_config(*self.config(Path())).model
        model = pffnet.PFFNet(11, **spec.architecture())
        model.backbone.freeze(spec.frozen)
        for fusion in model.fusions[:3] if self.model == POOLED else ():
            fusion.message = PooledContext(fusion.message)
        return model

    def learner(self) -> Learner:
        """For timing a step."""
        return Learner(self.module(), load_config(*self.config(Path())).train, np.ones(11), Team())

    def carry_out(self, data: Path, workers: int) -> dict[str, float]:
        """Train, or go on where training stopped. Only CamVid on ResNet-50 is also scored on `test`."""
        out = Path("runs/experiments", re.sub(r"[^\w.]+", "-", " ".join(map(str, astuple(self)))))
        model = self.module() if self.model in (*PEERS, POOLED) else None
        if Run(out).exists:
            pffnet.resume(out, model=model)
        else:
            source, settings = self.config(data)
            pffnet.train(source, [*settings, f"train.workers={workers}"], out=out, model=model)
        segmenter = pffnet.Segmenter.load(out, model=model)
        splits = ("val", "test") if (self.data, self.backbone) == ("camvid", "resnet50") else ("val",)
        return {key: value for split in splits for key, value in scores(segmenter, Run.open(out), split).items()}


def scores(segmenter: pffnet.Segmenter, run: Run, split: str) -> dict[str, float]:
    """Boundary IoU (Cheng et al., 2021) counts only the pixels of a region that lie near its edge."""
    classes, square = len(segmenter.classes), np.ones((2 * BOUNDARY_PIXELS + 1,) * 2, np.uint8)
    matrix, edge_matrix = np.zeros((classes, classes), int), np.zeros((classes + 1, classes + 1), int)
    for sample in select_samples(run, split, None)[1]:
        picture, labels = read_labelled(sample, segmenter.card.coding, [])
        pair = labels, segmenter.predict_picture(picture, sample.image).mask
        matrix += confusion_matrix(*pair, classes)
        edges = [np.where(cv2.morphologyEx(mask, cv2.MORPH_GRADIENT, square), mask, classes) for mask in pair]
        edge_matrix += confusion_matrix(*(edge[labels < classes] for edge in edges), classes + 1)
    hits = edge_matrix.diagonal()
    boundary = (hits / np.maximum(edge_matrix.sum(0) + edge_matrix.sum(1) - hits, 1))[:classes]
    return {split: round(100 * mean_iou(matrix), 2), f"{split}_boundary": round(100 * boundary.mean(), 2)}
