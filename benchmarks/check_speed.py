"""How many pairs a second `pffnet check` reads, and whether that holds as a set grows.

    python benchmarks/check_speed.py data/camvid

The whole command is timed, from its start to the written sheet, with the files in the system's cache. The larger
sets are hard links to the given one's pairs under new names, so they take no room and are full of duplicates.
"""

import argparse
import shutil
import tempfile
from collections.abc import Sequence
from itertools import cycle, islice
from pathlib import Path

from measuring import PFFNET, print_row, run_command

from pffnet.config.segmentation import Data
from pffnet.data.discovery import discover
from pffnet.data.samples import Sample


def linked_set(samples: Sequence[Sample], count: int, root: Path) -> None:
    """`images/` and `masks/` with no split, so that the time includes holding one out."""
    for folder in ("images", "masks", ".copies"):
        (root / folder).mkdir(parents=True)
    copies = [  # a hard link cannot cross file systems
        [Path(shutil.copy(path, root / ".copies" / f"{i}-{k}{path.suffix}")) for k, path in enumerate(pair)]
        for i, pair in enumerate((sample.image, sample.label.path) for sample in samples)
    ]
    for number, pair in enumerate(islice(cycle(copies), count)):
        for folder, path in zip(("images", "masks"), pair, strict=True):
            (root / folder / f"{number:06}{path.suffix}").hardlink_to(path)


def time_check(root: Path, pairs: int, scratch: Path) -> None:
    seconds, gigabytes = run_command([*PFFNET, "check", root, "--sheet", scratch / "sheet.jpg"])
    print_row(f"{pairs:,}", f"{seconds:.1f}", f"{pairs / seconds:.0f}", f"{1000 * gigabytes:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="a set of images with mask files")
    parser.add_argument("--counts", type=int, nargs="*", default=[5_000, 50_000], help="the larger sets' pairs")
    arguments = parser.parse_args()
    samples = discover(Data(root=arguments.data.resolve())).samples
    print_row("Pairs", "Seconds", "Pairs a second", "Peak memory, MB", header=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        time_check(arguments.data, len(samples), scratch)
        for count in arguments.counts:
            linked_set(samples, count, scratch / str(count))
            time_check(scratch / str(count), count, scratch)


if __name__ == "__main__":
    main()
