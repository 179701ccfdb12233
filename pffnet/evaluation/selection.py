"""Finding the samples that a saved model is to be scored on."""

import filecmp
from dataclasses import replace
from pathlib import Path

from pffnet.config.segmentation import Data, SegmentationConfig
from pffnet.console import say
from pffnet.data.discovery import SCENE_PIXELS, discover
from pffnet.data.formats.paths import split_named
from pffnet.data.samples import Listing, Sample
from pffnet.errors import PffnetError, some
from pffnet.runs import Run


def select_samples(run: Run, split: str | None, root: Path | None) -> tuple[str, list[Sample]]:
    """A split's name and samples: of the run's own data, or of the folder `root`.

    Without a `split`, it is the validation split, or all of a new folder that has none.
    """
    if split not in (None, "all") and not (split := split_named(str(split))):
        raise PffnetError("--split takes train, val, test or all.")
    if root is None and not run.config_path.is_file():
        raise PffnetError(f"{run.path} is an exported model and knows no data. Name a labelled folder with --data.")
    listing = _discover(run, root)
    if listing.errors:
        raise PffnetError("\n".join(listing.errors[:10]))
    for problem in listing.problems:
        say(problem)

    saved = run.splits() if run.config_path.is_file() else {}
    by_name = {sample.name: sample for sample in listing.samples}
    if saved and (root is None or _is_the_runs_data(run, by_name)):
        if absent := [name for name in saved.get(split or "val", []) if name not in by_name]:
            raise PffnetError(
                f"{len(absent)} sample(s) of the run's split are gone: {some(absent)}. Restore them, or use --data."
            )
        splits = {key: [replace(by_name[n], split=key) for n in names if n in by_name] for key, names in saved.items()}
    else:
        splits, listing.samples = {}, _unsplit(listing.samples)
        for sample in listing.samples:
            splits.setdefault(sample.split or "all", []).append(sample)
    splits["all"] = listing.samples
    split = split or ("val" if "val" in splits else "all")
    if not splits.get(split):
        raise PffnetError(f"The data has no labelled {split} split. Choose with --split: {some(list(splits))}.")
    return split, splits[split]


def _is_the_runs_data(run: Run, samples: dict[str, Sample]) -> bool:
    """Whether a folder is a copy of the run's data. Other images may well have the same names."""
    saved = run.splits()
    if samples.keys() != {name for names in saved.values() for name in names}:
        return False
    own = run.config().data.root
    if not (own and own.is_dir()):
        say("The files are named as in the run's data, so its splits are used. `--split all` scores everything.")
        return True
    pairs = {(own / samples[name].file, samples[name].image) for name in saved.get("val", samples)}
    return all(not old.is_file() or old.samefile(new) or filecmp.cmp(old, new, shallow=False) for old, new in pairs)


def _unsplit(samples: list[Sample]) -> list[Sample]:
    """A folder's only image is cut into blocks just to hold some out. It is scored whole, as `infer` sees it."""
    areas = [sample.window.height * sample.window.width for sample in samples if sample.window]
    return [replace(samples[0], window=None)] if 0 < sum(areas) <= SCENE_PIXELS else samples


def _discover(run: Run, root: Path | None) -> Listing:
    if not run.config_path.is_file():
        return discover(Data(root=root or Path()))
    config = run.config()
    assert isinstance(config, SegmentationConfig)
    if root is None:
        if not config.data.root.is_dir():
            raise PffnetError(
                f"The run's data folder {config.data.root} does not exist. Name its new place with --data."
            )
        return discover(config.data)
    try:
        return discover(config.data.model_copy(update={"root": root.resolve()}))
    except PffnetError:  # the new folder need not be laid out as the config's patterns say
        return discover(Data(root=root, unlabelled=config.data.unlabelled, bands=config.data.bands))
