"""Decoded pixels, and rectangles of them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pffnet.errors import PffnetError

MAX_PIXELS = 170_000_000  # decoded at once; a TIFF is read in windows and may be larger
MAX_BANDS = 512


class Window(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)


@dataclass(frozen=True)
class Picture:
    """An upright image with its stored values."""

    pixels: np.ndarray  # [H,W,bands]
    valid: np.ndarray | None = None  # [H,W], False on no-data; None when there is none

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    def crop(self, window: Window | None) -> Picture:
        if window is None:
            return self
        return Picture(self.pixels[window.slices], None if self.valid is None else self.valid[window.slices])


def make_picture(pixels: np.ndarray, valid: np.ndarray | None = None) -> Picture:
    """Bring any numeric array to one form. NaN and infinity become no-data."""
    pixels = np.atleast_3d(pixels)
    if pixels.dtype == bool:
        pixels = pixels.astype(np.uint8) * 255
    elif pixels.dtype.kind == "f":
        with np.errstate(over="ignore"):
            pixels = pixels.astype(np.float32, copy=False)
        finite = np.isfinite(pixels).all(2)
        valid = finite if valid is None else valid & finite
    return Picture(pixels, None if valid is None or valid.all() else valid)


def check_size(name: object, height: int, width: int, limit: int = MAX_PIXELS) -> None:
    if height * width > limit:
        advice = " Save it as a tiled TIFF, which is read in windows." if limit == MAX_PIXELS else ""
        raise PffnetError(f"{name} has {width}x{height} pixels, past the limit of {limit:,}.{advice}")


def upright(array: np.ndarray, orientation: int) -> np.ndarray:
    """Undo an EXIF orientation, 1 to 8, on the first two axes."""
    if orientation in (5, 6, 7, 8):
        array = array.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        array = array[:, ::-1]
    if orientation in (3, 4, 7, 8):
        array = array[::-1]
    return np.ascontiguousarray(array)
