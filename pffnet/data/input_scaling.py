"""Choosing how a set's images are scaled for the network, in value and in size."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from pffnet.config.segmentation import Data
from pffnet.data.coding import UNKNOWN, Coding
from pffnet.data.samples import Listing
from pffnet.data.scan import Facts
from pffnet.errors import some
from pffnet.images.drawing import VOID
from pffnet.images.scaling import Scaling, channels_for, common_range

LONG_SIDE = 1280  # larger photos are shrunk to about this
SMALLEST_OBJECT = 150  # pixels that the rarest class must keep in a typical image


def fit_scaling(
    facts: Sequence[Facts], training: Sequence[Facts], counts: np.ndarray, coding: Coding, listing: Listing, data: Data
) -> Scaling:
    """`counts` are those of `training`. Any of all the `facts` that the scaling does not fit is an error."""
    channels = Counter(channels_for(fact.bands) for fact in training).most_common(1)[0][0]
    by_depth = defaultdict(list)
    for fact in training:
        if channels_for(fact.bands) == channels and fact.value_range is not None:
            by_depth[fact.depth].append(fact)
    if odd := [f"{fact.sample.file} ({fact.bands})" for fact in facts if channels_for(fact.bands) != channels]:
        listing.errors.append(
            f"Most images have {channels} bands, but not {some(odd)}. Choose common ones with data.bands."
        )
    if odd := [f"{fact.sample.file} ({fact.depth})" for fact in facts if fact.depth not in by_depth]:
        listing.errors.append(
            f"The training images are {some(list(by_depth))}, but not {some(odd)}. Save all at one bit depth."
        )
    ranges = {depth: _range(alike, coding) for depth, alike in by_depth.items()}
    return Scaling(channels, list(data.bands), ranges, data.scale or _resize_factor(training, counts))


def _range(facts: Sequence[Facts], coding: Coding) -> list[list[float]]:
    marks = list(dict.fromkeys(mark for fact in facts for mark in fact.mark_ranges))
    class_of = dict(zip(marks, coding.classes_of(marks).tolist(), strict=True))
    by_class = defaultdict(list)
    for fact in facts:
        for index in {class_of[mark] for mark in fact.mark_ranges} - {VOID, UNKNOWN}:
            lows, highs = np.stack([found for mark, found in fact.mark_ranges.items() if class_of[mark] == index], 1)
            by_class[index].append(np.array([lows.min(0), highs.max(0)]))
    return common_range([fact.value_range for fact in facts if fact.value_range is not None], by_class.values())


def _resize_factor(training: Sequence[Facts], counts: np.ndarray) -> float:
    """Shrink large photos, so that a crop shows some context, but not until small objects vanish."""
    if any(fact.sample.window for fact in training):
        return 1.0
    factor = LONG_SIDE / np.median([max(fact.shape) for fact in training])
    areas = [np.median(column[column > 0]) for column in counts.T if column.any()]
    factor = max(factor, (SMALLEST_OBJECT / min(areas, default=1)) ** 0.5)
    return 1.0 if factor > 0.8 else max(round(float(factor), 2), 0.05)
