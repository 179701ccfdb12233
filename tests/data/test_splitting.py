"""Holding out validation data, and the defaults that follow from the images."""

import shutil

import numpy as np
import pytest
import tifffile
from builders import NUMBERS, boxes, pairs, photo, said, save, surveyed
from hypothesis import given, settings
from hypothesis import strategies as st

from pffnet.data import discovery


def held_out(found):
    return {sample.file for sample in found.samples("val")}


def test_a_fifth_is_held_out_and_the_training_seed_does_not_change_which():
    pairs(names=range(30))
    held = held_out(surveyed())
    assert len(held) == 6
    assert held_out(surveyed("train.seed=5")) == held
    assert len(held_out(surveyed("data.val_fraction=0.5"))) == 15


def test_a_test_split_is_never_drawn_from():
    pairs("train/{}.jpg", "train/{}.png", range(10))
    pairs("test/{}.jpg", "test/{}.png")
    assert surveyed().summary()["splits"] == {"train": 8, "val": 2, "test": 5}


@settings(max_examples=15)
@given(st.lists(st.integers(1, 6), min_size=2, max_size=12))
def test_every_class_stays_in_training(classes):
    shutil.rmtree("set", ignore_errors=True)
    for name, value in enumerate(classes):
        pairs(names=[name], values=(0, value))
    found = surveyed("data.instances=classes")
    assert (found.counts[found.indices("train")].any(0) == found.counts.any(0)).all()
    assert bool(found.indices("val")) == (len(set(classes)) < len(classes))


@pytest.mark.parametrize("how", ["exposure", "Roboflow"])
def test_near_duplicates_stay_on_one_side(how):
    for part in range(10):
        for take, (gain, letter) in enumerate(zip((1, 0.7, 0.4), "xyz", strict=True)):
            name, image = f"{letter}{'abcdefghij'[part]}", (photo(part)[take:, take:] * gain).astype(np.uint8)
            if how == "Roboflow":
                name, image = f"{'abcdefghij'[part]}_jpg.rf.{letter}", photo((part, take))
            save(f"set/{name}.jpg", image)
            save(f"set/{name}.png", boxes(part, shape=image.shape[:2]))
    parts = [file[how == "exposure"] for file in held_out(surveyed())]
    assert sorted(map(parts.count, set(parts))) == [3, 3]


def test_copies_of_one_image_train_with_a_warning_and_are_not_called_held_out():
    for file in pairs():
        save(f"set/{file}", photo(0))
    found = surveyed()
    assert (found.listing.errors, found.summary()["splits"]) == ([], {"train": 5})
    assert "will flatter the model" in said(found, "problems")


def test_data_group_keeps_a_patient_together():
    pairs(names=[f"p{patient}_{image}" for patient in range(5) for image in "abcd"])
    held = held_out(surveyed(r"data.group=p(\d+)_"))
    assert (len(held), len({file[:9] for file in held})) == (4, 1)


@pytest.mark.parametrize(("group", "cause"), [("00[1-4]", "does not match images/005.jpg"), ("images", "in one group")])
def test_a_group_pattern_that_cannot_work_is_refused(group, cause):
    pairs()
    assert cause in said(surveyed(f"data.group={group}"), "errors")


def test_a_group_that_the_datas_own_splits_divide_is_reported():
    pairs("train/{}.jpg", "train/{}.png", ["p1_a", "p2_a"])
    pairs("val/{}.jpg", "val/{}.png", ["p2_b", "p3_a"])
    assert "in two of the data's own splits: p2." in said(surveyed(r"data.group=p\d"), "problems")


def test_an_image_in_two_splits_is_reported_though_it_was_renamed_and_saved_again():
    pairs("train/images/{}.jpg", "train/masks/{}.png")
    pairs("val/images/{}.png", "val/masks/{}.png", "ab")
    save("set/val/images/b.png", photo("train/images/003.jpg"))
    assert surveyed().listing.problems == [
        "1 image(s) appear in two splits, which flatters the scores: "
        "train/images/003.jpg (train) = val/images/b.png (val)."
    ]


@pytest.mark.parametrize("scenes", [1, 5])
def test_scenes_are_read_in_blocks_and_held_out_whole_where_there_are_enough(monkeypatch, scenes):
    monkeypatch.setattr(discovery, "SCENE_PIXELS", 1000)
    truth = pairs("{}.tif", "{}_mask.tif", NUMBERS[:scenes])
    found = surveyed()
    assert len(found.facts) == 9 * scenes
    assert found.counts.sum(0).tolist() == sum(np.bincount(mask.ravel()) for mask in truth.values()).tolist()
    assert found.summary()["splits"] == {"train": max(scenes - 1, 1), "val": 1}


@pytest.mark.parametrize(("side", "scale"), [(400, 0.5), (12, 1)])
def test_large_photos_are_shrunk_but_not_until_their_objects_vanish(side, scale):
    mask = np.zeros((500, 2560), np.uint8)
    mask[:side, :side] = 1
    for name in "ab":
        save(f"set/{name}_mask.png", mask)
        tifffile.imwrite(f"set/{name}.tif", photo(name).repeat(11, 0).repeat(40, 1)[:500])
    assert surveyed().scaling.resize == scale


@pytest.mark.parametrize(
    "folders",
    [
        {"train_station": None, "blood_test": None, "dev_board": None},
        {"val/train_station": "val", "train/blood_test": "train", "train/park": "train"},
        {"blood_train": "train", "blood_test": "test"},
        {"train": "train", "val_new": "val", "TestDataset": "test"},
        {"ISIC_Training_Data": "train", "ISIC_Test_final_Data": "test"},
        {"park": None, "val2017": "val", "test_set": "test"},
    ],
    ids=" ".join,
)
def test_a_longer_folder_name_is_a_split_only_beside_its_counterpart(folders):
    for folder in folders:
        pairs(folder + "/images/{}.jpg", folder + "/masks/{}.png", "12")
    found = surveyed()
    assert {(s.file.partition("/images")[0], s.split) for s in found.listing.samples} == set(folders.items())
    assert ("not taken for a split" in said(found, "notices")) == ("dev_board" in folders)
