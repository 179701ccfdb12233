"""Finding the labelled images in a folder, whatever wrote them."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial

from pffnet.config.segmentation import Data
from pffnet.data.formats import (
    cityscapes,
    class_lists,
    coco,
    cvat,
    label_studio,
    labelme,
    masks,
    patterns,
    split_lists,
    supervisely,
    yolo,
)
from pffnet.data.formats.mask_files import MaskFile
from pffnet.data.formats.paths import is_image, name_of, take_apart
from pffnet.data.formats.split_names import SplitNames
from pffnet.data.labels import NoObjects
from pffnet.data.predicted import read_with_predictions
from pffnet.data.samples import Listing, Sample
from pffnet.errors import PffnetError, some
from pffnet.images.decode import is_tiff, open_image
from pffnet.images.listing import list_with_outputs
from pffnet.images.picture import Window

SCENE_PIXELS = 16_000_000  # a larger TIFF is cut into blocks, which are read one at a time
BLOCK_SIDE = 1024

_OUTLINE_READERS = (coco.read, labelme.read, supervisely.read, cvat.read, label_studio.read)
_ADVICE = ("masks:", "data.masks", "LabelMe file")  # a problem that says so needs no general advice
_UNREAD = {
    "Unpack the archives first.": "zip tar gz tgz 7z rar",
    "Save their slices or frames as PNG or TIFF files.": "nii nii.gz dcm nrrd mha mhd npy npz mat h5 hdf5 mp4 avi mov",
    "Convert them to JPEG, PNG or TIFF.": "heic heif avif jp2 exr psd czi nd2 svs",
    "Burn them into mask files first, such as with gdal_rasterize.": "geojson shp gpkg",
    "Export the labels as masks, COCO or YOLO polygons.": "json jsonl ndjson xml csv",
}


def discover(data: Data) -> Listing:
    """List the samples, without reading their pixels."""
    if not data.root.is_dir():
        state = "is not a folder. Unpack it first" if data.root.exists() else "does not exist"
        fetch = ", or fetch it with `pffnet download camvid`" if data.root.name == "camvid" else ""
        raise PffnetError(f"The data folder {data.root} {state}. Set data.root to your images' folder{fetch}.")
    files, outputs = list_with_outputs(data.root)
    everything = files + [folder + name for folder, names in outputs.items() for name in names]
    excluded = {pattern: patterns.matching(pattern, everything) for pattern in data.exclude}
    unwanted = set().union(*excluded.values())
    files = [file for file in files if file not in unwanted]
    outputs = {folder: [name for name in names if folder + name not in unwanted] for folder, names in outputs.items()}
    listing = read_with_predictions(partial(_read, data), data, files, outputs)
    if not listing.samples:
        reasons = listing.errors[:5] + listing.problems
        advised = listing.errors or any(advice in problem for problem in listing.problems for advice in _ADVICE)
        raise PffnetError("\n".join(reasons if advised else [*reasons, _nothing_found(data, files)]))
    if idle := [pattern for pattern, matches in excluded.items() if not matches]:
        listing.notices.append(f"data.exclude has {some(idle)}, which matches no file.")
    names = SplitNames([*files, *(sample.file for sample in listing.samples)])
    listing.samples = [
        replace(s, split=s.split or names.of(s.file, s.label.path.relative_to(data.root).as_posix()))
        for s in listing.samples
    ]
    if listing.layout != "Cityscapes":
        split_lists.apply(data.root, files, listing)
    if not listing.samples:
        raise PffnetError("\n".join(listing.problems))
    if not listing.declared:
        listing.declared = class_lists.read(data.root, files, (sample.file for sample in listing.samples))
        _name_by_folder(listing)
    _settle_unlabelled(listing, data, names)
    if doubted := names.doubted([sample.file for sample in listing.samples if sample.split is None]):
        listing.notices.append(f"{some(doubted)} is not taken for a split. If it is one, name it just val or test.")
    alone = len(listing.samples) == 1
    listing.samples = [block for sample in listing.samples for block in _blocks(sample, data, alone)]
    return listing


def _read(data: Data, files: list[str]) -> Listing:
    if data.images and data.masks:
        return patterns.read(data.root, files, data.images, data.masks)
    if data.annotations:
        if not (chosen := patterns.matching(data.annotations, files)):
            raise PffnetError(f"data.annotations ({data.annotations}) matches no file under {data.root}.")
        files = [file for file in files if file in chosen or not file.lower().endswith((".json", ".xml"))]
    elif (listing := cityscapes.read(data.root, files)).samples:
        return listing
    from_masks = masks.read(data.root, files)
    listings = [read(data.root, files) for read in _OUTLINE_READERS]
    listings += [from_masks] * (not data.annotations) + [yolo.read(data.root, files)]
    best, *others = sorted(listings, key=lambda listing: -len(listing.samples))
    if best is not from_masks:  # masks that were exported along with the shapes are no images
        drawn = {sample.label.path for sample in from_masks.samples}
        usual = max((take_apart(sample.file).mask_words for sample in best.samples), default=0)
        best.unlabelled = [
            file for file in best.unlabelled if data.root / file not in drawn and take_apart(file).mask_words <= usual
        ]
    for other in others:
        if not best.samples:
            best.errors += [error for error in other.errors if error not in best.errors]
            best.problems += other.problems
        elif other.samples:
            best.notices.append(
                f"Labels are read as {best.layout}. The folder also holds {other.layout}; "
                "data.images and data.masks, data.annotations or data.exclude choose otherwise."
            )
    return best


def _nothing_found(data: Data, files: list[str]) -> str:
    images = sum(map(is_image, files))
    message = f"{data.root} holds {images} image(s), and no masks or label files were found for them."
    suffixes = Counter("nii.gz" if file.endswith(".nii.gz") else file.lower().rpartition(".")[2] for file in files)
    for suffix, count in suffixes.most_common():
        if advice := next((advice for advice, known in _UNREAD.items() if suffix in known.split()), None):
            message += f" Its {count} .{suffix} file(s) are in no format that pffnet reads. {advice}"
            break
    lines = "  data:\n    images: photos/{name}.jpg\n    masks: truth/{name}.png"
    return message + f" If it has masks, name them in a config:\n{lines}" * (images > 1)


def _name_by_folder(listing: Listing) -> None:
    """Where exports were put together, each keeps its own class list, and only the names hold across them."""
    if len(listing.declared) < 2:
        return
    first = name_of(listing.declared[0].file)
    lists = class_lists.per_folder([one for one in listing.declared if name_of(one.file) == first])
    pairs = {(mark.value, mark.name) for one in lists.values() for mark in one.marks}
    if len(pairs) == len(dict(pairs)) or any(mark.colour for one in lists.values() for mark in one.marks):
        return
    own = [class_lists.nearest(lists, sample.file) for sample in listing.samples]
    if all(own) and all(isinstance(sample.label, MaskFile) for sample in listing.samples):
        listing.samples = [
            replace(sample, label=MaskFile(sample.label.path, one.names))
            for sample, one in zip(listing.samples, own, strict=True)
            if one
        ]
        listing.notices.append(f"The {len(lists)} files called {first} differ, so each names the masks beside it.")


def _settle_unlabelled(listing: Listing, data: Data, names: SplitNames) -> None:
    # A test split with no labels at all is one whose labels are withheld, not one of good parts.
    splits = {sample.split for sample in listing.samples}
    withheld = [file for file in listing.unlabelled if names.of(file) not in ("train", None, *splits)]
    blank = sorted(set(listing.unlabelled) - set(withheld))
    if withheld:
        which = some(sorted({str(names.of(file)) for file in withheld}))
        listing.problems.append(
            f"{len(withheld)} image(s) of {which} have no label and are left out: {some(withheld)}."
        )
    if data.unlabelled == "background":
        listing.samples += [Sample(f, data.root / f, NoObjects(data.root / f), names.of(f)) for f in blank]
        listing.unlabelled = withheld
        if len(splits) == 1 and splits != {"train"}:  # sets for anomaly detection keep all defects in `test`
            listing.samples = [replace(sample, split=None) for sample in listing.samples]
    elif blank:
        listing.problems.append(
            f"{len(blank)} image(s) have no label and are left out: {some(blank)}. "
            "If they show nothing to mark, train on them with `data.unlabelled: background`."
        )


def _blocks(sample: Sample, data: Data, alone: bool) -> list[Sample]:
    """A scene is cut up to be read piece by piece, and a set's only image so that some can be held out."""
    if not alone and not (is_tiff(sample.image) and isinstance(sample.label, MaskFile | NoObjects)):
        return [sample]
    try:
        height, width = open_image(sample.image, data.bands).shape
    except PffnetError:
        return [sample]  # reported, with all other faults, when the samples are read
    if not alone and height * width <= SCENE_PIXELS:
        return [sample]
    side = min(BLOCK_SIDE, math.ceil(max(height, width) / 3))
    return [
        replace(sample, window=Window(top, left, rows, columns))
        for top, rows in _spans(height, side)
        for left, columns in _spans(width, side)
    ]


def _spans(length: int, side: int) -> list[tuple[int, int]]:
    count = math.ceil(length / side)
    return [(i * length // count, (i + 1) * length // count - i * length // count) for i in range(count)]
