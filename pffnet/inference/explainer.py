"""From an image to its `Explanation`."""

import copy
import math
import threading
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pffnet.errors import PffnetError
from pffnet.images.decode import ImageInput, OpenImage, describe
from pffnet.images.drawing import VOID, displayable
from pffnet.images.picture import Picture, Window
from pffnet.images.scaling import resize_image, scaled_shape
from pffnet.inference.explanation import Explanation, telling_pixel
from pffnet.inference.prediction import Prediction
from pffnet.inference.scores import best_class, class_scores, decide
from pffnet.inference.torch_runtime import load_module
from pffnet.inference.tracing import Tracer
from pffnet.models.fusion import GraphMessage
from pffnet.models.network import PFFNet

if TYPE_CHECKING:
    from pffnet.inference.segmenter import Segmenter

OVERVIEW_SIDE = 480
MAX_OVERVIEW_PIXELS = 60_000_000  # a larger scene is not read whole for the sake of a thumbnail
OWN_MODULE = "was trained with your own module, so it has no fusion graph to explain. Train a PFFNet for that."


class Explainer:
    """Holds a float32 copy of a segmenter's network on the CPU, since no other runtime shows its graph."""

    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter, self._turn = segmenter, threading.Lock()
        run, model = segmenter.run, getattr(segmenter.runtime, "model", None)
        if isinstance(model, PFFNet):
            model = copy.deepcopy(model).cpu().float().eval()
        elif run and segmenter.card.architecture is not None:
            model = load_module(run)
        name = run.path if run else "The model"
        if not isinstance(model, PFFNet):
            raise PffnetError(f"{name} {OWN_MODULE}")
        if not any(isinstance(fusion.message, GraphMessage) for fusion in model.fusions):
            raise PffnetError(
                f"{name} has no graph to explain: it was trained with `model.edges: none` or with no `model.levels`. "
                "Train with model.edges=gat."
            )
        self.model = model

    def __call__(self, image: ImageInput, at: tuple[float, float] | None) -> Explanation:
        segmenter, name = self.segmenter, describe(image)
        opened = segmenter.open(image)
        height, width = opened.shape
        x, y = (width // 2, height // 2) if at is None else at
        if not (0 <= x < width and 0 <= y < height):
            raise PffnetError(
                f"{name} has no pixel ({x}, {y}). Give x from 0 to {width - 1} and y from 0 to {height - 1}."
            )
        regions = [window for row in segmenter.tiling.windows(height, width) for window in row]
        region = max(regions, key=lambda window: _depth(window, math.floor(x) + 0.5, math.floor(y) + 0.5))
        picture = opened.read(region)
        pixels, tracer = segmenter.card.scaling.normalise(picture, name), Tracer(self.model, region)
        with self._turn:
            scores = class_scores(tracer, pixels, segmenter.card.scaling.resize, tta=False)
        first, second = (
            Prediction(mask, confidence, pixels, segmenter.classes, segmenter.colours)
            for mask, confidence in _two_likeliest(scores, picture)
        )
        if at is None:
            x, y = np.add(telling_pixel(first), (region.left, region.top)).tolist()
        focus = math.floor(x), math.floor(y)
        overview = self._overview(opened, name) if len(regions) > 1 else None
        return Explanation(
            Path(name).name, (height, width), region, focus, first, second, tracer.levels, regions, overview
        )

    def _overview(self, image: OpenImage, name: str) -> np.ndarray | None:
        if math.prod(image.shape) > MAX_OVERVIEW_PIXELS:
            return None
        whole, step = image.read(), max(1, max(image.shape) // (2 * OVERVIEW_SIDE))
        sparse = Picture(whole.pixels[::step, ::step], None if whole.valid is None else whole.valid[::step, ::step])
        pixels = displayable(self.segmenter.card.scaling.normalise(sparse, name))
        return resize_image(pixels, scaled_shape(image.shape, OVERVIEW_SIDE / max(image.shape)))


def _depth(window: Window, x: float, y: float) -> float:
    """How far inside the window a point is; negative outside."""
    top, left, height, width = window
    return min(x - left, y - top, left + width - x, top + height - y)


def _two_likeliest(scores: np.ndarray, picture: Picture) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each pixel's first and second class, with their probabilities. It overwrites `scores`."""
    first, confidence = decide(scores, confidence=True, threshold=None)
    best = np.take_along_axis(scores, first[None], 0)[0]
    np.put_along_axis(scores, first[None], -np.inf, 0)
    second, next_best = best_class(scores)
    ranked = [(first, np.asarray(confidence)), (second, confidence * np.exp(next_best - best))]
    if picture.valid is not None:
        for mask, probability in ranked:
            mask[~picture.valid], probability[~picture.valid] = VOID, 0
    return ranked
