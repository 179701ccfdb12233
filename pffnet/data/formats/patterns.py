"""Images and masks that the config names outright."""

import re
from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from pathlib import Path

from pffnet.data.formats.mask_files import MaskFile, MaskParts
from pffnet.data.formats.paths import canonical, is_image, split_named
from pffnet.data.labels import LabelSource
from pffnet.data.marks import quoted
from pffnet.data.samples import Listing, Sample
from pffnet.errors import PffnetError
from pffnet.images.decode import IMAGE_SUFFIXES

MAX_WILDCARDS = 8  # more would make matching slow
_SUFFIX = re.compile(rf"(^|\.)({'|'.join(suffix[1:] for suffix in IMAGE_SUFFIXES)})$", re.IGNORECASE)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """`*` and `{field}` match within a name, and `**/` any folders. A plain folder stands for all inside it."""
    parts = re.split(r"(\*\*/|\*+|\{[A-Za-z][A-Za-z0-9_]*\})", canonical(pattern).removeprefix("./").rstrip("/"))
    if len(parts) // 2 > MAX_WILDCARDS:
        raise PffnetError(f"The pattern {pattern} has more than the limit of {MAX_WILDCARDS} wildcards.")
    expression = ""
    for index, part in enumerate(parts):
        if index % 2 == 0:
            expression += re.escape(part)
        elif part.startswith("{"):
            expression += f"(?P={part[1:-1]})" if part in parts[:index] else f"(?P<{part[1:-1]}>[^/]+)"
        else:
            expression += "((?:[^/]+/)*)" if part == "**/" else "([^/]*)"
    return re.compile(expression + r"(?:/(?P<_inside>.+))?", re.IGNORECASE)


def matching(pattern: str, files: Sequence[str]) -> dict[str, re.Match[str]]:
    compiled = compile_pattern(pattern)
    return {file: match for file in files if (match := compiled.fullmatch(canonical(file)))}


def read(root: Path, files: Sequence[str], image_pattern: str, mask_pattern: str) -> Listing:
    """Pair the files on which the two patterns' fields agree, or, without fields, their wildcards.

    `{class}` or `{object}` in the mask pattern alone gives an image one mask for each class or object.
    """
    image_fields, mask_fields = (set(compile_pattern(pattern).groupindex) for pattern in (image_pattern, mask_pattern))
    shared, parts = sorted(image_fields & mask_fields - {"_inside"}), (mask_fields - image_fields) & {"class", "object"}
    pictures = list(filter(is_image, files))
    as_image, as_mask = matching(image_pattern, pictures), matching(mask_pattern, pictures)
    for file in as_image.keys() & as_mask.keys():  # `*.png` also matches `x_mask.png`: the tighter pattern has it
        looser = as_image if _wild_length(as_image[file]) >= _wild_length(as_mask[file]) else as_mask
        del looser[file]
    images, masks = _by_key(as_image, shared, several=False), _by_key(as_mask, shared, several=bool(parts))

    listing = Listing(f"{image_pattern} with {mask_pattern}")
    for key, (file,) in images.items():
        if not (own := masks.get(key)):
            listing.unlabelled.append(file)
            continue
        label: LabelSource = MaskFile(root / own[0])
        if parts:
            label = MaskParts([(root / mask, as_mask[mask]["class"] if "class" in parts else None) for mask in own])
        split = split_named(as_image[file].groupdict().get("split", ""))
        listing.samples.append(Sample(file, root / file, label, split))
    if listing.samples:
        listing.report_orphans("mask", [file for key, own in masks.items() if key not in images for file in own])
    else:
        listing.errors.append(
            f"Under {root}, data.images ({image_pattern}) matches {len(as_image)} file(s) and data.masks "
            f"({mask_pattern}) {len(as_mask)}, and none pair up. "
            "Write both relative to data.root, with {name} for the part they share."
        )
    return listing


def config_lines(image: str, mask: str) -> str:
    """The config lines that pair these two files, and all that are named like them."""
    sides = [re.findall(r"\.\w+$|[^\W_]+|.", file) for file in (image, mask)]
    # Each run that the two paths share becomes a field. A field cannot span folders, nor be a mere separator.
    runs: list[list[tuple[int, int]]] = []
    for start, other, size in SequenceMatcher(None, sides[0][:-1], sides[1][:-1], autojunk=False).get_matching_blocks():
        runs.append([])
        for step in range(size):
            if sides[0][start + step] == "/":
                runs.append([])
            elif runs[-1] or sides[0][start + step].isalnum():
                runs[-1].append((start + step, other + step))
    for number, run in enumerate(reversed([run for run in runs if run])):
        while not sides[0][run[-1][0]].isalnum():
            run.pop()
        for side, places in zip(sides, zip(*run, strict=True), strict=True):
            side[places[0] : places[-1] + 1] = [f"{{part{number}}}" if number else "{name}"]
    return f"  data:\n    images: {quoted(''.join(sides[0]))}\n    masks: {quoted(''.join(sides[1]))}"


def _wild_length(match: re.Match[str]) -> int:
    return sum(len(part) for part in match.groups(""))


def _by_key(matches: dict[str, re.Match[str]], fields: list[str], several: bool) -> dict[object, list[str]]:
    keyed: dict[object, list[str]] = defaultdict(list)
    for file, match in matches.items():
        parts = [match[field] for field in fields] if fields else match.groups("")[:-1]
        shared = [*parts, (match["_inside"] or "").rpartition(".")[0]]
        key = tuple(filter(None, (_SUFFIX.sub("", part) for part in shared)))
        if keyed[key] and not several:
            raise PffnetError(
                f"{keyed[key][0]} and {file} fit one pattern alike. Tell them apart with a {{field}} in both patterns."
            )
        keyed[key].append(file)
    return dict(keyed)
