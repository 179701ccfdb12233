"""From pixels to class scores, and from scores to a decision."""

from collections.abc import Callable

import cv2
import numpy as np

from pffnet.images.scaling import resize_image, scaled_shape, to_unit

# Images `[B,bands,H,W]` as float32 in 0..1, to logits `[B,classes,H,W]`.
Runtime = Callable[[np.ndarray], np.ndarray]

TTA_ZOOMS = (0.75, 1.0, 1.25)
SHORTEST_SIDE = 17  # below it, the last pooling of a ResNet-D finds one pixel, which OpenVINO refuses


def class_scores(runtime: Runtime, pixels: np.ndarray, resize: float, tta: bool) -> np.ndarray:
    """Logits `[C,H,W]` for normalised `pixels [H,W,bands]`. With `tta`, their mean over mirrorings and zooms."""
    if not tta:
        return _logits(runtime, pixels, resize)
    total = np.float32(0)
    for zoom in TTA_ZOOMS:
        total += _logits(runtime, pixels, resize * zoom)
        total += _logits(runtime, np.ascontiguousarray(pixels[:, ::-1]), resize * zoom)[:, :, ::-1]
    return np.asarray(total / (2 * len(TTA_ZOOMS)))


def network_input(pixels: np.ndarray, resize: float) -> np.ndarray:
    """`[1,bands,h,w]`, float32 in 0..1."""
    return to_unit(resize_image(pixels, scaled_shape(pixels.shape, resize))).transpose(2, 0, 1)[None]


def _logits(runtime: Runtime, pixels: np.ndarray, resize: float) -> np.ndarray:
    images = network_input(pixels, resize)
    rows, columns = images.shape[2:]
    if min(rows, columns) < SHORTEST_SIDE:
        images = np.pad(images, ((0, 0), (0, 0), (0, SHORTEST_SIDE), (0, SHORTEST_SIDE)), "symmetric")
    logits = runtime(images)[0, :, :rows, :columns]
    height, width = pixels.shape[:2]
    if logits.shape[1:] == (height, width):
        return logits
    resized = np.empty((len(logits), height, width), np.float32)
    for plane, target in zip(logits, resized, strict=True):
        cv2.resize(plane, (width, height), target, interpolation=cv2.INTER_LINEAR)
    return resized


def best_class(scores: np.ndarray, allowed_from: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's class as uint8, and its score. A running maximum is several times as fast as `argmax` here."""
    best, mask = scores[allowed_from].copy(), np.full(scores.shape[1:], allowed_from, np.uint8)
    for index in range(allowed_from + 1, len(scores)):
        np.maximum(mask, (scores[index] > best).view(np.uint8) * np.uint8(index), out=mask)
        np.maximum(best, scores[index], out=best)
    return mask, best


def decide(scores: np.ndarray, confidence: bool, threshold: float | None) -> tuple[np.ndarray, np.ndarray | None]:
    """The mask and, if asked for, the probability of each pixel's class.

    With a `threshold`, a pixel takes the likeliest class other than 0 where that class is at
    least so probable, and class 0 elsewhere.
    """
    mask, best = best_class(scores, 0 if threshold is None else 1)
    if not confidence and threshold is None:
        return mask, None
    peak = np.maximum(best, scores[0])
    total = sum(np.exp(plane - peak) for plane in scores)
    probability = np.exp(best - peak) / total
    if threshold is not None:
        weak = probability < threshold
        mask[weak] = 0
        probability = np.where(weak, np.exp(scores[0] - peak) / total, probability)
    return mask, probability if confidence else None
