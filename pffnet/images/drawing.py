"""Class colours, and masks drawn over images."""

import colorsys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

VOID = 255  # in a mask: unlabelled, or no-data
_SIGNATURE = b"\xff\xfe\x00\x11drawn by pffnet"  # a JPEG comment: its marker, length and text
_JFIF_BYTES = 20  # the header, which must come first

_FIRST_COLOURS = (
    "#4E79A7",
    "#F28E2B",
    "#E15759",
    "#B07AA1",
    "#59A14F",
    "#EDC948",
    "#17BECF",
    "#FF9DA7",
    "#9C755F",
    "#3A3AD9",
)


def default_colour(index: int) -> str:
    if index < len(_FIRST_COLOURS):
        return _FIRST_COLOURS[index]
    hue = index * 0.618034 % 1  # the golden ratio keeps successive hues far apart
    return hex_colour([round(255 * v) for v in colorsys.hsv_to_rgb(hue, 0.9 - index % 3 * 0.2, 1 - index % 4 * 0.15)])


def hex_colour(rgb: Sequence[int]) -> str:
    return "#" + bytes(int(channel) for channel in rgb).hex().upper()


def rgb_of(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def palette_of(colours: Sequence[str]) -> np.ndarray:
    """`[256,3]`: the RGB of each class index. Void and unused indices are black."""
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(colours)] = [rgb_of(colour) for colour in colours]
    return palette


def displayable(pixels: np.ndarray) -> np.ndarray:
    """Normalised pixels of any number of bands, as 8-bit RGB."""
    shown = pixels if pixels.shape[2] == 3 else pixels[..., np.minimum([0, 1, 2], pixels.shape[2] - 1)]
    return np.ascontiguousarray(shown if shown.dtype == np.uint8 else (shown * 255).round().astype(np.uint8))


def overlay(pixels: np.ndarray, mask: np.ndarray, colours: Sequence[str]) -> np.ndarray:
    """Tint each pixel with its class's colour. Void, and a black class (the usual background), stay clear."""
    image, palette = displayable(pixels), palette_of(colours)
    tint = cv2.applyColorMap(mask, palette[:, None])
    tinted = cv2.LUT(mask, np.asarray(palette.any(1), np.uint8))
    return cv2.copyTo(cv2.addWeighted(image, 0.5, tint, 0.5, 0), tinted, image.copy())


def encode_jpeg(rgb: np.ndarray) -> bytes:
    """Signed, so that an overlay is never taken for a photo, wherever it is copied to."""
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
    return jpeg[:_JFIF_BYTES] + _SIGNATURE + jpeg[_JFIF_BYTES:]


def is_drawing(path: Path) -> bool:
    """Whether `encode_jpeg` made this file."""
    try:
        with path.open("rb") as file:
            return file.read(_JFIF_BYTES + len(_SIGNATURE)).endswith(_SIGNATURE)
    except OSError:
        return False
