"""`pffnet infer`: many images, on all cores, and shared out under torchrun."""

import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pffnet.console import say, track
from pffnet.errors import PffnetError
from pffnet.files import OutputFolder, csv_bytes
from pffnet.images.decode import IMAGE_SUFFIXES
from pffnet.images.listing import list_files
from pffnet.inference.ordering import by_size
from pffnet.inference.outputs import REGION_COLUMNS, Options, Writer
from pffnet.inference.segmenter import Segmenter
from pffnet.parallel import place_in_job, threaded


@dataclass
class Outcome:
    done: list[str] = field(default_factory=list)  # output names
    skipped: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def plan(inputs: Sequence[Path], folder: OutputFolder) -> dict[str, Path]:
    """This process's images, by the name of their outputs. No two images get one name, in this job or across jobs."""
    found: dict[Path, tuple[Path, str]] = {}
    for given in inputs:
        if given.is_dir():
            for file in list_files(given):
                if file.lower().endswith(IMAGE_SUFFIXES) and not _is_output(given / file, folder):
                    found.setdefault((given / file).resolve(), (given / file, file))
        else:
            found.setdefault(given.resolve(), (given, given.name))
    if not found:
        raise PffnetError(
            f"There are no images in {', '.join(map(str, inputs))}. pffnet reads {' '.join(IMAGE_SUFFIXES)}."
        )

    named: dict[str, tuple[str, Path]] = {}  # by folded name, since file systems may ignore case
    candidates: dict[str, Iterator[str]] = {}
    for real, (source, relative) in found.items():
        for name in candidates.setdefault(relative.casefold(), _names(relative)):
            earlier = folder.source_of(mask := folder.root / "masks" / f"{name}.png") or folder.source_of(
                mask.with_suffix(".tif")
            )
            taken = (
                earlier not in (None, str(real))
                and Path(earlier).exists()
                and (folder.root / "overlays" / f"{name}.jpg").exists()
            )
            if name.casefold() not in named and not taken:
                named[name.casefold()] = name, source
                break
    rank, processes = place_in_job()
    return dict(list(named.values())[rank::processes])


def run_job(segmenter: Segmenter, images: dict[str, Path], folder: OutputFolder, options: Options) -> Outcome:
    """An image that fails is reported, and the rest are done."""
    writer, outcome = Writer(segmenter, folder, options), Outcome()

    def process(name: str) -> tuple[list[str], str]:
        try:
            return outcome.done if writer.process(images[name], name) else outcome.skipped, name
        except PffnetError as error:
            say(f"Error: {error}")
            return outcome.failed, name

    given = list(images)
    queue = [given[index] for index in by_size(list(images.values()))]
    for names, name in track(threaded(process, queue, min(segmenter.threads, len(queue))), "Segmenting", len(queue)):
        names.append(name)
    if options.regions:
        tables = [writer.path("regions", name, ".csv") for name in sorted(outcome.done + outcome.skipped)]
        rows = b"".join(table.read_bytes().partition(b"\n")[2] for table in tables)
        rank, processes = place_in_job()
        folder.write(
            folder.root / ("regions.csv" if processes == 1 else f"regions-{rank}.csv"),
            csv_bytes([REGION_COLUMNS]) + rows,
        )
    return outcome


def _is_output(path: Path, folder: OutputFolder) -> bool:
    path, root = Path(os.path.abspath(path)), Path(os.path.abspath(folder.root))  # noqa: PTH100 (no links to follow)
    return path.is_relative_to(root) and folder.source_of(folder.root / path.relative_to(root)) is not None


def _names(relative: str) -> Iterator[str]:
    """`a/x.jpg` gives a/x, a/x_jpg, a/x_2, a/x_3 and so on."""
    stem, suffix = os.path.splitext(relative)  # noqa: PTH122 (keeps the folders)
    yield stem
    yield f"{stem}_{suffix[1:].lower()}"
    yield from (f"{stem}_{number}" for number in itertools.count(2))
