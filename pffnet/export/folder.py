"""`pffnet export`: a folder with all that a deployment needs, and no trace of the data."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pffnet.console import say
from pffnet.errors import PffnetError
from pffnet.evaluation.scoring import score_samples
from pffnet.evaluation.selection import select_samples
from pffnet.inference.card import ModelCard
from pffnet.inference.openvino_runtime import OpenVINORuntime
from pffnet.inference.segmenter import Segmenter
from pffnet.runs import Run, require_unused, unused_path

MAX_INT8_LOSS = 0.01  # of validation mIoU


@dataclass(frozen=True)
class Export:
    path: Path
    float_miou: float | None = None
    int8_miou: float | None = None


def export(run: Run, out: Path | None = None, int8: bool = False, data: Path | None = None) -> Export:
    """The folder appears whole or not at all. `data` is where the run's data is now, for `int8`."""
    require_unused(out)
    out = out or unused_path(Path("exports"), run.path.resolve().name + "-int8" * int8)
    card = ModelCard.from_description(run.description())
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".pffnet-", dir=out.parent) as scratch:
        folder = Run.create(Path(scratch, "model"), "", "segmentation", card.describe())
        if run.onnx_path.is_file():
            shutil.copyfile(run.onnx_path, folder.onnx_path)
        else:
            from pffnet.export.onnx import write_onnx
            from pffnet.inference.torch_runtime import load_module

            write_onnx(load_module(run), card.scaling.channels, folder.onnx_path)
        if run.weights_path.is_file():
            shutil.copyfile(run.weights_path, folder.weights_path)  # for a GPU, and for `explain`
        scores = _add_int8(run, folder, card, data) if int8 else ()
        if out.is_dir():
            out.rmdir()
        folder.path.rename(out)
    return Export(out, *scores)


def _add_int8(run: Run, folder: Run, card: ModelCard, data: Path | None) -> tuple[float, float]:
    from pffnet.export.int8 import quantise

    (_, training), (_, validation) = (select_samples(run, split, data) for split in ("train", None))
    say("Calibrating on training images.")
    quantise(folder.onnx_path, folder.int8_path, card, training)
    say("Scoring both models on validation.")

    def miou(path: Path, float32: bool) -> float:
        runtime = OpenVINORuntime(path, many=True, float32=float32, cache=False)  # the cache has room for few models
        return score_samples(Segmenter(runtime, card), validation).summary()["miou"]

    exact, quantised = miou(folder.onnx_path, float32=True), miou(folder.int8_path, float32=False)
    if exact - quantised > MAX_INT8_LOSS:
        raise PffnetError(
            f"Validation mIoU is {100 * exact:.2f} in float32 and {100 * quantised:.2f} in int8. That loses more than "
            f"{100 * MAX_INT8_LOSS:.1f}, so nothing was written. Export without --int8."
        )
    return exact, quantised
