"""Time and peak memory of whole commands on large inputs, which are drawn into a temporary folder.

    python benchmarks/large_inputs.py RUN [scene] [photo] [sizes] [train] [loading]

RUN is any run for RGB images.
"""

import argparse
import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import rasterio
from measuring import PFFNET, print_row, run_command, seconds_each

from pffnet import PFFNet
from pffnet.config.loading import load_segmentation_config
from pffnet.data.coding import Coding
from pffnet.data.crops import Crops
from pffnet.data.defaults import fill_defaults
from pffnet.data.drawn import draw_scene
from pffnet.data.reading import caching_reader
from pffnet.data.survey import survey
from pffnet.export.onnx import write_onnx
from pffnet.images.drawing import default_colour
from pffnet.inference.card import ModelCard
from pffnet.runs import Run

BLOCK = 1000


def draw_geotiff(path: Path, side: int, labels: bool = False) -> Path:
    block = np.atleast_3d(draw_scene(0, BLOCK, BLOCK)[labels]).transpose(2, 0, 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 4_000_000)}
    with (
        rasterio.Env(GDAL_CACHEMAX=128 << 20),
        rasterio.open(path, "w", "GTiff", side, side, len(block), dtype="uint8", tiled=True, **place) as file,
    ):
        for top, left in itertools.product(range(0, side, BLOCK), repeat=2):
            file.write(block, window=rasterio.windows.Window(left, top, BLOCK, BLOCK))
    return path


def draw_photo(path: Path, size: tuple[int, int], seed: int = 0, labels: bool = False) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    method = cv2.INTER_NEAREST if labels else cv2.INTER_LINEAR
    cv2.imwrite(str(path), cv2.resize(draw_scene(seed, 384, 512)[labels], size, interpolation=method))
    return path


def measure(title: str, *arguments: object) -> None:
    seconds, gigabytes = run_command([*PFFNET, *arguments])
    print_row(title, f"{seconds:.0f} s", f"{gigabytes:.2f} GB")


def scene(run: Run, scratch: Path) -> None:
    image = draw_geotiff(scratch / "scene.tif", 20_000)
    title = "Segment a 20,000x20,000 GeoTIFF"
    measure(title, "infer", image, "--model", run.path, "--out", scratch / "out")


def photo(run: Run, scratch: Path) -> None:
    card, indices = ModelCard.from_description(run.description()), range(150)
    coding = Coding("value", list(map(str, indices)), list(map(default_colour, indices)), {str(i): i for i in indices})
    model = Run.create(scratch / "model", "", "segmentation", replace(card, coding=coding).describe())
    write_onnx(PFFNet(150, **(card.architecture or {})).eval(), 3, model.onnx_path)
    image = draw_photo(scratch / "photo.jpg", (6000, 4000))
    measure("Segment 24 megapixels into 150 classes", "infer", image, "--model", model.path, "--out", scratch / "out")


def sizes(run: Run, scratch: Path) -> None:
    random = np.random.default_rng(0)
    for title, count, spread in ("one size", 200, 0), ("as many sizes", 50, 100), ("as many sizes", 200, 100):
        folder = scratch / f"{count}-{spread}"
        for number in range(count):
            size = random.integers(-spread, spread + 1, 2) + np.array([480, 360])
            draw_photo(folder / f"{number}.jpg", tuple(size.tolist()), number)
        measure(f"Segment {count} images of {title}", "infer", folder, "--model", run.path, "--out", folder / "out")


def train(_: Run, scratch: Path) -> None:
    for kind in ("images", "masks"):
        draw_geotiff(scratch / "data" / kind / "scene.tif", 20_000, labels=kind == "masks")
    settings = ["train.steps=30", "train.validations=1", "data.val_fraction=0.01"]
    title = "Train 30 steps on a 20,000x20,000 scene"
    measure(title, "train", scratch / "data", *settings, "--out", scratch / "run")


def loading(_: Run, scratch: Path) -> None:
    for width, height in (480, 360), (4000, 3000):
        for number in range(10):
            draw_photo(scratch / f"{width}/images/{number}.jpg", (width, height), number)
            draw_photo(scratch / f"{width}/masks/{number}.png", (width, height), number, labels=True)
        config = load_segmentation_config(scratch / str(width))
        data = survey(config.data)
        samples, schedule = data.samples("train"), fill_defaults(config, data).train
        with caching_reader(samples, [(height, width)] * len(samples), data.coding, data.scaling, 8) as reader:
            crops = map(Crops(reader, data.counts[data.indices("train")], 320, schedule).__getitem__, itertools.count())
            seconds = seconds_each({0: lambda: list(itertools.islice(crops, 4))}, rounds=30, warm_up=2)[0]  # noqa: B023
        print_row(f"Load 4 crops from {width}x{height} photos, after the first pass", f"{1000 * seconds:.0f} ms", "")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (scene, photo, sizes, train, loading)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("jobs", nargs="*", default=list(jobs))
    options = parser.parse_args()
    print_row("Job", "Time", "Peak memory", header=True)
    for name in options.jobs:
        with tempfile.TemporaryDirectory() as temporary:
            jobs[name](Run.open(options.run), Path(temporary))
