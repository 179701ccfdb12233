"""What the formats that store shapes share: reading their files, and painting the shapes."""

import json
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from pffnet.data.labels import RawLabel, find_runs, size_mismatch
from pffnet.data.marks import BACKGROUND, named_mark
from pffnet.errors import PffnetError, first_line
from pffnet.files import read_text
from pffnet.images.decode import OpenImage
from pffnet.images.picture import Window, check_size, upright

MAX_JSON_BYTES = 2_000_000_000
MAX_COORDINATE = 1_000_000
_MALFORMED = (AttributeError, LookupError, OSError, OverflowError, RecursionError, SyntaxError, TypeError, ValueError)


@contextmanager
def reading(path: object, kind: str) -> Iterator[None]:
    """Report whatever is missing or malformed in a label file as that file's fault."""
    try:
        yield
    except (*_MALFORMED, zlib.error) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise PffnetError(f"{path} is not valid {kind}: {reason}. Export it again.") from error


def read_json(path: Path) -> Any:
    with reading(path, "JSON"):
        return json.loads(read_text(path, MAX_JSON_BYTES))


def mentions(path: Path, pattern: bytes, within: int = 65_536) -> bool:
    """Whether a file's start has `pattern`, which spares parsing a large file of another kind."""
    try:
        with path.open("rb") as file:
            return bool(re.search(pattern, file.read(min(within, path.stat().st_size)).replace(b"\0", b"")))
    except OSError:
        return True  # whoever reads it says what is wrong


def checked_points(numbers: Any) -> np.ndarray:
    """`[n,2]` from a flat or nested list of coordinates."""
    points = np.array(numbers, float).reshape(-1, 2)
    if not (np.abs(points) <= MAX_COORDINATE).all():
        raise ValueError(f"a coordinate is not a number within {MAX_COORDINATE:,}")
    return points


def polygon_area(points: np.ndarray) -> float:
    x, y = points.T
    return float(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2)


def ellipse_points(centre: Any, radii: Any, degrees: Any) -> np.ndarray:
    """`[n,2]`: the outline of an ellipse that is turned clockwise about its centre."""
    [(x, y), (across, down)], around = checked_points([centre, radii]), np.radians(np.arange(360))
    ring = (across * np.cos(around) + 1j * down * np.sin(around)) * np.exp(1j * np.radians(float(degrees)))
    return checked_points(np.stack([x + ring.real, y + ring.imag], 1))


class Canvas:
    """Each shape is painted with a number of its own, over those before it.

    `height` and `width` are the image's as the label file records them, if it does.
    """

    def __init__(self, image: OpenImage, where: object, height: Any = None, width: Any = None) -> None:
        self.shape = (int(float(height)), int(float(width))) if height and width else image.shape
        # A tool that ignores EXIF draws on the photo as it is stored.
        self.orientation = image.orientation if self.shape != image.shape else 1
        if (self.shape[::-1] if self.orientation > 4 else self.shape) != image.shape:
            raise size_mismatch(where, self.shape, image)
        check_size(where, *self.shape)
        self.image = Image.new("I", self.shape[::-1])
        self.draw = ImageDraw.Draw(self.image)
        self.marks = [BACKGROUND]

    def ink(self, name: object) -> int:
        """The number to paint the next shape with."""
        self.marks.append(named_mark(name))
        return len(self.marks) - 1

    def polygon(self, points: np.ndarray, name: object, holes: Iterable[np.ndarray] = ()) -> None:
        if len(points) < 2:
            return
        ink, corners = self.ink(name), points.ravel().tolist()
        if holes := [hole for hole in holes if len(hole) > 2]:
            inside = Image.new("1", self.image.size)
            for ring, fill in [(points, 1), *((hole, 0) for hole in holes)]:
                ImageDraw.Draw(inside).polygon(ring.ravel().tolist(), fill=fill, outline=fill)
            self.draw.bitmap((0, 0), inside, fill=ink)
        else:
            self.draw.polygon(corners, fill=ink, outline=ink)

    def rectangle(self, corners: np.ndarray, name: object) -> None:
        self.draw.rectangle([*corners.min(0).tolist(), *corners.max(0).tolist()], fill=self.ink(name))

    def stencil(self, inside: np.ndarray, name: object, left: int = 0, top: int = 0) -> None:
        """Only the rows that `inside` marks are painted, since it may be as high as the image."""
        ink, rows = self.ink(name), np.flatnonzero(inside.any(1)).tolist()
        if rows:
            self.draw.bitmap((left, top + rows[0]), Image.fromarray(inside[rows[0] : rows[-1] + 1] > 0), fill=ink)

    def label(self, window: Window | None) -> RawLabel:
        numbers = upright(np.asarray(self.image), self.orientation)[window.slices if window else ...]
        lengths, runs, inks = find_runs(numbers)
        return RawLabel(numbers.shape, lengths, runs, [self.marks[ink] for ink in inks])
