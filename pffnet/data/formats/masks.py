"""Images with mask files: in folders side by side, or beside each other under another suffix."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from pffnet.data.formats.looks import Looks
from pffnet.data.formats.mask_files import MaskFile, MaskParts
from pffnet.data.formats.pairing import LAST_ROUND, Link, find_links, link
from pffnet.data.formats.paths import (
    ROLE_WORDS,
    SIDE_WORDS,
    PathWords,
    folder_of,
    is_image,
    stem_of,
    take_apart,
)
from pffnet.data.formats.patterns import config_lines
from pffnet.data.samples import Listing, Sample
from pffnet.errors import some
from pffnet.images.decode import JPEG_SUFFIXES

_FEW = 8  # images among which a mask is matched by its size, or tags that may be classes


def read(root: Path, files: Sequence[str]) -> Listing:
    listing = Listing("image and mask files")
    paths, looks = [take_apart(file) for file in files if is_image(file)], Looks(root)
    links, torn = find_links(paths, looks, wary=True)
    if not links and any(path.mask_words for path in paths):
        links, torn = find_links(paths, looks, wary=False)
    if links or torn:
        chosen = _choose(links, looks, listing)
        chosen += _further_objects(chosen, paths, {one.mask.file for one in links})
    else:
        chosen = links = _by_folder(paths, looks)

    masks = defaultdict(list)
    for one in chosen:
        masks[one.image.file].append(one.mask.file)
    for image, own in sorted(masks.items()):
        label = MaskFile(root / own[0]) if len(own) == 1 else MaskParts([(root / file, None) for file in own])
        listing.samples.append(Sample(image, root / image, label))
    if several := [image for image, own in masks.items() if len(own) > 1]:
        listing.notices.append(f"{len(several)} image(s) have several masks, which are joined: {some(several, 2)}.")
    if loose := next((one for one in chosen if not one.same_name), None):
        listing.notices.append(
            f"The names differ, and are paired like {loose.image.file} with {loose.mask.file}. "
            "See on the sheet of `pffnet check` that they belong together."
        )
    tags = {one.mask_only: one.mask.file for one in chosen if all(map(str.isalpha, one.mask_only))}
    if 1 < len(tags) <= _FEW and not set().union(*tags) - set.intersection(*map(set, tags)) <= ROLE_WORDS:
        listing.notices.append(
            f"Masks such as {some(list(tags.values()), 3)} are read alike. If the part in which they differ names "
            "their class, write {class} for it in data.masks."
        )
    _report_leftovers(paths, chosen, links, torn, listing)
    return listing


def _choose(links: Sequence[Link], looks: Looks, listing: Listing) -> list[Link]:
    """One mask for each image. Where two are as likely, the config must say which."""
    by_image, by_kind = defaultdict(list), defaultdict(list)
    for one in links:
        by_image[one.image.file].append(one)
        by_kind[one.kind].append(one)

    @cache
    def flaws(kind: tuple[str, ...]) -> tuple[bool, ...]:
        group = by_kind[kind]
        masks = [one.mask.file for one in group]
        return (
            not (looks.like_masks(masks) and looks.same_sizes(masks, [one.image.file for one in group])),
            not SIDE_WORDS.isdisjoint(kind),
            looks.like_a_field_of_view(masks),
            all(one.image.split in ("val", "test") for one in group),  # a second opinion, for scoring only
        )

    def rank(one: Link) -> tuple[int, ...]:
        stranger = stem_of(one.image.file) not in stem_of(one.mask.file)
        derived = sum(word in ("rgb", "aug") for word in one.mask_only)
        return *flaws(one.kind), not one.worded, one.mask.suffix in JPEG_SUFFIXES, one.round, stranger, derived

    chosen, losses = [], Counter[tuple[str, ...]]()
    for rivals in by_image.values():
        best, *others = sorted(rivals, key=rank) if len(rivals) > 1 else rivals
        if others and rank(best) == rank(others[0]) and not listing.errors:
            listing.errors.append(_ambiguity([one for one in (best, *others) if rank(one) == rank(best)]))
        chosen.append(best)
        losses.update(other.kind for other in others if other.kind != best.kind)
    # A kind of file that is second best elsewhere is coded in another way, so it cannot fill a gap.
    beaten = {kind for kind, lost in losses.items() if any(flaws(kind)[:3]) or 2 * lost >= len(by_kind[kind])}
    return [one for one in chosen if one.kind not in beaten] or chosen


def _ambiguity(rivals: Sequence[Link]) -> str:
    image, masks = rivals[0].image.file, [one.mask.file for one in rivals]
    return (
        f"{image} has several masks: {some(masks)}. Name the right ones in a config, such as\n"
        f"{config_lines(image, masks[0])}\n"
        "If each holds one class, or one object, write {class} or {object} for the part in which they differ."
    )


def _further_objects(chosen: Sequence[Link], paths: Sequence[PathWords], linked: set[str]) -> list[Link]:
    """`x_mask_1.png` beside `x_mask.png` holds a second object of the same image."""
    tagged = {one.mask.file: one for one in chosen if one.renamed}
    return [
        link(first.image, path, first.round)
        for path in paths
        if path.file not in linked
        and (first := tagged.get(re.sub(r"[_-]\d{1,3}(\.\w+)$", r"\1", path.file)))
        and path.mask_words > first.image.mask_words
    ]


def _by_folder(paths: Sequence[PathWords], looks: Looks) -> list[Link]:
    """Where no names agree: a folder's only mask with the one image of its size, or its only image with all masks."""
    folders = defaultdict(list)
    for path in paths:
        folders[path.folders].append(path)
    links = []
    for group in folders.values():
        least = min(path.mask_words for path in group)
        images, masks = ([path for path in group if (path.mask_words > least) == side] for side in (False, True))
        if len(masks) == 1 and len(images) <= _FEW:
            images = [image for image in images if looks.same_sizes([image.file], [masks[0].file])]
        elif len(folders) == 1 or any(folder_of(mask.file) == folder_of(images[0].file) for mask in masks):
            continue
        if len(images) == 1:
            links += [link(images[0], mask, LAST_ROUND) for mask in masks]
    return links


def _report_leftovers(
    paths: Sequence[PathWords],
    chosen: Sequence[Link],
    links: Sequence[Link],
    torn: dict[str, list[Link]],
    listing: Listing,
) -> None:
    used = {path.file for one in chosen for path in (one.image, one.mask)}
    linked = {one.mask.file for one in links}
    mask_series = {one.mask.series for one in chosen}
    tag = set(chosen[0].mask_only) if chosen else set()
    image_series = {one.image.series for one in chosen}
    usual = min((one.image.mask_words for one in chosen), default=0)
    lone, unused, undecided = [], [], []
    for path in (path for path in paths if path.file not in used):
        like_masks, like_images = path.series in mask_series, path.series in image_series
        tagged = bool(tag) and tag <= set(path.words)
        if path.file in torn and path.file not in linked:
            undecided.append(torn[path.file])
        elif like_masks and (not like_images or tagged):
            lone.append(path.file)
        elif path.file in linked or not (like_images or SIDE_WORDS.isdisjoint(path.words)):
            unused.append(path.file)
        elif (tagged or path.mask_words > usual) and not like_images:
            lone.append(path.file)
        else:
            listing.unlabelled.append(path.file)
    listing.report_orphans("mask", lone)
    if undecided:
        one, other = undecided[0]
        listing.problems.append(
            f"{len(undecided)} mask(s) fit several images and are left out: {one.mask.file} could go with "
            f"{one.image.file} or {other.image.file}. Name the right ones in a config, such as\n"
            f"{config_lines(one.image.file, one.mask.file)}"
        )
    if unused and chosen and not listing.errors:
        examples = list({folder_of(file): file for file in reversed(unused)}.values())[::-1]
        listing.notices.append(
            f"The masks are those like {chosen[0].mask.file}. {len(unused)} other file(s) are not used, such as "
            f"{some(examples, 3)}; data.images and data.masks can name them."
        )
