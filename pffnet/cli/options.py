"""Arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pffnet.console import say

if TYPE_CHECKING:
    from pffnet.runs import Run

Model = Annotated[
    Path | None,
    typer.Option("--model", metavar="RUN", help="A run or exported folder. Default: the newest run under runs/."),
]
Overrides = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings, such as train.steps=500.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Device = Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")]
Runtime = Annotated[str, typer.Option(help="auto, openvino or torch.")]
Tta = Annotated[bool, typer.Option("--tta", help="Average over mirrorings and zooms: six passes.")]
Tile = Annotated[int | None, typer.Option(help="The tile side for large images. Default: from the training crop.")]
Threshold = Annotated[
    float | None,
    typer.Option(min=0.001, max=0.999, help="Give a class other than the first only from this probability on."),
]
MinArea = Annotated[int, typer.Option(min=0, help="Regions of fewer pixels join what surrounds them.")]


def chosen_run(model: Path | None) -> Run:
    from pffnet.runs import Run

    if model is not None:
        return Run.open(model, "segmentation")
    run = Run.newest()
    say(f"Using the model in {run.path}.")
    return run
