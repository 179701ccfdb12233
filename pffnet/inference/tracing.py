"""Recording the graph of one forward pass."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pffnet.images.picture import Window
from pffnet.inference.levels import Axis, Grid, Level
from pffnet.models.fusion import Adjacency, GraphMessage
from pffnet.models.network import PFFNet
from pffnet.models.tiles import Tiles

BILINEAR_TILES = Tiles(side=2, hubs=0)


class Tracer:
    """A runtime that keeps the levels of its last pass, placed on `region`. The model must be on the CPU."""

    def __init__(self, model: PFFNet, region: Window) -> None:
        self.model, self.region = model, region
        self.levels: dict[int, Level] = {}

    def __call__(self, images: np.ndarray) -> np.ndarray:
        inputs: dict[nn.Module, Any] = {}
        steps: list[Any] = [fusion.message for fusion in self.model.fusions]
        with torch.no_grad(), ExitStack() as hooks:
            for step in steps:
                hooks.enter_context(step.register_forward_pre_hook(inputs.__setitem__))
            logits = self.model(torch.from_numpy(np.require(images, requirements="W")))
            for stride, step in zip(self.model.strides, steps, strict=True):
                fine, coarse = inputs[step]
                grids = self._grid(fine, stride, images), self._grid(coarse, 2 * stride, images)
                self.levels[stride] = _level(step, stride, fine, coarse, grids)
        return logits.contiguous().numpy()

    def _grid(self, features: Tensor, stride: int, images: np.ndarray) -> Grid:
        top, left, height, width = self.region
        return Grid(
            Axis.covering(features.shape[2], stride, top, height, images.shape[2]),
            Axis.covering(features.shape[3], stride, left, width, images.shape[3]),
        )


def _level(step: nn.Module, stride: int, fine: Tensor, coarse: Tensor, grids: tuple[Grid, Grid]) -> Level:
    tiles = step.tiles if isinstance(step, GraphMessage) else BILINEAR_TILES
    coarse_nodes = coarse.permute(0, 2, 3, 1)
    neighbours, exists = tiles.candidates(coarse_nodes)
    if isinstance(step, GraphMessage):
        graph, _ = step.connect(fine, coarse)
        adjacency, weights = graph.adjacency, graph.weights[0].transpose(0, 1)
        by_distance = Adjacency(fine.shape[1], coarse.shape[1], tiles, key_width=1, learned=False)
        fixed = by_distance(fine, coarse, tiles.sources(coarse_nodes), neighbours, exists)
    else:
        tent = (1 - tiles.offsets().abs()).clamp(min=0).prod(-1) * exists[None, :, None]
        adjacency = fixed = weights = tent / tent.sum(-1, keepdim=True)

    def by_node(tiled: Tensor) -> np.ndarray:
        return tiles.join(tiled, *grids[0].shape).numpy()

    return Level(
        stride,
        isinstance(step, GraphMessage),
        *grids,
        tiles.side,
        neighbours.where(exists, -1).reshape(*tiles.grid(*grids[0].shape), -1).numpy(),
        by_node(adjacency)[0],
        by_node(fixed)[0],
        by_node(weights),
        tiles.hub_shares(coarse.shape[2], coarse).numpy(),
        tiles.hub_shares(coarse.shape[3], coarse).numpy(),
    )
