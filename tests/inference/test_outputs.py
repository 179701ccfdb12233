import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from quick import TINY, small_module
from scipy import ndimage

import pffnet
from pffnet import Segmenter
from pffnet.config.segmentation import Data
from pffnet.data import discovery
from pffnet.data.coding import Coding
from pffnet.data.drawn import draw_scene
from pffnet.data.reading import read_labelled
from pffnet.data.survey import survey
from pffnet.files import OutputFolder
from pffnet.images.tiff import TiffImage
from pffnet.inference import outputs
from pffnet.inference.polygons import labelme_json
from pffnet.inference.prediction import Prediction
from pffnet.inference.rasters import label_layer
from pffnet.inference.regions import drop_small, find_regions
from pffnet.runs import Run

PLACE = {"crs": rasterio.CRS.from_epsg(32633), "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 4_000_000)}


def write_geotiff(path, pixels, **profile):
    pixels = np.atleast_3d(pixels).transpose(2, 0, 1)
    with rasterio.open(
        path, "w", "GTiff", *pixels.shape[:0:-1], len(pixels), dtype="uint8", **PLACE, **profile
    ) as file:
        file.write(pixels)


@pytest.fixture
def largest_read(monkeypatch):
    sizes, original = [], TiffImage.read_stored

    def read(image, window=None):
        sizes.append(np.prod(window[2:] if window else image.shape))
        return original(image, window)

    monkeypatch.setattr(TiffImage, "read_stored", read)
    return lambda: max(sizes)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_geotiffs_mask_keeps_its_coordinates_and_its_no_data(infer, monkeypatch, largest_read, streamed):
    image, labels = draw_scene(1, 600, 1000)
    image[:200, :300], labels[:200, :300] = 0, 255
    write_geotiff("scene.tif", image, nodata=0)
    if streamed:
        monkeypatch.setattr(outputs, "STREAM_PIXELS", 1000)
    assert infer("scene.tif", "--confidence").code == 0
    with rasterio.open("predictions/masks/scene.tif") as file:
        assert {"crs": file.crs, "transform": file.transform} == PLACE
        assert np.array_equal(file.read_masks(1) == 0, labels == 255)
        assert (file.read(1) == labels).mean() > 0.9
    assert Image.open("predictions/overlays/scene.jpg").size == (1000, 600)
    assert (largest_read() <= 512**2) == streamed


def test_a_real_geotiff_keeps_its_coordinates(real, segmenter):
    source = next(real("formats/geotiff").rglob("sample_geotiff.tif"))
    scaling = replace(segmenter.card.scaling, ranges={"uint16": [[0] * 3, [2000] * 3]})
    sixteen_bit = Segmenter(segmenter.runtime, replace(segmenter.card, scaling=scaling))
    outputs.Writer(sixteen_bit, OutputFolder(Path("out")), outputs.Options()).process(source, "a")
    with rasterio.open(source) as image, rasterio.open("out/masks/a.tif") as mask:
        assert (mask.crs, mask.transform, mask.shape) == (image.crs, image.transform, image.shape)


def test_one_scene_trains_by_window_with_validation_blocks_apart(monkeypatch, largest_read):
    for kind, pixels in zip(("images", "masks"), draw_scene(2, 600, 700), strict=True):
        Path("data", kind).mkdir(parents=True)
        write_geotiff(f"data/{kind}/scene.tif", pixels)
    monkeypatch.setattr(discovery, "BLOCK_SIDE", 200)
    splits = Run.open(pffnet.train("data", TINY, model=small_module())).splits()
    assert largest_read() <= 200**2
    covered = np.zeros((600, 700), int)
    for sample in discovery.discover(Data(root="data")).samples:
        covered[sample.window.slices] += (sample.name in splits["train"]) + (sample.name in splits["val"])
    assert splits["val"]
    assert (covered == 1).all()


def test_regions_and_confidence_agree_with_the_mask(infer, photos, segmenter):
    shutil.move(photos / "108.png", "=1+1.png")
    infer("=1+1.png", "--regions", "--confidence", "--min-area", 20)
    mask, sure = (np.asarray(Image.open(f"predictions/{kind}/=1+1.png")) for kind in ("masks", "confidence"))
    rows = list(csv.DictReader(Path("predictions/regions.csv").read_text().splitlines()))
    expected = []
    for index, name in list(enumerate(segmenter.classes))[1:]:
        numbers, _ = ndimage.label(mask == index, np.ones((3, 3)))
        for number, (ys, xs) in enumerate(ndimage.find_objects(numbers), 1):
            box = xs.start, ys.start, xs.stop - xs.start, ys.stop - ys.start
            expected.append((name, (numbers == number).sum(), *box, sure[numbers == number].mean() / 255))
    found = [(row["class"], *map(float, list(row.values())[2:])) for row in rows]
    assert len(found) >= 2
    assert sorted(found) == [pytest.approx(region, abs=0.003) for region in sorted(expected)]
    assert min(region[1] for region in found) >= 20
    assert {row["image"] for row in rows} == {"'=1+1.png"}


@given(st.integers(0, 1000), st.sampled_from([0.02, 0.2, 0.9]))
def test_regions_stay_apart_and_in_place_however_rare_their_class(seed, share):
    random = np.random.default_rng(seed)
    mask = (random.integers(1, 4, (12, 17)) * (random.random((12, 17)) < share)).astype(np.uint8)
    expected = []
    for index in (1, 2, 3):
        numbers, count = ndimage.label(mask == index, np.ones((3, 3)))
        expected += [(index, np.argwhere(numbers == number + 1).tolist()) for number in range(count)]
    found = [(r.index, np.add(np.argwhere(r.inside), (r.top, r.left)).tolist()) for r in find_regions(mask)]
    assert sorted(found) == sorted(expected)


def test_a_small_region_joins_what_surrounds_it():
    mask = np.uint8([[1, 1, 1, 0, 0, 0], [1, 2, 1, 0, 2, 0], [1, 1, 1, 0, 0, 0]])
    assert drop_small(mask, 2).tolist() == [[1, 1, 1, 0, 0, 0]] * 3


@pytest.mark.parametrize(
    ("by", "table", "expected"),
    [
        ("value", {"0": 0, "255": 1}, [[0, 255]]),
        ("value", {"7": 0, "3000": 1}, [[7, 3000]]),
        ("colour", {"#3C1098": 0, "#8429F6": 1}, [[[60, 16, 152], [132, 41, 246]]]),
    ],
)
def test_masks_can_be_written_as_the_labels_were(by, table, expected):
    coding, mask = Coding(by, ["a", "b"], ["#111111", "#222222"], table), np.uint8([[0, 1]])
    assert label_layer(coding).render(Prediction(mask, None, mask, [], [])).tolist() == expected


def read_back(root, classes):
    found = survey(Data(root=root, classes=classes))
    return {Path(f.sample.file).stem: read_labelled(f.sample, found.coding, [])[1] for f in found.facts}


def test_polygons_can_be_trained_on_again(infer, photos, segmenter):
    infer(photos, "--polygons", "labelme")
    masks = read_back(".", segmenter.classes)
    assert len(masks) == 8
    for name, mask in masks.items():
        assert (mask == np.asarray(Image.open(f"predictions/masks/{name}.png"))).mean() > 0.995
    assert Run.open(pffnet.train(".", TINY, model=small_module())).finished


@given(seed=st.integers(0, 999))
def test_polygons_keep_holes_and_islands(tmp_path_factory, seed):
    root, names = tmp_path_factory.mktemp("polygons"), ["background", "a", "b"]
    masks = [
        cv2.resize(np.random.default_rng([seed, n]).normal(size=(9, 9, 3)), (90, 90)).argmax(2).astype(np.uint8)
        for n in (0, 1)
    ]
    for number, mask in enumerate(masks):
        Image.fromarray(mask * 99).save(root / f"{number}.png")
        (root / f"{number}.json").write_bytes(labelme_json(mask, names, 1, f"{number}.png"))
    assert (read_back(root, names)["0"] == masks[0]).mean() > 0.99


def test_geojson_is_in_longitude_and_latitude(infer):
    write_geotiff("scene.tif", draw_scene(1)[0])
    infer("scene.tif", "--polygons", "geojson")
    features = json.loads(Path("predictions/polygons/scene.geojson").read_text())["features"]
    assert {feature["properties"]["class"] for feature in features} <= {"disc", "box", "triangle"}
    # The scene starts on the central meridian of UTM zone 33, 4,000 km north of the equator.
    assert features[0]["geometry"]["coordinates"][0][0] == pytest.approx([15, 36.1447], abs=0.001)
