"""Inputs that are easily mistaken: namesakes of earlier ones, and scenes with unusual coordinates."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import rasterio
from builders import boxes, photo, save
from PIL import Image
from quick import ROOT
from rasterio.control import GroundControlPoint

from pffnet import Segmenter
from pffnet.config.segmentation import Data
from pffnet.data.discovery import discover
from pffnet.evaluation.selection import select_samples
from pffnet.files import LEDGER
from pffnet.runs import Run

SAVED = ROOT / "tests" / "format-1"
FIRST, SECOND = (SAVED / f"data/train/images/00{number}.png" for number in (0, 1))
LOCAL = rasterio.CRS.from_wkt('LOCAL_CS["site",UNIT["metre",1]]')
UTM = rasterio.CRS.from_epsg(32633)
GRID = rasterio.Affine(2, 0, 100, 0, -2, 500)
POINTS = [GroundControlPoint(row, col, 100 + 2 * col, 500 - 2 * row) for row, col in ((0, 0), (0, 64), (64, 0))]


@pytest.fixture(scope="module")
def model():
    return Segmenter.load(SAVED / "run", device="cpu")


@pytest.fixture
def infer(cli, model, monkeypatch):
    monkeypatch.setattr(Segmenter, "load", lambda *arguments, **options: model)
    return lambda *arguments: cli("infer", *arguments, "--model", SAVED / "run")


@pytest.mark.parametrize("folder", ["monday", "tuesday"])
@pytest.mark.parametrize("image", [FIRST, SECOND], ids=["the same", "another"])
def test_skip_existing_goes_by_the_images_content(infer, model, folder, image):
    save("monday/a.png", FIRST.read_bytes())
    infer("monday")
    shutil.rmtree("monday")
    save(f"{folder}/a.png", image.read_bytes())
    assert ("1 already there" in infer(folder, "--skip-existing").out) == (image == FIRST)
    assert np.array_equal(Image.open("predictions/masks/a.png"), model.predict(image).mask)


def test_a_ledger_without_the_images_digests_goes_by_their_paths(infer):
    infer(FIRST)
    ledger = Path("predictions", LEDGER)
    ledger.write_text("\n".join(json.dumps(json.loads(line)[:3]) for line in ledger.read_text().strip().splitlines()))
    assert "1 already there" in infer(FIRST, "--skip-existing").out


def write_scene(place):
    with rasterio.open("scene.tif", "w", "GTiff", 128, 128, 3, dtype="uint8", **place) as file:
        file.write(np.asarray(Image.open(FIRST)).transpose(2, 0, 1))


@pytest.mark.parametrize(
    ("place", "on_grid"),
    [
        ({"crs": LOCAL, "transform": GRID}, True),
        ({"crs": LOCAL, "gcps": POINTS}, True),
        ({"crs": rasterio.CRS(), "gcps": POINTS}, True),
        ({"crs": UTM, "gcps": POINTS[:2]}, False),
        ({"crs": UTM}, False),
    ],
    ids=["local", "local points", "points alone", "too few points", "no transform"],
)
def test_geojson_without_a_place_on_earth_is_in_the_scenes_own_units(infer, place, on_grid):
    write_scene(place)
    assert infer("scene.tif", "--polygons", "geojson").code == 0
    features = json.loads(Path("predictions/polygons/scene.geojson").read_text())["features"]
    corners = np.concatenate([feature["geometry"]["coordinates"][0] for feature in features])
    rows, columns = np.nonzero(Image.open("predictions/masks/scene.png"))
    left, bottom = columns.min(), rows.max() + 1
    assert corners.min(0) == pytest.approx((100 + 2 * left, 500 - 2 * bottom) if on_grid else (left, rows.min()))


def test_coordinates_that_lie_off_the_earth_are_refused_for_geojson(infer):
    write_scene({"crs": UTM, "transform": rasterio.Affine(2, 0, 1e9, 0, -2, 1e9)})
    assert "scene.tif give no longitude and latitude" in infer("scene.tif", "--polygons", "geojson").err


def test_another_scene_of_the_same_name_is_scored_whole_and_a_copy_on_its_validation_blocks():
    for folder, seed in (("data", 1), ("copy", 1), ("other", 2)):
        save(f"{folder}/images/scene.png", photo(seed))
        save(f"{folder}/masks/scene.png", boxes(seed))
    run = Run(Path(shutil.copytree(SAVED / "run", "run")))
    blocks = [sample.name for sample in discover(Data(root="data")).samples]
    run.save_splits({"train": blocks[2:], "val": blocks[:2]})
    assert [sample.name for sample in select_samples(run, None, Path("copy"))[1]] == blocks[:2]
    assert [sample.name for sample in select_samples(run, None, Path("other"))[1]] == ["images/scene.png"]
