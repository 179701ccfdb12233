"""CVAT's exports of projects and tasks with subsets, in each of which the same names occur."""

import numpy as np
import pytest
from builders import SHAPE, assert_reads, pairs, photos, save, surveyed

SUBSETS = {"Train": "train", "Validation": "val", "Test": "test", "default": None, "night": None}
WIDTHS = {subset: 10 * number for number, subset in enumerate(SUBSETS, 1)}  # of the one object, which tells them apart


def xml_image(subset, name, attribute=""):
    points = f"0,0;{WIDTHS[subset] - 1},0;{WIDTHS[subset] - 1},48;0,48"
    return f'<image name="{name}" {attribute}><polygon label="a" points="{points}"/></image>'


def save_xml(folder, images, meta=""):
    save(
        f"set/{folder}annotations.xml", f"<annotations><version>1.1</version><meta>{meta}</meta>{images}</annotations>"
    )


def assert_subsets(subset_of, truth=None):
    found = surveyed()
    assert_reads(found, truth or {f: np.indices(SHAPE)[1] < WIDTHS[subset] for f, subset in subset_of.items()})
    assert {s.file: s.split for s in found.listing.samples} == {f: SUBSETS[subset] for f, subset in subset_of.items()}
    assert found.listing.problems == []
    return found


@pytest.mark.parametrize(("file", "name"), [("images/{}/1.jpg", "1.jpg"), ("images/{}_1.jpg", "{}_1.jpg")])
def test_a_projects_xml_gives_each_image_its_subset(file, name):
    photos(file, SUBSETS)
    save_xml("", "".join(xml_image(subset, name.format(subset), f'subset="{subset}"') for subset in SUBSETS))
    assert_subsets({file.format(subset): subset for subset in SUBSETS})


def test_a_tasks_xml_has_one_subset():
    for subset, number in WIDTHS.items():
        photos("task_{}/images/1.jpg", [number])
        save_xml(f"task_{number}/", xml_image(subset, "1.jpg"), f"<task><subset>{subset}</subset></task>")
    assert_subsets({f"task_{number}/images/1.jpg": subset for subset, number in WIDTHS.items()})


def test_each_coco_file_labels_the_folder_of_its_subset():
    photos("images/{}/1.jpg", SUBSETS)
    for subset, width in WIDTHS.items():
        content = {
            "images": [{"id": 1, "file_name": "1.jpg"}],
            "annotations": [{"image_id": 1, "category_id": 1, "segmentation": [[0, 0, width, 0, width, 48, 0, 48]]}],
            "categories": [{"id": 1, "name": "a"}],
        }
        save(f"set/annotations/instances_{subset}.json", content)
    assert_subsets({f"images/{subset}/1.jpg": subset for subset in SUBSETS})


@pytest.mark.parametrize(
    ("image", "mask", "listed"),
    [
        ("JPEGImages/{0}/1.jpg", "SegmentationClass/{0}/1.png", "ImageSets/Segmentation/{0}.txt"),
        ("{1}/JPEGImages/1.jpg", "{1}/SegmentationClass/1.png", "{1}/ImageSets/Segmentation/{0}.txt"),
        ("{0}/1.jpg", "{0}annot/1.png", "{0}.txt"),
    ],
    ids=["project", "tasks", "CamVid"],
)
def test_masks_keep_their_subsets(image, mask, listed):
    truth, subset_of = {}, {}
    for subset, number in WIDTHS.items():
        truth |= pairs(image.format(subset, number), mask.format(subset, number), ["1"])
        subset_of[image.format(subset, number)] = subset
        save("set/" + listed.format(subset, number), "1\n")
    assert_subsets(subset_of, truth)


def test_the_cityscapes_form_has_its_own_classes_and_a_labelled_test_subset():
    image, subsets = "imgsFine/leftImg8bit/{}/1_leftImg8bit.png", list(SUBSETS)[:4]
    truth = pairs(image, "gtFine/{}/1_gtFine_labelIds.png", subsets, (0, 1, 2))
    save("set/label_colors.txt", "0 0 0 background\n128 0 0 dog\n0 128 0 cat\n")
    found = assert_subsets({image.format(subset): subset for subset in subsets}, truth)
    assert found.coding.names == ["background", "dog", "cat"]
