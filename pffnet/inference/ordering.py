"""The order in which many images are quickest to predict."""

from collections.abc import Sequence
from pathlib import Path

from pffnet.errors import PffnetError
from pffnet.images.decode import orientation_of, pillow_file
from pffnet.parallel import threaded


def by_size(images: Sequence[Path]) -> list[int]:
    """Their indices, the largest first and like sizes together.

    A runtime then makes its buffers once, and its kernels once for each size. Sizes that nearly match share
    those of the coarse levels.
    """
    ranks = list(threaded(_rank, images))
    return sorted(range(len(images)), key=ranks.__getitem__)


def _rank(image: Path) -> tuple[int, ...]:
    try:
        with pillow_file(image) as header:
            width, height = header.size[::-1] if orientation_of(header) > 4 else header.size
    except PffnetError:  # a TIFF that only GDAL reads, or a fault that prediction will report
        return ()
    levels = [-side // stride for stride in (32, 16, 8, 4, 2, 1) for side in (height, width)]
    return -levels[0] * levels[1], *levels
