"""Scores for an image of any size, from overlapping tiles that fade into each other."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from pffnet.images.picture import Window

MAX_SCORES = 160_000_000  # floats in one tile's scores: 640 MB


@dataclass(frozen=True)
class Tiling:
    """In pixels of the image itself."""

    side: int
    overlap: int
    whole: int  # an image of up to this many pixels is not cut

    @classmethod
    def fitting(cls, crop: int, resize: float, classes: int, side: int | None = None) -> Tiling:
        """Tiles of three crops, or of `side`, as far as memory allows."""
        if side:
            whole = side**2
        else:
            whole = min(round(2 * (min(max(3 * crop, 512), 1280) / resize) ** 2), MAX_SCORES // classes)
            side = math.isqrt(whole // 2)
        return cls(side, min(round(128 / resize), side // 4), whole)

    def windows(self, height: int, width: int) -> list[list[Window]]:
        """Row by row. Neighbours share exactly `overlap` pixels."""
        if height * width <= self.whole:
            return [[Window(0, 0, height, width)]]
        return [[Window(y, x, h, w) for x, w in self._spans(width)] for y, h in self._spans(height)]

    def _spans(self, length: int) -> list[tuple[int, int]]:
        if length <= self.side:
            return [(0, length)]
        count = math.ceil((length - self.overlap) / (self.side - self.overlap))
        step = math.ceil((length - self.overlap) / count)
        return [(start, min(step + self.overlap, length - start)) for start in range(0, length - self.overlap, step)]

    def blend(
        self, rows: list[list[Window]], score: Callable[[Window], np.ndarray]
    ) -> Iterator[tuple[Window, np.ndarray]]:
        """Yield finished blocks `[C,h,w]` that cover the image once. Only the strips that tiles share are kept."""
        fade_out = 1 - (np.arange(self.overlap, dtype=np.float32) + 0.5) / max(self.overlap, 1)
        above: dict[int, np.ndarray] = {}
        for row in rows:
            left = None
            for window in row:
                scores = score(window)
                if left is not None:
                    _mix(scores[:, :, : self.overlap], left, fade_out)
                if window is not row[-1]:
                    scores, left = scores[:, :, : -self.overlap], scores[:, :, -self.overlap :].copy()
                if window.left in above:
                    _mix(scores[:, : self.overlap], above.pop(window.left), fade_out[:, None])
                if row is not rows[-1]:
                    scores, above[window.left] = scores[:, : -self.overlap], scores[:, -self.overlap :].copy()
                yield Window(window.top, window.left, *scores.shape[1:]), scores


def _mix(scores: np.ndarray, earlier: np.ndarray, share: np.ndarray) -> None:
    """Move `scores` by `share` toward `earlier`. One class at a time stays in the CPU's cache."""
    for plane, other in zip(scores, earlier, strict=True):
        plane += (other - plane) * share
