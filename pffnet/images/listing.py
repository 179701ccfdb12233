"""The files under a folder that are a user's data."""

import os
import re
from pathlib import Path

from pffnet.errors import PffnetError
from pffnet.files import LEDGER, OutputFolder
from pffnet.images.drawing import is_drawing
from pffnet.runs import Run

MAX_FILES = 2_000_000
_LITTER = ("__MACOSX", "Thumbs.db", "desktop.ini", "__pycache__", "@eaDir")
_YOLO_RUNS = re.compile(r"(.+/)?runs/(detect|segment|classify|pose|obb|(train|val|predict)-seg)/")


def list_files(root: Path) -> list[str]:
    """Sorted paths relative to `root`, without hidden files, system litter, runs and predictions."""
    return list_with_outputs(root)[0]


def list_with_outputs(root: Path) -> tuple[list[str], dict[str, list[str]]]:
    """Also the pictures that are as pffnet wrote them: by their output folder, as a prefix, and relative to it."""
    found: list[str] = []
    outputs: dict[str, list[str]] = {}
    ours: set[str] = set()
    ancestors = {str(root): {root.resolve()}}
    for folder, subfolders, files in os.walk(root, followlinks=True, onerror=_refuse):
        above, here = ancestors.pop(folder), Path(folder)
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        if prefix and (Run(here).exists or _YOLO_RUNS.fullmatch(prefix)):
            subfolders.clear()
            continue
        if LEDGER in files:
            outputs[prefix] = _pictures_by_pffnet(here)
            ours.update(prefix + name for name in outputs[prefix])
        # A copy of an output folder may lack the hidden ledger.
        if "overlays" in subfolders and any(map(is_drawing, (here / "overlays").rglob("*.jpg"))):
            subfolders[:] = [name for name in subfolders if name not in ("overlays", "confidence")]
        real = {name: Path(folder, name).resolve() for name in subfolders if _is_data(name)}
        subfolders[:] = [name for name, target in real.items() if target not in above]  # a link may point back up
        ancestors.update({os.path.join(folder, name): above | {real[name]} for name in subfolders})  # noqa: PTH118
        found += [prefix + name for name in files if _is_data(name) and prefix + name not in ours]
        if len(found) > MAX_FILES:
            raise PffnetError(f"{root} holds more than the limit of {MAX_FILES:,} files. Give the data's own folder.")
    return sorted(found), outputs


def _pictures_by_pffnet(folder: Path) -> list[str]:
    outputs = OutputFolder(folder)
    return [name for name in outputs.names() if name.endswith((".png", ".jpg", ".tif")) and outputs.owns(folder / name)]


def _is_data(name: str) -> bool:
    return not name.startswith(".") and name not in _LITTER


def _refuse(error: OSError) -> None:
    raise PffnetError(f"{error.filename} cannot be listed: {error.strerror}.")
