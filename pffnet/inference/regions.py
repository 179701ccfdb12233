"""Connected regions of a mask: their measures and their outlines."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pffnet.images.drawing import VOID
from pffnet.images.picture import Window


@dataclass(frozen=True)
class Region:
    """Pixels of one class that touch by a side or a corner."""

    index: int  # its class
    area: int
    left: int
    top: int
    inside: np.ndarray  # [height,width] of its box
    confidence: float | None  # the mean over its pixels


def find_regions(mask: np.ndarray, confidence: np.ndarray | None = None, first: int = 1) -> Iterator[Region]:
    """The regions of the classes from `first` on."""
    present = np.flatnonzero(cv2.calcHist([mask], [0], None, [256], [0, 256]).ravel()[:VOID])
    for index in present[present >= first].tolist():
        marked = mask == index
        # Most classes are rare, so only their rows and columns are searched. An empty one stands for each gap.
        rows, columns = (np.flatnonzero(used | np.roll(used, 1)) for used in (marked.any(1), marked.any(0)))
        _, numbers, boxes, _ = cv2.connectedComponentsWithStats(marked[rows].take(columns, 1).view(np.uint8))
        for number, (x, y, width, height, area) in enumerate(boxes[1:].tolist(), 1):
            inside, top, left = numbers[y : y + height, x : x + width] == number, int(rows[y]), int(columns[x])
            box = Window(top, left, height, width).slices
            mean = None if confidence is None else float(confidence[box][inside].mean())
            yield Region(index, area, left, top, inside, mean)


def drop_small(mask: np.ndarray, min_area: int) -> np.ndarray:
    """Give each region of fewer than `min_area` pixels the class of the larger ones that surround most of it."""
    if min_area <= 1:
        return mask
    kept, square = np.pad(mask, 1, constant_values=VOID), np.ones((3, 3), np.uint8)
    small = []
    for region in find_regions(mask, first=0):
        if region.area < min_area:
            inside = _framed(region.inside)
            small.append((kept[Window(region.top, region.left, *inside.shape).slices], inside))
    for box, inside in small:
        box[inside.view(bool)] = VOID  # until it is settled, it has no vote
    while small:
        waiting = []
        for box, inside in small:
            votes = np.bincount(box[cv2.dilate(inside, square) > inside], minlength=VOID)[:VOID]
            if votes.any():
                box[inside.view(bool)] = votes.argmax()
            else:
                waiting.append((box, inside))
        if len(waiting) == len(small):  # no larger region is in reach
            for box, inside in waiting:
                box[inside.view(bool)] = 0
            break
        small = waiting[::-1]  # sweeping back and forth settles a long chain in few rounds
    return np.ascontiguousarray(kept[1:-1, 1:-1])


def outline(region: Region) -> np.ndarray:
    """`[n,2]`: x and y along the region's outermost pixels."""
    corner = (region.left - 1, region.top - 1)
    rings, _ = cv2.findContours(_framed(region.inside), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=corner)
    return rings[0][:, 0]


def _framed(inside: np.ndarray) -> np.ndarray:
    """As 0 and 1, with a pixel of 0 all round. `np.pad` takes longer than all else that is done with a speck."""
    return cv2.copyMakeBorder(inside.view(np.uint8), 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0)
