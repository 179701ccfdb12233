"""Masks that pffnet predicted, and that nobody has changed since, as labels."""

from collections.abc import Callable, Mapping, Sequence

from pffnet.config.segmentation import Data
from pffnet.data.formats.mask_files import MaskFile, MaskParts
from pffnet.data.formats.paths import canonical, is_image, stem_of
from pffnet.data.samples import Listing
from pffnet.errors import some

_KINDS = ("masks/", "labels/")


def read_with_predictions(
    read: Callable[[list[str]], Listing], data: Data, files: list[str], outputs: Mapping[str, Sequence[str]]
) -> Listing:
    """A predicted mask labels an image that has no label, if it lies among the data or the config names its folder.

    `outputs` has the pictures of each output folder, as `list_with_outputs` gives them.
    """
    listing = read(files)
    if not all(isinstance(sample.label, MaskFile | MaskParts) for sample in listing.samples):
        return listing
    bare = set(listing.unlabelled)
    taken: list[str] = []
    left: list[str] = []
    for folder, names in outputs.items():
        inside = [file for file in files if file.startswith(folder) and is_image(file)]
        images = [file for file in inside if not file.removeprefix(folder).startswith(_KINDS)]
        named = [kind for kind in _KINDS if canonical(data.masks or "").removeprefix("./").startswith(folder + kind)]
        joined = [kind for kind in _KINDS if any(file.startswith(folder + kind) for file in inside)]
        kind = next(k for k in (*named, *joined, *_KINDS) if k == _KINDS[0] or any(n.startswith(k) for n in names))
        wanted = set(map(stem_of, bare.intersection(images) if images and not named else bare))
        # A GeoTIFF has its mask in two forms, and one is enough.
        masks = {n.rpartition(".")[0]: folder + n for n in sorted(names) if n.startswith(kind) and stem_of(n) in wanted}
        if images or named:
            taken += masks.values()
        else:
            left += masks.values()
    if taken:
        listing = read(sorted(files + taken))
        labels = {sample.label.path for sample in listing.samples}
        if used := [file for file in taken if data.root / file in labels]:
            listing.notices.append(
                f"{len(used)} mask(s) are pffnet's own predictions, and count as labels: {some(used)}. "
                "data.exclude leaves them out."
            )
    if left:
        listing.problems.append(
            f"{len(left)} mask(s) are pffnet's own predictions, and are left out: {some(left)}. "
            "To train on them, copy them to where your labels are, or name them in data.masks."
        )
    return listing
