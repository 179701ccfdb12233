"""Mask files in the layouts of well-known sets and tools, redrawn small. None has a config."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import COLOURS, NUMBERS, SHAPE, assert_reads, boxes, pairs, photo, photos, said, save, surveyed
from hypothesis import given
from hypothesis import strategies as st

from pffnet.config.loading import load_segmentation_config
from pffnet.data.discovery import discover

HASHES = ("cju0gt3wl35id0993", "cju1im4seg7p0993l", "ck2bxw18mmz1k0725", "cju7ez7r22qbc0801", "cju5ca9hcatkc0801")
THREE = (0, 1, 2)

ONE_FOLDER_EACH = {
    "plain": ("images/{}.jpg", "masks/{}.png"),
    "deep": ("a/b/c/imgs/{}.jpg", "a/b/c/labels/{}.png"),
    "beside by suffix": ("{}.png", "{}_mask.png"),
    "beside by prefix": ("img{}.png", "gt{}.png"),
    "beside by extension": ("{}.jpg", "{}.png"),
    "beside by an unknown tag": ("{}.png", "{}_lesion.png"),
    "beside with a double extension": ("{}.jpg", "{}.jpg.png"),
    "role in folder and name": ("images/image_{}.png", "masks/mask_{}.png"),
    "unknown words": ("Bilder/{}.png", "Masken/{}.png"),
    "unknown words, mask first": ("y/{}.png", "x/{}.png"),
    "images above masks": ("{}.jpg", "masks/{}.png"),
    "padding differs": ("images/t{}.tif", "masks/man_seg00{}.tif"),
    "folder for each": ("case_{}/image.png", "case_{}/mask.png"),
    "masks in subfolders": ("images/{}.png", "masks/part_{0}/{0}.png"),
    "upper case": ("IMAGES/{}.JPG", "MASKS/{}.PNG"),
    "accents and Chinese": ("données été/图像 {}.jpg", "données été/图像 {}_mask.png"),
    "KolektorSDD": ("kos01/Part{}.jpg", "kos01/Part{}_label.bmp"),
    "CVC-ClinicDB": ("Original/{}.tif", "Ground Truth/{}.tif"),
    "ISPRS Potsdam": ("2_Ortho_RGB/top_potsdam_2_{}_RGB.tif", "5_Labels_all/top_potsdam_2_{}_label.tif"),
    "LGG MRI": ("TCGA_CS_4941/TCGA_CS_4941_{}.tif", "TCGA_CS_4941/TCGA_CS_4941_{}_mask.tif"),
    "PH2": ("IMD{0}/IMD{0}_Dermoscopic_Image/IMD{0}.bmp", "IMD{0}/IMD{0}_lesion/IMD{0}_lesion.bmp"),
    "HC18": ("training_set/{}_HC.png", "training_set/{}_HC_Annotation.png"),
    "STARE": ("stare-images/im{}.ppm", "labels-ah/im{}.ah.ppm"),
    "CamVid, original": ("701_StillsRaw_full/0001TP_{}.png", "LabeledApproved_full/0001TP_{}_L.png"),
    "CamVid, fast.ai": ("images/0001TP_{}.png", "labels/0001TP_{}_P.png"),
    "nnU-Net": ("imagesTr/road_{}_0000.png", "labelsTr/road_{}.png"),
    "DAVIS": ("JPEGImages/480p/bear/{}.jpg", "Annotations/480p/bear/{}.png"),
    "SpaceNet with masks": ("PS-RGB/SN2_AOI_2_Vegas_PS-RGB_img{}.tif", "masks/mask_SN2_AOI_2_Vegas_img{}.tif"),
    "Lyft": ("dataA/CameraRGB/02_00_{}.png", "dataA/CameraSeg/02_00_{}.png"),
    "Chest X-ray": ("CXR_png/CHNCXR_{}_0.png", "masks/CHNCXR_{}_0_mask.png"),
    "Sen1Floods11": ("S2Hand/Bolivia_{}_S2Hand.tif", "LabelHand/Bolivia_{}_LabelHand.tif"),
    "ScanNet": ("scene0000_00/color/{}.jpg", "scene0000_00/label-filt/{}.png"),
}

WITH_SPLITS = {
    "split first": ("SPLIT/images/{}.jpg", "SPLIT/masks/{}.png", "train val test"),
    "mmseg": ("img_dir/SPLIT/{}.jpg", "ann_dir/SPLIT/{}.png", "train val test"),
    "ADE20K": ("ADE/images/SPLIT/ADE_{}.jpg", "ADE/annotations/SPLIT/ADE_{}.png", "training validation testing"),
    "CamVid, SegNet": ("SPLIT/{}.png", "SPLITannot/{}.png", "train val test"),
    "Massachusetts": ("tiff/SPLIT/{}_15.tiff", "tiff/SPLIT_labels/{}_15.tif", "train val test"),
    "Roboflow": ("SPLIT/{}_jpg.rf.3c52a74c54e.jpg", "SPLIT/{}_jpg.rf.3c52a74c54e_mask.png", "train valid test"),
    "LoveDA": ("SPLIT/Urban/images_png/{}.png", "SPLIT/Urban/masks_png/{}.png", "Train Val Test"),
    "UAVid": ("uavid_SPLIT/seq1/Images/{}.png", "uavid_SPLIT/seq1/Labels/{}.png", "train val test"),
    "FloodNet": ("SPLIT/SPLIT-org-img/{}.jpg", "SPLIT/SPLIT-label-img/{}_lab.png", "train val test"),
    "COCO-Stuff": ("images/SPLIT2017/{}.jpg", "annotations/SPLIT2017/{}.png", "train val test"),
    "KolektorSDD2": ("SPLIT/{}.png", "SPLIT/{}_GT.png", "train val test"),
    "ISIC 2018": (
        "ISIC2018_Task1-2_SPLIT_Input/ISIC_{}.jpg",
        "ISIC2018_Task1_SPLIT_GroundTruth/ISIC_{}_segmentation.png",
        "Training Validation Test",
    ),
}


def others(pattern, names=NUMBERS, values=COLOURS[:3]):
    """Another rendering of the labels, which must not be used."""
    for name in names:
        save(f"set/{pattern.format(name)}", np.array(values, np.uint8)[boxes(pattern + name, len(values))])


def follow_advice(message):
    """Survey with the config lines that a message gives."""
    lines = re.search(r"  data:\n(    images: .*\n    masks: .*)", message)[1]
    return surveyed(root=save("advised.yaml", f"data:\n    root: set\n{lines}\n"))


@pytest.mark.parametrize("layout", ONE_FOLDER_EACH)
def test_each_image_gets_its_own_mask(layout):
    truth = pairs(*ONE_FOLDER_EACH[layout])
    found = surveyed()
    assert_reads(found, truth)
    assert found.summary()["problems"] == []


@pytest.mark.parametrize("layout", WITH_SPLITS)
def test_splits_are_kept_though_names_repeat_in_them(layout):
    image, mask, splits = WITH_SPLITS[layout]
    truth = {}
    for split, count in zip(splits.split(), (4, 3, 2), strict=True):
        truth |= pairs(image.replace("SPLIT", split), mask.replace("SPLIT", split), NUMBERS[:count])
    found = surveyed()
    assert_reads(found, truth)
    assert found.summary()["splits"] == {"train": 4, "val": 3, "test": 2}


@pytest.mark.parametrize("layout", [name for name in ONE_FOLDER_EACH if name != "beside by extension"])
def test_orphans_are_reported_and_never_paired_with_each_other(layout):
    image, mask = ONE_FOLDER_EACH[layout]
    truth = pairs(image, mask)
    Path("set", image.format("001")).unlink()
    Path("set", mask.format("002")).unlink()
    found = surveyed()
    assert_reads(found, {image.format(name): truth[image.format(name)] for name in NUMBERS[2:]})
    assert f"1 image(s) have no label and are left out: {image.format('002')}" in said(found, "problems")
    assert mask.format("001") in said(found, "problems")


def test_a_folder_of_masks_is_not_given_to_another_folders_images():
    truth = pairs("a/images/{}.jpg", "a/masks/{}.png")
    others("b/masks/{}.png", ["008", "009"], (0, 255))
    photos("c/images/{}.jpg", ["008", "009"])
    assert_reads(surveyed(), truth)


def test_names_that_differ_only_in_role_words_or_separators_stay_apart():
    truth = pairs(names=["img_1", "photo_1", "class_1", "object_1", "1_2", "1-2", "1"])
    assert_reads(surveyed(), truth)


def test_flat_drawings_are_images_where_the_words_say_so():
    for name in NUMBERS:
        save(f"set/segmentation/{name}.png", COLOURS[boxes(name, 3)] + 50)
        save(f"set/segmentation/{name}_mask.png", boxes(name, 3))
    assert_reads(surveyed(), {f"segmentation/{name}.png": boxes(name, 3) for name in NUMBERS})


@pytest.mark.parametrize(("image", "mask"), [("png", "bmp"), ("bmp", "png"), ("png", "tif"), ("jpg", "png")])
def test_of_two_flat_files_of_one_name_the_coloured_one_is_the_image(image, mask):
    for name in NUMBERS:
        save(f"set/{name}.{image}", COLOURS[boxes(name, 3)] + 50)
        save(f"set/{name}.{mask}", boxes(name, 3))
    assert_reads(surveyed(), {f"{name}.{image}": boxes(name, 3) for name in NUMBERS})


def test_a_tag_that_may_be_a_class_is_pointed_out():
    truth = pairs(mask="masks/{}_cat.png", names="123") | pairs(mask="masks/{}_dog.png", names="456")
    assert "write {class}" in said(surveyed(), "notices")
    found = surveyed("data.images=images/{name}.jpg", "data.masks=masks/{name}_{class}.png")
    assert_reads(found, {file: mask * (1 + (file[7] in "456")) for file, mask in truth.items()})


def test_masks_whose_names_say_nothing_of_their_images_are_not_paired_by_order():
    photos("images/{}.jpg")
    others("masks/task-{0}-annotation-{0}-by-1-tag-Car-0.png", "12345", (0, 255))
    assert "5 mask(s) have no image" in said(surveyed(), "errors")
    assert "masks: truth/{name}.png" in said(surveyed(), "errors")


def test_system_litter_is_not_data():
    truth = pairs()
    for litter in (".DS_Store", "masks/._001.png", "images/Thumbs.db", "__MACOSX/images/001.jpg", ".git/x.png"):
        save(f"set/{litter}", b"\0\5\x16\7")
    Path("set/images/loop").symlink_to("..")
    found = surveyed()
    assert_reads(found, truth)
    assert found.summary()["problems"] == []


def test_kvasir_has_jpeg_masks_and_random_names():
    truth = pairs("images/{}.jpg", "masks/{}.jpg", HASHES, [(0, 0, 0), (255, 255, 255)])
    save("set/kavsir_bboxes.json", {name: {"height": 48, "bbox": []} for name in HASHES})
    found = surveyed()
    assert_reads(found, truth)
    assert found.coding.names == ["background", "foreground"]


@pytest.mark.parametrize("test_labels", [True, False])
def test_drive_is_read_from_the_first_annotator_and_not_from_the_field_of_view(test_labels):
    truth = pairs("training/images/{}_training.tif", "training/1st_manual/{}_manual1.gif", ["21", "22", "23"])
    photos("test/images/{}_test.tif", ["01", "02"])
    if test_labels:
        truth |= pairs("test/images/{}_test.tif", "test/1st_manual/{}_manual1.gif", ["01", "02"])
        others("test/2nd_manual/{}_manual2.gif", ["01", "02"], (0, 255))
    for name in ("21_training", "22_training", "23_training", "01_test", "02_test"):
        save(f"set/{name[3:]}/mask/{name}_mask.gif", np.pad(np.full((40, 56), 255, np.uint8), 4))
    found = surveyed()
    assert_reads(found, truth)
    assert "mask/" in said(found, "notices")


def test_isic_2017_has_superpixels_beside_its_images():
    truth = pairs("2017_Training_Data/ISIC_{}.jpg", "2017_Training_Part1_GroundTruth/ISIC_{}_segmentation.png")
    others("2017_Training_Data/ISIC_{}_superpixels.png")
    found = surveyed()
    assert_reads(found, truth)
    assert found.summary()["problems"] == []


def test_oxford_pets_has_trimaps_and_a_test_list():
    names = ["Abyssinian_1", "Abyssinian_10", "Bengal_1", "pug_1", "pug_2"]
    truth = pairs("pets/images/{}.jpg", "pets/annotations/trimaps/{}.png", names, (1, 2, 3))
    save("set/pets/annotations/trainval.txt", "".join(f"{name} 1 1 1\n" for name in names[:4]))
    save("set/pets/annotations/test.txt", "pug_2 26 2 17\n")
    found = surveyed("data.classes=[pet, background, border]")
    assert_reads(found, truth)
    assert [sample.file for sample in found.samples("test")] == ["pets/images/pug_2.jpg"]
    assert_reads(surveyed(), {file: mask + 1 for file, mask in truth.items()})


def test_carvana_has_gif_masks_and_a_test_split_without_labels():
    names = [f"{car}_{view:02}" for car in ("0cdf5b5d0ce1", "00087a6bd4dc") for view in (1, 2, 3)]
    truth = pairs("train/{}.jpg", "train_masks/{}_mask.gif", names, (0, 1), [(0, 0, 0), (255, 255, 255)])
    photos("test/0004d4463b50_{}.jpg")
    found = surveyed("data.unlabelled=background")
    assert_reads(found, truth)
    assert "5 image(s) of test have no label" in said(found, "problems")


def test_mvtec_keeps_all_defects_in_test_and_its_good_parts_have_no_masks():
    truth = {}
    for defect in ("broken_large", "contamination"):
        truth |= pairs(f"bottle/test/{defect}/{{}}.png", f"bottle/ground_truth/{defect}/{{}}_mask.png")
    good = {f"bottle/{split}/good/{name}.png": np.zeros(SHAPE) for split in ("train", "test") for name in NUMBERS}
    photos("{}", good)
    found = surveyed()
    assert_reads(found, truth)
    assert "10 image(s) have no label" in said(found, "problems")
    assert "`data.unlabelled: background`" in said(found, "problems")
    assert_reads(surveyed("data.unlabelled=background"), truth | good)


def test_deepglobe_names_its_colours_in_a_table():
    colours = [(0, 0, 0), (0, 255, 255), (255, 255, 0)]
    truth = pairs("train/{}_sat.jpg", "train/{}_mask.png", values=colours)
    photos("valid/{}_sat.jpg", ["900"])
    save("set/class_dict.csv", "name,r,g,b\nurban_land,0,255,255\nagriculture_land,255,255,0\nunknown,0,0,0\n")
    found = surveyed()
    assert_reads(found, truth)
    assert found.coding.names == ["unknown", "urban_land", "agriculture_land"]
    assert '`data.ignore: ["#000000"]`' in said(found, "notices")


def test_busi_has_a_further_mask_for_a_second_lesion():
    truth = pairs("benign/benign ({}).png", "benign/benign ({})_mask.png", "12345")
    second = np.zeros(SHAPE, bool)
    second[40:, 56:] = True
    save("set/benign/benign (4)_mask_1.png", second)
    truth["benign/benign (4).png"][second] = 1
    assert_reads(surveyed(), truth)


@pytest.mark.parametrize("values", [THREE, (0, 100, 200), COLOURS[:3]], ids=["indices", "levels", "colours"])
def test_a_further_mask_leaves_the_classes_of_the_first_as_they_are(values):
    truth = pairs("{}.jpg", "{}_mask.png", values=values)
    expected = surveyed().coding.names
    second = np.zeros(SHAPE, int)
    second[44:, 50:56], second[44:, 56:] = 1, 2
    save("set/004_mask_1.png", np.uint8(values)[second])
    truth["004.jpg"][second > 0] = second[second > 0]
    found = surveyed()
    assert found.coding.names == expected
    assert_reads(found, {f: np.uint8([0, 2, 1])[m] for f, m in truth.items()} if np.ndim(values) > 1 else truth)


def test_the_2018_data_science_bowl_has_a_mask_for_each_nucleus():
    for name in HASHES:
        save(f"set/stage1_train/{name}/images/{name}.png", photo(name))
        for index in (1, 2, 3):
            save(f"set/stage1_train/{name}/masks/{index}e7a{name[::-1]}.png", boxes(name, 4) == index)
    assert_reads(surveyed(), {f"stage1_train/{name}/images/{name}.png": boxes(name, 4) > 0 for name in HASHES})


def test_kitti_has_three_renderings_and_test_images_of_the_same_names():
    truth = pairs("training/image_2/{}_10.png", "training/semantic/{}_10.png", values=THREE)
    others("training/semantic_rgb/{}_10.png")
    others("training/instance/{}_10.png", values=(0, 9, 10))
    photos("testing/image_2/{}_10.png")
    assert_reads(surveyed(), truth)


def test_kitti_road_has_a_word_inside_its_masks_names():
    truth = pairs("training/image_2/um_{}.png", "training/gt_image_2/um_road_{}.png")
    truth |= pairs("training/image_2/uu_{}.png", "training/gt_image_2/uu_road_{}.png")
    assert_reads(surveyed(), truth)


@pytest.mark.parametrize(
    ("image", "mask", "colour"),
    [
        ("images/10k/train/{}.jpg", "labels/sem_seg/masks/train/{}.png", "labels/sem_seg/colormaps/train/{}.png"),
        ("seg/images/train/{}.jpg", "seg/labels/train/{}_train_id.png", "seg/color_labels/train/{}_train_color.png"),
        ("original_images/{}.jpg", "label_images_semantic/{}.png", "RGB_color_image_masks/{}.png"),
        ("JPEGImages/{}.jpg", "SegmentationClassPNG/{}.png", "SegmentationClassVisualization/{}.jpg"),
    ],
    ids=["BDD100K", "BDD100K 2018", "Semantic Drone", "LabelMe to VOC"],
)
def test_index_masks_are_preferred_to_their_coloured_copies(image, mask, colour):
    truth = pairs(image, mask, HASHES, THREE)
    others(colour, HASHES)
    assert_reads(surveyed(), truth)


def test_a_coloured_copy_does_not_stand_in_for_a_missing_mask():
    truth = pairs("JPEGImages/{}.jpg", "SegmentationClass/{}.png", values=THREE)
    others("SegmentationObject/{}.png")
    Path("set/SegmentationClass/001.png").unlink()
    del truth["JPEGImages/001.jpg"]
    assert_reads(surveyed(), truth)


def test_one_faulty_mask_is_reported_and_does_not_hand_the_set_to_the_coloured_copies():
    pairs("JPEGImages/{}.jpg", "SegmentationClass/{}.png", values=THREE)
    others("SegmentationObject/{}.png")
    save("set/SegmentationClass/001.png", b"")
    assert "SegmentationClass/001.png is not a readable image" in said(surveyed(), "errors")


def test_mapillary_has_two_versions_and_the_message_gives_lines_that_work():
    truth = {}
    for split in ("training", "validation"):
        truth |= pairs(split + "/images/{}.jpg", split + "/v1.2/labels/{}.png", HASHES, THREE, COLOURS)
        others(split + "/v1.2/instances/{}.png", HASHES, (0, 7, 9))
        others(split + "/v2.0/labels/{}.png", HASHES, THREE)
    for version, names, colours in (("1.2", "abc", COLOURS[:3]), ("2.0", "xyz", COLOURS[2:])):
        labels = [{"name": f"o--{n}", "readable": n, "color": c} for n, c in zip(names, colours.tolist(), strict=True)]
        save(f"set/config_v{version}.json", {"labels": labels})
    found = follow_advice(said(surveyed(), "errors"))
    assert_reads(found, truth)
    assert found.coding.names == ["a", "b", "c"]


def test_two_annotators_are_not_chosen_between_in_silence():
    truth = pairs("Image_{}L.jpg", "Image_{}L_1stHO.png")
    others("Image_{}L_2ndHO.png", values=(0, 255))
    assert_reads(follow_advice(said(surveyed(), "errors")), truth)


def test_two_images_for_one_mask_are_not_chosen_between_in_silence():
    truth = pairs("train/A/train_{}.png", "train/label/train_{}.png")
    photos("train/B/train_{}.png")
    assert_reads(follow_advice(said(surveyed(), "errors")), truth)


def test_a_mask_for_each_class_needs_a_class_field():
    for name in NUMBERS:
        save(f"set/images/{name}.jpg", photo(name))
        save(f"set/masks/car/{name}.png", boxes(name, 3) == 1)
        save(f"set/masks/traffic light/{name}.png", boxes(name, 3) == 2)
    assert "{class}" in said(surveyed(), "errors")
    found = surveyed("data.images=images/{name}.jpg", "data.masks=masks/{class}/{name}.png")
    assert_reads(found, {f"images/{name}.jpg": boxes(name, 3) for name in NUMBERS})
    assert found.coding.names == ["background", "car", "traffic light"]


def test_superviselys_machine_masks_are_used_and_its_side_by_side_pictures_are_not():
    truth = pairs("ds0/img/{}.jpg", "ds0/masks_machine/{}.png", values=[(0, 0, 0), (1, 1, 1), (2, 2, 2)])
    for name in NUMBERS:
        save(f"set/ds0/masks_human/{name}.png", photo(name, (48, 128)))
    save("set/obj_class_to_machine_color.json", {"bg": [0, 0, 0], "kiwi": [1, 1, 1], "lemon": [2, 2, 2]})
    found = surveyed()
    assert_reads(found, truth)
    assert found.coding.names == ["bg", "kiwi", "lemon"]


def test_labelmes_converted_folders_each_number_the_classes_in_their_own_way():
    truth = {}
    for name, order in zip(NUMBERS, ([0, 1, 2], [0, 2, 1]) * 3, strict=False):
        truth |= pairs("{}_json/img.png", "{}_json/label.png", [name], order, COLOURS)
        save(f"set/{name}_json/label_viz.png", photo(name))
        save(f"set/{name}_json/label_names.txt", "\n".join(np.array(["_background_", "cat", "dog"])[order]))
    found = surveyed()
    assert_reads(found, truth)
    assert found.coding.names == ["background", "cat", "dog"]


def test_cellpose_numbers_its_cells():
    truth = {}
    for count, name in enumerate(NUMBERS, 2):
        truth |= pairs("train/{}_img.png", "train/{}_masks.png", [name], range(count))
        save(f"set/train/{name}_img_flows.tif", photo(name).astype(np.float32)[..., 0])
    assert "data.instances: foreground" in said(surveyed(), "errors")
    assert_reads(surveyed("data.instances=foreground"), {file: mask > 0 for file, mask in truth.items()})


def test_a_lone_mask_goes_with_the_one_image_of_its_size():
    save("set/scene.tif", photo(1))
    save("set/other.tif", photo(2, (30, 30)))
    save("set/footprint_mask.tif", boxes(1))
    found = surveyed()
    assert {sample.file for sample in found.listing.samples} == {"scene.tif"}
    assert found.counts.sum(0).tolist() == np.bincount(boxes(1).ravel()).tolist()


@pytest.mark.parametrize(
    ("label", "advice"), [("{}.geojson", "gdal_rasterize"), ("{}.nii.gz", "slices"), ("{}.xml", "COCO")]
)
def test_labels_in_another_format_are_named_with_what_to_do(label, advice):
    photos("images/{}.tif")
    for name in NUMBERS:
        save(f"set/labels/{label.format(name)}", "{}")
    assert f"5 {label[2:]} file(s)" in said(surveyed(), "errors")
    assert advice in said(surveyed(), "errors")


@pytest.mark.parametrize(
    ("images", "masks"),
    [("p/{split}/{name}.jpg", "q/{split}/{name}-x.png"), ("p/*/*.jpg", "q/*/*-x.png"), ("p\\**/*.jpg", "./q/**/*-x.*")],
)
def test_a_config_can_name_the_patterns_outright(images, masks):
    truth = pairs("p/train/{}.jpg", "q/train/{}-x.png") | pairs("p/val/{}.jpg", "q/val/{}-x.png", ["001"])
    others("p/train/{}_mask.png")
    found = surveyed(f"data.images={images}", f"data.masks={masks}")
    assert_reads(found, truth)
    assert found.summary()["splits"] == {"train": 5, "val": 1}


def test_patterns_that_pair_nothing_say_what_each_matched():
    pairs()
    errors = said(surveyed("data.images=images", "data.masks=truth/*.png"), "errors")
    assert "matches 5 file(s) and data.masks (truth/*.png) 0" in errors


def test_exclude_leaves_files_out_and_a_pattern_that_matches_none_is_pointed_out():
    truth = pairs()
    pairs("old/images/{}.jpg", "old/masks/{}.png")
    found = surveyed("data.exclude=[old, odl]")
    assert_reads(found, truth)
    assert "data.exclude has odl" in said(found, "notices")


@given(
    st.lists(st.text("abgt019_- é", min_size=1, max_size=6).map(lambda name: f"x{name}"), min_size=1, unique=True),
    st.sampled_from([("images/{}.jpg", "masks/{}.png"), ("{}.jpg", "{}_mask.png"), ("s/img/{}.png", "s/ann/{}.png")]),
)
def test_any_names_pair_with_themselves(names, layout):
    shutil.rmtree("set", ignore_errors=True)
    pairs(*layout, names)
    samples = discover(load_segmentation_config("set").data).samples
    paired = {sample.file: sample.label.path.relative_to(Path("set").resolve()).as_posix() for sample in samples}
    assert paired == {layout[0].format(name): layout[1].format(name) for name in names}
