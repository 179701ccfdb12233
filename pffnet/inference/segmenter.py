"""`Segmenter`: a trained model with everything that comes before and after its network."""

import ctypes
import sys
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from pffnet.console import track
from pffnet.errors import PffnetError
from pffnet.images.decode import DecodedImage, ImageInput, OpenImage, describe, open_image
from pffnet.images.drawing import VOID
from pffnet.images.picture import Picture, Window, check_size
from pffnet.inference.card import ModelCard
from pffnet.inference.prediction import Prediction
from pffnet.inference.scores import Runtime, class_scores, decide
from pffnet.inference.tiling import Tiling
from pffnet.runs import Run

if TYPE_CHECKING:
    from torch import nn

    from pffnet.inference.explainer import Explainer
    from pffnet.inference.explanation import Explanation

MIN_TILE = 64


class Segmenter:
    def __init__(self, runtime: Runtime, card: ModelCard, run: Run | None = None, tile: int | None = None) -> None:
        if tile is not None and tile < MIN_TILE:
            raise PffnetError(f"The tile side must be at least {MIN_TILE} pixels, not {tile}.")
        self.runtime, self.card, self.run = runtime, card, run
        self.classes, self.colours = card.coding.names, card.coding.colours
        self.tiling = Tiling.fitting(card.crop, card.scaling.resize, len(self.classes), tile)

    @classmethod
    def load(
        cls,
        run: str | Path,
        *,
        device: str = "auto",
        runtime: str = "auto",
        tile: int | None = None,
        many: bool = False,
        model: nn.Module | None = None,
    ) -> Self:
        """Open a run folder or an exported one.

        `runtime` is `openvino`, `torch`, or `auto`: torch on a CUDA GPU, else OpenVINO if the folder
        has an exported model. `tile` overrides the tile side. `many` tunes for throughput from several
        threads. `model` is a new instance of your own module, for a run that was trained with one.
        """
        folder = Run.open(run, "segmentation")
        card = ModelCard.from_description(folder.description())
        if runtime not in ("auto", "openvino", "torch"):
            raise PffnetError(f"The runtime must be auto, openvino or torch, not {runtime!r}.")
        if runtime == "openvino" and device not in ("auto", "cpu"):
            raise PffnetError(f"The runtime openvino runs on the CPU only. For the device {device}, choose torch.")
        exported = folder.int8_path if folder.int8_path.is_file() else folder.onnx_path
        if runtime == "auto":
            only_exported = model is None and (card.architecture is None or exported == folder.int8_path)
            on_cpu = device == "cpu" or (device == "auto" and (only_exported or not _has_cuda()))
            runtime = "openvino" if exported.is_file() and model is None and on_cpu else "torch"
        if runtime == "openvino":
            from pffnet.inference.openvino_runtime import OpenVINORuntime

            if not exported.is_file():
                raise PffnetError(f"{run} has no {exported.name}. Make one with `pffnet export --model {run}`.")
            return cls(OpenVINORuntime(exported, many), card, folder, tile)

        import torch

        from pffnet.hardware import choose_device, choose_precision
        from pffnet.inference.torch_runtime import TorchRuntime, load_module

        where = choose_device(device)
        module = load_module(folder, model).to(where, memory_format=torch.channels_last)  # type: ignore[call-overload]
        precision = torch.float32 if where.type == "cpu" else choose_precision(where)
        return cls(TorchRuntime(module, where, precision), card, folder, tile)

    @property
    def threads(self) -> int:
        """How many images at once keep the runtime busy."""
        return getattr(self.runtime, "threads", 1)

    def open(self, image: ImageInput) -> OpenImage:
        return open_image(image, self.card.scaling.bands)

    def predict(
        self, image: ImageInput, *, tta: bool = False, confidence: bool = False, threshold: float | None = None
    ) -> Prediction:
        """Segment a path, a PIL image or an RGB array. A large image is tiled.

        `tta` averages over mirrorings and zooms. With `threshold`, a pixel gets a class other than 0
        only where that class is at least so probable.
        """
        return self.predict_picture(
            self.open(image).read(), describe(image), tta=tta, confidence=confidence, threshold=threshold
        )

    def explain(self, image: ImageInput, at: tuple[float, float] | None = None) -> Explanation:
        """Predict, and keep the graph of that very pass. It runs in torch on the CPU, whatever the runtime.

        Of an image that `predict` would tile, it explains the tile at the pixel `at` (x, y), or at the centre.
        """
        return self._explainer(image, at)

    @cached_property
    def _explainer(self) -> Explainer:
        from pffnet.inference.explainer import Explainer

        return Explainer(self)

    def predict_picture(
        self,
        picture: Picture,
        name: object,
        *,
        tta: bool = False,
        confidence: bool = False,
        threshold: float | None = None,
    ) -> Prediction:
        """As `predict`, for an image that is already decoded."""
        check_size(name, *picture.shape)
        pixels = self.card.scaling.normalise(picture, name)
        mask = np.empty(picture.shape, np.uint8)
        sure = np.empty(picture.shape, np.float32) if confidence else None
        for window, block in self.blocks(
            DecodedImage(picture), name, tta=tta, confidence=confidence, threshold=threshold
        ):
            mask[window.slices] = block.mask
            if sure is not None:
                sure[window.slices] = block.confidence
        return Prediction(mask, sure, pixels, self.classes, self.colours)

    def blocks(
        self,
        image: OpenImage,
        name: object,
        *,
        tta: bool = False,
        confidence: bool = False,
        threshold: float | None = None,
    ) -> Iterator[tuple[Window, Prediction]]:
        """Predict block by block, from the top left, holding only one tile of the image at a time."""
        if threshold is not None and not 0 < threshold < 1:
            raise PffnetError(f"The threshold is a probability between 0 and 1, not {threshold}.")
        scaling = self.card.scaling
        tile: Picture

        def score(window: Window) -> np.ndarray:
            nonlocal tile
            picture = image.read(window)
            tile = Picture(scaling.normalise(picture, name), picture.valid)
            if tile.valid is not None and not tile.valid.any():
                return np.zeros((len(self.classes), *tile.shape), np.float32)
            return class_scores(self.runtime, tile.pixels, scaling.resize, tta)

        rows = self.tiling.windows(*image.shape)
        blended = self.tiling.blend(rows, score)
        count = len(rows) * len(rows[0])
        for window, scores in track(blended, f"Tiles of {Path(str(name)).name}", count) if count > 1 else blended:
            mask, sure = decide(scores, confidence, threshold)
            part = tile.crop(Window(0, 0, window.height, window.width))
            if part.valid is not None:
                mask[~part.valid] = VOID
                sure = None if sure is None else sure * part.valid
            yield window, Prediction(mask, sure, part.pixels, self.classes, self.colours)


def _has_cuda() -> bool:
    """Asks torch only where NVIDIA's driver is installed, since importing torch takes seconds."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
