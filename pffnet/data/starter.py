"""The config that `pffnet init` writes."""

import os
from pathlib import Path

from pffnet.config.section import NULLS
from pffnet.config.segmentation import SegmentationConfig
from pffnet.data.defaults import fill_defaults
from pffnet.data.marks import quoted
from pffnet.data.survey import Survey
from pffnet.images.drawing import VOID


def starter_config(config: SegmentationConfig, survey: Survey, path: Path) -> str:
    """YAML for `path` that trains just as the folder itself would. For a set with faults, it holds only the folder."""
    root, folder = config.data.root, path.resolve().parent
    near = root.drive == folder.drive and len(Path(os.path.commonpath([root, folder])).parts) > 1
    lines = [
        "# Train with `pffnet train` and this file. docs/config.md lists every key.",
        "task: segmentation",
        "",
        "data:",
        f"  root: {quoted(Path(os.path.relpath(root, folder) if near else root).as_posix())}",
    ]
    if survey.listing.errors:
        return "\n".join(
            [*lines, "  # images: photos/{name}.jpg", "  # masks: truth/{name}.png", "  # instances: foreground", ""]
        )

    coding, shares = survey.coding, survey.counts.sum(0) / survey.counts.sum()
    lines.append("  classes:  # name: what marks it in the labels. Rename freely; `name: [a, b]` merges.")
    for index, name in enumerate(coding.names):
        values = _listed(coding.tokens_of(index))
        entry = f"{{name: name, values: {values}}}" if name == "name" else f"{quoted(name)}: {values}"
        lines.append(f"    - {entry}  # {shares[index]:.2%} of the pixels")
    train = fill_defaults(config, survey).train
    lines += [
        f"  ignore: [{', '.join(map(quoted, coding.tokens_of(VOID)))}]  # void: neither trained on nor scored",
        '  # group: "patient_(\\\\d+)"  # images whose paths match alike stay on one side of the validation split',
        "",
        "model:",
        f"  backbone: {config.model.backbone}  # resnet18 trains about twice as fast",
        "",
        "train:",
        f"  steps: {train.steps}  # or `minutes: 30` for a time budget",
        f"  batch_size: {train.batch_size}",
        f"  crop: {train.crop}",
        f"  augment: {train.augment}  # overhead and microscope also turn the image; or none",
        "",
    ]
    return "\n".join(lines)


def _listed(tokens: list[str]) -> str:
    return quoted(tokens[0]) if len(tokens) == 1 and tokens[0] not in NULLS else f"[{', '.join(map(quoted, tokens))}]"
