"""One pass over every sample, which keeps a few facts about each."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pffnet.console import track
from pffnet.data import blur
from pffnet.data.labels import RawLabel
from pffnet.data.marks import Mark
from pffnet.data.samples import Sample
from pffnet.errors import PffnetError
from pffnet.images.decode import open_image
from pffnet.images.picture import Picture
from pffnet.images.scaling import value_range
from pffnet.parallel import threaded

THUMBNAIL_SIDE = 16
_RANGED_MARKS = 32  # the commonest in each mask
_RANGED_PIXELS = 1000


@dataclass(frozen=True)
class Facts:
    sample: Sample
    shape: tuple[int, int]
    bands: int
    depth: str  # the pixels' dtype
    value_range: np.ndarray | None
    mark_ranges: dict[Mark, np.ndarray]  # `[2,bands]` of the image's values under a mark; none for 8 bits
    thumbnail: np.ndarray  # grey, flattened, with mean 0 and length 1; all 0 for a flat image
    brightness: float
    marks: list[Mark]
    pixels: np.ndarray  # for each mark, outside the image's no-data area
    solid_pixels: np.ndarray
    lossy: bool  # the mask's compression changes values
    nodata: float | None  # the mask's own tag
    turned_in_place: bool  # its EXIF turn keeps its size, so the size cannot show how the mask was drawn
    graded_alpha: bool


def scan(samples: Sequence[Sample], bands: Sequence[int]) -> tuple[list[Facts], list[str]]:
    """The facts of each readable sample, and a message for each of the others."""
    known: dict[Mark, Mark] = {}

    def examine(sample: Sample) -> Facts | str:
        try:
            return _examine(sample, bands, known)
        except PffnetError as error:
            return str(error)

    results = list(track(threaded(examine, samples), "Checking", len(samples)))
    errors = dict.fromkeys(result for result in results if isinstance(result, str))
    return [result for result in results if isinstance(result, Facts)], list(errors)


def _examine(sample: Sample, bands: Sequence[int], known: dict[Mark, Mark]) -> Facts:
    image = open_image(sample.image, bands)
    picture = image.read(sample.window)
    label = sample.label.read(image, sample.window)
    pixels = label.pixels()
    if picture.valid is not None:
        pixels = np.bincount(label.expand(np.arange(len(label.marks)))[picture.valid], minlength=len(label.marks))
    thumbnail = _thumbnail(picture)
    pattern = thumbnail - thumbnail.mean()
    length = np.linalg.norm(pattern)
    alpha = [] if bands else getattr(image, "alpha", [])
    return Facts(
        sample,
        picture.shape,
        picture.pixels.shape[2],
        picture.pixels.dtype.name,
        value_range(picture),
        _mark_ranges(picture, label),
        (pattern / length if length > 1e-4 * np.linalg.norm(thumbnail) else 0 * pattern).astype(np.float16),
        float(thumbnail.mean()),
        [known.setdefault(mark, mark) for mark in label.marks],  # one copy of each, however many samples
        pixels,
        blur.solid_pixels(label),
        label.lossy,
        label.nodata,
        image.orientation in (2, 3, 4) or (image.orientation > 4 and image.shape[0] == image.shape[1]),
        bool(alpha) and len(np.unique(open_image(sample.image, alpha).read(sample.window).pixels[::8, ::8])) > 16,
    )


def _mark_ranges(picture: Picture, label: RawLabel) -> dict[Mark, np.ndarray]:
    if picture.pixels.dtype == np.uint8:
        return {}
    ranges: dict[Mark, np.ndarray] = {}
    for index in np.argsort(-label.pixels(), kind="stable")[:_RANGED_MARKS].tolist():
        places = label.places(index, _RANGED_PIXELS)
        values = picture.pixels[places] if picture.valid is None else picture.pixels[places][picture.valid[places]]
        if len(values):
            ranges.setdefault(label.marks[index], np.percentile(values, [5, 95], axis=0))
    return ranges


def _thumbnail(picture: Picture) -> np.ndarray:
    step = max(1, min(picture.shape) // (6 * THUMBNAIL_SIDE))
    grey = picture.pixels[::step, ::step, min(1, picture.pixels.shape[2] - 1)].astype(np.float32)
    if picture.valid is not None:
        grey[~picture.valid[::step, ::step]] = 0
    return cv2.resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA).ravel()
