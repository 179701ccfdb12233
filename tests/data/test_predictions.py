"""Training on what `pffnet infer` wrote."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import NUMBERS, assert_reads, labels_of, pairs, photos, said, save, surveyed
from PIL import Image

from pffnet import Segmenter

RUN = Path(__file__).parents[1] / "format-1" / "run"
DATA = RUN.with_name("data")
NO_LEDGER = shutil.ignore_patterns(".*")


@pytest.fixture(scope="module")
def model():
    return Segmenter.load(RUN, device="cpu")


@pytest.fixture
def infer(cli, model, monkeypatch):
    monkeypatch.setattr(Segmenter, "load", lambda *arguments, **options: model)
    return lambda *arguments: cli("infer", *arguments, "--model", RUN)


@pytest.fixture
def one_unlabelled():
    shutil.copytree(DATA, "set")
    Path("set/train/masks/000.png").unlink()


def labels_used(found):
    return {sample.file: sample.label.path.relative_to(Path.cwd()).as_posix() for sample in found.listing.samples}


@pytest.mark.parametrize("root", ["predictions", "predictions/polygons", "."])
def test_polygons_label_the_images_that_they_were_predicted_from(infer, root):
    shutil.copytree(DATA / "train/images", "photos")
    infer("photos", "--polygons", "labelme", "--confidence")
    save("predictions/masks/000.png", np.zeros((128, 128), np.uint8))  # corrected, so no longer pffnet's own
    found = surveyed(root=root)
    assert [sample.image.resolve() for sample in found.listing.samples] == sorted(Path.cwd().glob("photos/*"))
    assert len(labels_of(found)) == 4


@pytest.mark.parametrize("ignore", [None, NO_LEDGER])
def test_an_output_folder_without_its_images_is_not_trained_on(infer, ignore):
    infer(DATA / "train/images", "--polygons", "labelme", "--confidence")
    shutil.copytree("predictions", "far/away", ignore=ignore)
    assert "4 LabelMe file(s) have no image" in said(surveyed(root="far/away"), "errors")


def test_another_tools_labelme_file_does_not_lead_out_of_the_folder():
    photos("{}.jpg", root="private")
    for name in NUMBERS:
        save(f"set/{name}.json", {"shapes": [], "imagePath": f"../private/{name}.jpg"})
    assert "Give a folder that holds both" in said(surveyed(), "errors")


@pytest.mark.usefixtures("one_unlabelled")
@pytest.mark.parametrize(("option", "ignore"), [("--labels", None), ("--confidence", NO_LEDGER)])
def test_a_predicted_mask_among_the_data_is_a_label(infer, option, ignore):
    infer("set/train/images/000.png", option, "--out", "out")
    shutil.copytree("out", "set/train", dirs_exist_ok=True, ignore=ignore)
    found = surveyed()
    assert np.array_equal(labels_of(found)["train/images/000.png"], Image.open("out/masks/000.png"))
    assert (found.summary()["pairs"], found.listing.problems) == (5, [])
    assert ("1 mask(s) are pffnet's own" in said(found, "notices")) == (ignore is None)
    assert surveyed("data.exclude=[train/masks/000.png]").summary()["pairs"] == 4


@pytest.mark.usefixtures("one_unlabelled")
@pytest.mark.parametrize(("folder", "predicted"), [("gt", "masks"), ("labels", "labels")])
def test_a_predicted_mask_never_displaces_a_label(infer, folder, predicted):
    Path("set/train/masks").rename(f"set/train/{folder}")
    infer("set/train/images", "--labels", "--out", "set/train")
    used = labels_used(surveyed(root="set/train"))
    assert used == {f"images/00{n}.png": f"set/train/{folder if n else predicted}/00{n}.png" for n in range(4)}


@pytest.mark.usefixtures("one_unlabelled")
def test_masks_in_an_output_folder_of_their_own_are_reported_until_the_config_names_them(infer):
    infer("set/train/images", "--out", "set/new")
    found = surveyed()
    assert found.summary()["pairs"] == 4
    assert "1 mask(s) are pffnet's own predictions, and are left out: new/masks/000.png" in said(found, "problems")
    named = surveyed("data.images=train/images/{name}.png", "data.masks=new/masks/{name}.png")
    assert sorted(labels_used(named).values()) == [f"set/new/masks/00{n}.png" for n in range(4)]


def test_yolos_runs_are_not_data():
    truth = pairs()
    photos("runs/segment/predict/{}.jpg", [*NUMBERS, "006"])
    for name in (*NUMBERS, "006"):
        save(f"set/runs/segment/predict/labels/{name}.txt", "0 0.1 0.1 0.9 0.1 0.5 0.9")
    found = surveyed()
    assert_reads(found, truth)
    assert found.listing.problems == []
