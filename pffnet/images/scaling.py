"""From stored pixel values to the network's input, in the same way for training and prediction."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from pffnet.errors import PffnetError
from pffnet.images.picture import Picture

_DEPTHS = {"uint8": "8-bit", "uint16": "16-bit", "float32": "floating-point"}


@dataclass(frozen=True)
class Scaling:
    """What a model takes as input. It is saved with the run."""

    channels: int = 3  # grey counts as 3: it is repeated, so it can mix with colour
    bands: list[int] = field(default_factory=list)  # `data.bands`
    # For each type of pixel seen in training, the values that become 0 and 1, per channel.
    ranges: dict[str, list[list[float]]] = field(default_factory=lambda: {"uint8": [[0.0] * 3, [255.0] * 3]})
    resize: float = 1.0

    def normalise(self, picture: Picture, name: object) -> np.ndarray:
        """`[H,W,channels]`, as uint8 or as float32 in 0..1. No-data is black."""
        pixels = picture.pixels
        if channels_for(pixels.shape[2]) != self.channels:
            expected = "1 or 3" if self.channels == 3 else self.channels
            raise PffnetError(f"{name} has {pixels.shape[2]} band(s), and the model was trained on {expected}.")
        if pixels.dtype.name not in self.ranges:
            seen = " and ".join(_DEPTHS.get(depth, depth) for depth in self.ranges)
            depth = _DEPTHS.get(pixels.dtype.name, pixels.dtype.name)
            raise PffnetError(
                f"{name} has {depth} pixels, and the model was trained on {seen} ones. "
                "Convert it, or train on such images."
            )
        if pixels.shape[2] == 1:
            pixels = np.repeat(pixels, 3, axis=2)
        if picture.valid is not None:
            pixels = np.where(picture.valid[..., None], pixels, 0)
        if pixels.dtype != np.uint8:
            low, high = np.array(self.ranges[pixels.dtype.name], np.float32)
            pixels = (pixels.astype(np.float32).clip(low, high) - low) / np.where(high > low, high - low, 1)
            if picture.valid is not None:
                pixels[~picture.valid] = 0
        return pixels


def channels_for(bands: int) -> int:
    return 3 if bands == 1 else bands


def value_range(picture: Picture) -> np.ndarray | None:
    """`[2,channels]`: one image's darkest and brightest values, less outliers. None if it is all no-data."""
    channels = channels_for(picture.pixels.shape[2])
    if picture.pixels.dtype == np.uint8:
        return np.array([[0.0], [255.0]]).repeat(channels, 1)
    step = max(1, max(picture.shape) // 256)
    values = picture.pixels[::step, ::step].reshape(-1, picture.pixels.shape[2])
    if picture.valid is not None:
        values = values[picture.valid[::step, ::step].ravel()]
    if not len(values):
        return None
    bulk = np.percentile(values, [0.1, 99.9], axis=0)
    # Sparse spots on a flat ground are the signal, not outliers.
    bounds = np.where(bulk[1] > bulk[0], bulk, [values.min(0), values.max(0)])
    return np.broadcast_to(bounds, (2, channels))


def common_range(images: Sequence[np.ndarray], classes: Iterable[Sequence[np.ndarray]]) -> list[list[float]]:
    """The range that covers nearly all of the images' own ranges, and each class's in a typical image that has it.

    So a small or rare class that is far brighter than the rest is not clipped as an outlier.
    """
    lows, highs = np.stack(images, 1)
    low, high = np.percentile(lows, 2, axis=0), np.percentile(highs, 98, axis=0)
    for ranges in classes:
        typical = np.median(np.broadcast_arrays(*ranges), axis=0)
        low, high = np.minimum(low, typical[0]), np.maximum(high, typical[1])
    return [low.tolist(), high.tolist()]


def to_unit(pixels: np.ndarray) -> np.ndarray:
    """What `normalise` gave, as float32 in 0..1."""
    return np.divide(pixels, 255, dtype=np.float32) if pixels.dtype == np.uint8 else pixels


def scaled_shape(shape: Sequence[int], factor: float) -> tuple[int, int]:
    return max(1, round(shape[0] * factor)), max(1, round(shape[1] * factor))


def resize_image(pixels: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`[H,W,C]` to `shape`, averaging over areas where it shrinks much."""
    if pixels.shape[:2] == tuple(shape):
        return pixels
    if pixels.shape[2] > 4:  # OpenCV's limit for area averaging
        parts = [resize_image(pixels[..., start : start + 4], shape) for start in range(0, pixels.shape[2], 4)]
        return np.concatenate(parts, 2)
    method = cv2.INTER_AREA if shape[0] < 0.7 * pixels.shape[0] else cv2.INTER_LINEAR
    return np.atleast_3d(cv2.resize(pixels, (shape[1], shape[0]), interpolation=method))


def resize_mask(mask: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`[H,W]` to `shape`, without blending labels."""
    return cv2.resize(mask, (shape[1], shape[0]), interpolation=cv2.INTER_NEAREST_EXACT)
