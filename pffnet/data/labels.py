"""One image's labels as its file stores them, before anything is decided about classes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from pffnet.data.marks import BACKGROUND, Mark
from pffnet.errors import PffnetError
from pffnet.images.decode import OpenImage
from pffnet.images.picture import Window


@dataclass(frozen=True)
class RawLabel:
    """Labels as runs of equal pixels, row by row. Masks have few runs, so this is quick to count and recode."""

    shape: tuple[int, int]
    lengths: np.ndarray  # [runs]
    runs: np.ndarray  # [runs], indices into `marks`
    marks: list[Mark]
    lossy: bool = False  # the file's compression changes values
    nodata: float | None = None  # the value that a TIFF's tag gives for "no data"

    def expand(self, per_mark: np.ndarray) -> np.ndarray:
        """`[H,W]` with each pixel's entry of `per_mark`."""
        return np.repeat(per_mark[self.runs], self.lengths).reshape(self.shape)

    def pixels(self) -> np.ndarray:
        """How many pixels each mark has."""
        return np.bincount(self.runs, self.lengths, len(self.marks)).astype(np.int64)

    def places(self, mark: int, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows and columns of a mark's pixels, or of `most` that are evenly spread among them."""
        own = self.runs == mark
        ends, counted = np.cumsum(self.lengths)[own], np.cumsum(self.lengths[own])
        chosen = np.linspace(0, counted[-1] - 1, min(most, counted[-1])).astype(np.int64)
        return np.divmod(chosen + (ends - counted)[np.searchsorted(counted, chosen, "right")], self.shape[1])


class LabelSource(Protocol):
    """Where one image's labels are."""

    @property
    def path(self) -> Path: ...

    def read(self, image: OpenImage, window: Window | None) -> RawLabel: ...


def find_runs(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The runs' lengths, each run's index into the distinct codes, and those codes."""
    flat = codes.ravel()
    starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
    distinct, runs = np.unique(flat[starts], return_inverse=True)
    return np.diff(starts, append=flat.size), runs, distinct.tolist()


def size_mismatch(label: object, shape: tuple[int, ...], image: OpenImage) -> PffnetError:
    turned = " One of them is turned: check their EXIF tags." if shape[:2] == image.shape[::-1] else ""
    return PffnetError(
        f"{label} is {shape[1]}x{shape[0]}, but its image is {image.shape[1]}x{image.shape[0]}.{turned} "
        "Export the pair again at one size."
    )


@dataclass(frozen=True)
class NoObjects:
    """An image that has no label file because there was nothing to mark."""

    path: Path

    def read(self, image: OpenImage, window: Window | None) -> RawLabel:
        height, width = window[2:] if window else image.shape
        return RawLabel((height, width), np.array([height * width]), np.array([0]), [BACKGROUND])
