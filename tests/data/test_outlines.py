"""Labels that are stored as shapes: COCO, LabelMe, YOLO, CVAT XML, Label Studio and Supervisely."""

import base64
import io
import unicodedata
import zlib
from itertools import groupby

import numpy as np
import pytest
from builders import NUMBERS, SHAPE, assert_reads, labels_of, photo, photos, pixels_of, said, save, surveyed
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as rle

HEIGHT, WIDTH = SHAPE
BIG, SMALL = (8, 6, 40, 36), (16, 12, 24, 24)  # left, top, right, bottom
EDGES = 0.03  # tools differ on whether the pixels under a polygon's right and lower edges are inside


def corners(box):
    left, top, right, bottom = box
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def painted(*layers):
    mask = np.zeros(SHAPE, np.uint8)
    for (left, top, right, bottom), index in layers:
        mask[top:bottom, left:right] = index
    return mask


def runs_of(inside):
    flat = inside.astype(bool).ravel().tolist()
    return [0] * flat[0] + [len(list(run)) for _, run in groupby(flat)]


def png_of(image, **options):
    image.save(content := io.BytesIO(), "PNG", **options)
    return content.getvalue()


def coco(files, outlines=None, categories=((3, "plate"), (7, "egg"))):
    outlines = outlines or [(7, [np.ravel(corners(SMALL)).tolist()]), (3, [np.ravel(corners(BIG)).tolist()])]
    return {
        "images": [{"id": i, "file_name": file, "height": HEIGHT, "width": WIDTH} for i, file in enumerate(files)],
        "annotations": [
            {"image_id": i, "category_id": category, "segmentation": outline, "bbox": [0, 0, 1, 1]}
            for i in range(len(files))
            for category, outline in outlines
        ],
        "categories": [{"id": number, "name": name} for number, name in categories],
    }


def labelme(image, shapes=(("plate", BIG), ("egg", SMALL))):
    drawn = [{"label": label, "points": corners(box), "shape_type": "polygon"} for label, box in shapes]
    return {"shapes": drawn, "imagePath": image, "imageHeight": HEIGHT, "imageWidth": WIDTH}


def yolo(shapes=((1, SMALL), (0, BIG))):
    lines = [[index, *(np.array(corners(box)) / (WIDTH, HEIGHT)).ravel()] for index, box in shapes]
    return "".join(" ".join(map(str, line)) + "\n" for line in lines)


FILES = [f"{name}.jpg" for name in NUMBERS]
EGG_ON_PLATE = painted((BIG, 1), (SMALL, 2))
NAMES = ["background", "plate", "egg"]


@pytest.mark.parametrize(
    ("annotations", "folder", "recorded"),
    [
        ("annotations/instances_SPLIT2017.json", "SPLIT2017/", ""),
        ("SPLIT/_annotations.coco.json", "SPLIT/", ""),
        ("annotations/instances_SPLIT.json", "images/SPLIT/", ""),
        ("SPLIT/result.json", "SPLIT/images/", "..\\..\\media\\upload\\"),
    ],
    ids=["COCO", "Roboflow", "CVAT", "Label Studio"],
)
def test_coco_polygons_are_drawn_with_small_objects_on_top(annotations, folder, recorded):
    truth = {}
    for split, count in (("train", 3), ("val", 2)):
        photos(folder.replace("SPLIT", split) + "{}", FILES[:count])
        save("set/" + annotations.replace("SPLIT", split), coco([recorded + file for file in FILES[:count]]))
        truth |= {folder.replace("SPLIT", split) + file: EGG_ON_PLATE for file in FILES[:count]}
    found = surveyed()
    assert_reads(found, truth)
    assert (found.coding.names, found.summary()["splits"]) == (NAMES, {"train": 3, "val": 2})


@given(st.integers(0, 1000), st.booleans())
def test_coco_runs_give_back_any_mask(seed, compressed):
    inside = photo(seed)[..., 0] > 125
    counts = rle.encode(np.asfortranarray(inside, np.uint8))["counts"].decode() if compressed else runs_of(inside.T)
    photos("{}", FILES)
    save("set/a.json", coco(FILES, [(3, {"size": SHAPE, "counts": counts})]))
    assert_reads(surveyed(), dict.fromkeys(FILES, inside))


@pytest.mark.parametrize(
    "box", [(0, 0, 1, 1), (63, 47, 64, 48), (0, 0, 64, 48), (5, 0, 9, 48), (0, 20, 64, 21), (0, 0, 0, 0)], ids=str
)
def test_a_coco_mask_keeps_its_place_at_the_edges_of_the_image(box):
    counts = rle.encode(np.asfortranarray(painted((box, 1))))["counts"].decode()
    photos("{}", FILES)
    outlines = [(3, {"size": SHAPE, "counts": counts}), (7, [np.ravel(corners(SMALL)).tolist()])]
    save("set/a.json", coco(FILES, outlines))
    layers = sorted([(box, 1), (SMALL, 2)], key=lambda layer: -np.count_nonzero(painted(layer)))
    assert_reads(surveyed(), dict.fromkeys(FILES, painted(*layers)))


@pytest.mark.filterwarnings("ignore:__array__ implementation")  # pycocotools on NumPy 2
@given(st.integers(0, 1000))
def test_coco_polygons_cover_the_pixels_that_pycocotools_gives(seed):
    objects = np.random.default_rng(seed).uniform(-10, 70, (3, 2, 8)).round(1).tolist()  # each in two parts
    photos("{}", FILES)
    save("set/a.json", coco(FILES, [(3, rings) for rings in objects]))
    inside = np.any([rle.decode(rle.frPyObjects(rings, *SHAPE)).any(2) for rings in objects], 0)
    assert_reads(surveyed(), dict.fromkeys(FILES, inside))


def test_coco_ids_match_as_text_or_number_and_names_in_any_unicode_form():
    files = [f"é{file}" for file in FILES]
    photos("{}", [unicodedata.normalize("NFD", file) for file in files])
    content = coco(files)
    for entry in content["annotations"]:
        entry.update(image_id=str(entry["image_id"]), category_id=float(entry["category_id"]))
    save("set/a.json", content)
    assert pixels_of(surveyed())["egg"] == 5 * 8 * 12


def test_roboflows_heading_category_is_no_class():
    photos("{}", FILES)
    content = coco(FILES, categories=((0, "breakfast"), (3, "plate"), (7, "egg")))
    for entry in content["categories"]:
        entry["supercategory"] = "breakfast" if entry["id"] else "none"
    save("set/a.json", content)
    assert surveyed().coding.names == NAMES


def test_coco_reports_absent_images_unlisted_images_and_boxes():
    photos("{}", [*FILES[1:], "extra.jpg"])
    content = coco(FILES)
    content["annotations"][-1]["segmentation"] = []
    save("set/a.json", content)
    problems = said(surveyed(), "problems")
    assert "are absent: 001.jpg" in problems
    assert "no label and are left out: extra.jpg" in problems
    assert "1 shape(s) in a.json are no polygon or mask" in problems


@pytest.mark.parametrize(
    ("outline", "category", "cause"),
    [
        ([], 3, "only boxes"),
        ([[1, 2, 3, 4, 5, "x"]], 3, "not valid COCO"),
        ([[1, 2, 3, 4, 5, 1e12]], 3, "within 1,000,000"),
        ({"size": SHAPE, "counts": [5, 10**6]}, 3, "do not add up"),
        ({"size": SHAPE, "counts": "55"}, 3, "do not add up"),
        ({"size": SHAPE, "counts": "5oooooooooooooooooo"}, 3, "do not add up"),
        ({"size": SHAPE, "counts": ""}, 3, "not valid COCO"),
        ({"size": [10, 10], "counts": [50, 50]}, 3, "is 10x10, but its image is 64x48"),
        ([[1, 2, 3, 4, 5, 9]], 4, "category_id 4"),
    ],
)
def test_faulty_coco_is_refused_with_its_cause(outline, category, cause):
    photos("{}", FILES)
    save("set/a.json", coco(FILES, [(category, outline)]))
    assert cause in said(surveyed(), "errors")
    assert "a.json" in said(surveyed(), "errors")


def test_a_coco_category_without_a_name_is_refused():
    photos("{}", FILES)
    save("set/a.json", coco(FILES, categories=((3, ""), (7, "egg"))))
    assert "a.json is not valid COCO: a label has no name" in said(surveyed(), "errors")


def test_an_absent_images_shapes_do_not_go_to_its_namesake():
    photos("{}", ["b/1.jpg", "b/2.jpg", "train/3.jpg", "val/4.jpg"])
    content = coco(["a/1.jpg", "b/1.jpg", "b/2.jpg"])
    del content["annotations"][0]
    save("set/all.json", content)
    save("set/a_val.json", coco(["3.jpg", "4.jpg"]))
    assert_reads(surveyed(), dict.fromkeys(["b/1.jpg", "b/2.jpg", "val/4.jpg"], EGG_ON_PLATE))


def test_data_annotations_chooses_among_coco_files():
    photos("{}", FILES)
    save("set/a.json", coco(FILES))
    save("set/b.json", coco(FILES, categories=((3, "x"), (7, "y"))))
    assert "data.annotations" in said(surveyed(), "problems")
    assert surveyed("data.annotations=b.json").coding.names == ["background", "x", "y"]
    assert "matches no file" in said(surveyed("data.annotations=c.json"), "errors")


@pytest.mark.parametrize("place", ["images/{}.json", "annotations/{}.json", "from Kim/{}.json"])
def test_labelme_finds_its_image_though_the_recorded_path_is_stale(place):
    photos("images/{}.jpg")
    for name in NUMBERS:
        save("set/" + place.format(name), labelme("D:\\old\\photo.jpg", [("a", BIG), ("b", SMALL)]))
    assert_reads(surveyed(), {f"images/{file}": EGG_ON_PLATE for file in FILES}, EDGES)


def test_labelme_draws_each_kind_of_shape():
    patch = base64.b64encode(png_of(Image.fromarray(np.eye(6, dtype=bool)))).decode()
    shapes = {
        "rectangle": {"points": [[29, 19], [10, 10]]},
        "circle": {"points": [[60, 60], [60, 80]]},
        "line": {"points": [[100, 10], [100, 59]]},
        "linestrip": {"points": [[130, 10], [130, 40], [130, 69]]},
        "point": {"points": [[20, 100]]},
        "mask": {"points": [[100, 100], [105, 105]], "mask": patch},
    }
    for name in NUMBERS:
        save(f"set/{name}.jpg", photo(name, (120, 160)))
        save(f"set/{name}.json", {"shapes": [{"label": k, "shape_type": k, **shape} for k, shape in shapes.items()]})
    areas = {"rectangle": 200, "circle": np.pi * 20.5**2, "line": 500, "linestrip": 600, "point": 95, "mask": 6}
    pixels = pixels_of(surveyed())
    assert {name: pixels[name] / 5 for name in areas} == pytest.approx(areas, rel=0.04)


def test_labelmes_ignore_label_is_void():
    photos("{}.jpg")
    for name in NUMBERS:
        save(f"set/{name}.json", labelme(f"{name}.jpg", [("a", BIG), ("__ignore__", SMALL)]))
    assert_reads(surveyed(), dict.fromkeys(FILES, painted((BIG, 1), (SMALL, 255))), EDGES)


def test_good_parts_without_a_labelme_file_are_counted_and_one_line_makes_them_background():
    photos("{}.jpg")
    for file in FILES[:3]:
        save(f"set/{file[:3]}.json", labelme(file, [("scratch", BIG)]))
    problems = said(surveyed(), "problems")
    assert "2 image(s) have no label" in problems
    assert "`data.unlabelled: background`" in problems
    truth = {file: painted((BIG, int(file in FILES[:3]))) for file in FILES}
    assert_reads(surveyed("data.unlabelled=background"), truth, EDGES)


def test_masks_exported_beside_shapes_are_not_taken_for_good_parts():
    photos("{}.jpg")
    for name in NUMBERS:
        save(f"set/{name}.json", labelme(f"{name}.jpg"))
        save(f"set/{name}.png", EGG_ON_PLATE)
    found = surveyed("data.unlabelled=background")
    assert sorted(labels_of(found)) == FILES
    assert "also holds image and mask files" in said(found, "notices")


def test_a_broken_labelme_file_and_one_of_another_size_are_both_named():
    photos("{}.jpg")
    for name in NUMBERS:
        save(f"set/{name}.json", labelme(f"{name}.jpg"))
    save("set/002.json", '{"shapes": [')
    save("set/004.json", labelme("004.jpg") | {"imageWidth": 640})
    errors = said(surveyed(), "errors")
    assert "002.json is not valid JSON" in errors
    assert "004.json is 640x48, but its image is 64x48" in errors


def test_shapes_drawn_on_a_photo_as_stored_turn_with_it():
    (exif := Image.Exif())[0x0112] = 6  # shown after a quarter turn clockwise
    for file in FILES:
        save(f"set/{file}", photo(file), exif=exif)
    save("set/a.json", coco(FILES))
    assert_reads(surveyed(), dict.fromkeys(FILES, np.rot90(EGG_ON_PLATE, -1)))


@pytest.mark.parametrize(
    ("image", "label", "names", "text"),
    [
        ("train/images/{}.jpg", "train/labels/{}.txt", "data.yaml", "nc: 2\nnames: ['plate', 'egg']\n"),
        ("images/train/{}.jpg", "labels/train/{}.txt", "breakfast.yaml", "names:\n  1: egg\n  0: plate\n"),
        ("images/{}.jpg", "labels/{}.txt", "classes.txt", "plate\r\negg\r\n"),
        ("obj_train_data/{}.jpg", "obj_train_data/{}.txt", "obj.names", "plate\negg"),
    ],
    ids=["Roboflow", "Ultralytics", "Label Studio", "Darknet"],
)
def test_yolo_gets_a_background_and_an_empty_file_is_an_image_with_no_objects(image, label, names, text):
    photos(image)
    for name in NUMBERS:
        save("set/" + label.format(name), "" if name == "005" else yolo())
    save(f"set/{names}", text)
    found = surveyed()
    assert_reads(found, {image.format(name): EGG_ON_PLATE * (name != "005") for name in NUMBERS}, EDGES)
    assert (found.coding.names, found.listing.problems) == (NAMES, [])


def test_yolo_without_names_takes_them_from_the_config_in_order():
    photos("images/{}.jpg")
    for name in NUMBERS:
        save(f"set/labels/{name}.txt", yolo())
    assert surveyed().coding.names == ["background", "0", "1"]
    for classes in ("[plate, egg]", "[background, plate, egg]"):
        found = surveyed(f"data.classes={classes}")
        assert_reads(found, {f"images/{file}": EGG_ON_PLATE for file in FILES}, EDGES)
        assert found.coding.names == NAMES


def test_yolo_exports_put_together_keep_their_own_numbering():
    for part, names, shapes in (
        ("a", "plate, egg", ((1, SMALL), (0, BIG))),
        ("b", "egg, plate", ((0, SMALL), (1, BIG))),
    ):
        photos(part + "/images/{}.jpg")
        save(f"set/{part}/data.yaml", f"names: [{names}]")
        for name in NUMBERS:
            save(f"set/{part}/labels/{name}.txt", yolo(shapes))
    assert_reads(surveyed(), {f"{part}/images/{file}": EGG_ON_PLATE for part in "ab" for file in FILES}, EDGES)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("0 0.5 0.5 0.2 0.2", "is a box"),
        ("0 10 10 40 10 40 30", "from 0 to 1"),
        ("0 0.1 0.1 0.4 0.1 0.4", "three or more points"),
        ("0 0.1 0.1 0.4 0.1 0.4 nan", "not a number"),
        ("5 0.1 0.1 0.4 0.1 0.4 0.4", "has class 5, but only 2"),
    ],
)
def test_a_faulty_yolo_line_is_named(line, cause):
    photos("images/{}.jpg")
    save("set/data.yaml", "names: [plate, egg]")
    for name in NUMBERS:
        save(f"set/labels/{name}.txt", yolo() + line * (name == "003"))
    assert "003.txt, line 3," in said(surveyed(), "errors")
    assert cause in said(surveyed(), "errors")


def test_cvat_xml_has_polygons_and_masks_in_their_z_order():
    photos("images/{}.jpg")
    egg = np.tri(12, 8, dtype=bool)
    shapes = (
        f'<mask label="egg" rle="{str(runs_of(egg))[1:-1]}" left="16" top="12" width="8" height="12" z_order="1"/>'
        '<polygon label="plate" points="8.0,6.0;39.0,6.0;39.0,35.0;8.0,35.0" z_order="0"/>'
        '<box label="egg" xtl="1" ytl="1" xbr="5" ybr="5"/>'
    )
    labels = "<meta><job><labels><label><name>plate</name></label><label><name>egg</name></label></labels></job></meta>"
    images = "".join(f'<image name="{file}" width="64" height="48">{shapes}</image>' for file in FILES)
    save("set/annotations.xml", f"<annotations>\n  <version>1.1</version>{labels}{images}</annotations>")
    expected = painted((BIG, 1))
    expected[12:24, 16:24][egg] = 2
    found = surveyed()
    assert_reads(found, {f"images/{file}": expected for file in FILES})
    assert found.coding.names == NAMES
    assert "5 shape(s) in annotations.xml are no polygon or mask" in said(found, "problems")


def test_label_studio_has_polygons_and_brush_strokes_and_prefixes_its_uploads():
    photos("{}.jpg")
    values = np.repeat(painted((SMALL, 255)).ravel(), 4).tolist()
    # The header: the count, 8-bit words, and run lengths of 3, 4, 8 or 16 bits. Then one literal, and repeats.
    bits = f"{len(values):032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}" + f"0{0:02b}{0:03b}{values[0]:08b}"
    bits += "".join(f"111{len(list(run)) - 1:016b}{value:08b}" for value, run in groupby(values[1:]))
    packed = np.packbits([int(bit) for bit in bits]).tolist()
    regions = {
        "polygonlabels": {"points": (np.array(corners(BIG)) / (WIDTH, HEIGHT) * 100).tolist(), "polygonlabels": ["a"]},
        "brushlabels": {"format": "rle", "rle": packed, "brushlabels": ["b"]},
    }
    size = {"original_width": WIDTH, "original_height": HEIGHT, "from_name": "tag"}
    done = [{"result": [{"type": kind, "value": value, **size} for kind, value in regions.items()]}]
    tasks = [{"annotations": done, "data": {"image": f"/data/upload/1/3fa85f64-{file}"}} for file in FILES[:4]]
    save("set/project-1.json", [*tasks, {"annotations": [], "data": {"image": "/data/local-files/?d=005.jpg"}}])
    found = surveyed()
    assert_reads(found, dict.fromkeys(FILES[:4], EGG_ON_PLATE), EDGES)
    assert pixels_of(found)["b"] == 4 * 8 * 12


def test_supervisely_has_polygons_with_holes_and_bitmaps():
    photos("ds0/img/{}.jpg")
    patch = Image.fromarray(np.tri(12, 8, dtype=np.uint8))
    patch.putpalette([0, 0, 0, 255, 255, 255])
    bitmap = {"data": base64.b64encode(zlib.compress(png_of(patch, transparency=0))).decode(), "origin": [50, 30]}
    ring = {"exterior": corners((8, 6, 39, 35)), "interior": [corners((16, 12, 23, 23))]}
    objects = [
        {"classTitle": "a", "geometryType": "polygon", "points": ring},
        {"classTitle": "b", "geometryType": "bitmap", "bitmap": bitmap},
    ]
    for file in FILES:
        save(f"set/ds0/ann/{file}.json", {"size": {"height": HEIGHT, "width": WIDTH}, "objects": objects})
    expected = painted((BIG, 1), (SMALL, 0))
    expected[30:42, 50:58] = 2 * np.tri(12, 8)
    assert_reads(surveyed(), {f"ds0/img/{file}": expected for file in FILES})


def test_shapes_are_merged_renamed_and_made_void_by_their_labels():
    photos("{}", FILES)
    save("set/a.json", coco(FILES))
    merged = surveyed("data.classes={table: background, food: [plate, egg]}")
    assert_reads(merged, dict.fromkeys(FILES, EGG_ON_PLATE > 0))
    assert merged.coding.names == ["table", "food"]
    assert_reads(surveyed("data.ignore=egg"), dict.fromkeys(FILES, painted((BIG, 1), (SMALL, 255))))
    assert "has the label egg, which is none of the 2 classes" in said(surveyed("data.classes=[bg, plate]"), "errors")


@pytest.mark.parametrize("listed", [True, False])
def test_yolo_files_are_no_class_lists_whatever_their_names(listed):
    names = ["color_1", "classroom", "x"]
    photos("images/{}.jpg", names)
    for name in [*names, "colour_of_no_image"]:
        save(f"set/labels/{name}.txt", yolo())
    save("set/data.yaml", "names: [plate, egg]" * listed)
    found = surveyed()
    assert_reads(found, {f"images/{name}.jpg": EGG_ON_PLATE for name in names}, EDGES)
    assert found.coding.names == (NAMES if listed else ["background", "0", "1"])


def test_a_coco_file_is_no_split_for_a_word_in_its_name():
    for name in ("blood_test", "urine"):
        photos(name + "/{}", FILES)
        save(f"set/{name}.json", coco([f"{name}/{file}" for file in FILES]))
    assert [sample.split for sample in surveyed().listing.samples] == [None] * 10


@pytest.mark.parametrize("tool", ["CVAT", "Label Studio"])
def test_an_ellipse_is_turned_clockwise(tool):
    photos("{}", FILES)
    if tool == "CVAT":
        shape = '<ellipse label="egg" cx="32" cy="24" rx="20" ry="6" rotation="45"/>'
        images = "".join(f'<image name="{file}">{shape}</image>' for file in FILES)
        save("set/annotations.xml", f"<annotations><version>1.1</version>{images}</annotations>")
    else:
        value = {"x": 50, "y": 50, "radiusX": 31.25, "radiusY": 12.5, "rotation": 45, "ellipselabels": ["egg"]}
        save("set/a.json", [studio_task(file, {"value": value}) for file in FILES])
    y, x = np.mgrid[:HEIGHT, :WIDTH] + 0.5 - np.reshape([24, 32], (2, 1, 1))
    assert_reads(surveyed(), dict.fromkeys(FILES, ((x + y) / 20) ** 2 + ((x - y) / 6) ** 2 <= 2), EDGES)


def studio_task(file, *results):
    common = {"original_width": WIDTH, "original_height": HEIGHT, "from_name": "tag"}
    return {"annotations": [{"result": [common | result for result in results]}], "data": {"image": file}}


def test_label_studio_has_tasks_without_annotations_and_regions_whose_label_is_apart_or_absent():
    photos("{}", FILES)
    big, small = ({"points": (np.array(corners(box)) / (WIDTH, HEIGHT) * 100).tolist()} for box in (BIG, SMALL))
    results = [
        {"id": "a", "type": "polygon", "value": big},
        {"id": "a", "type": "labels", "value": big | {"labels": ["plate"]}},
        {"id": "b", "type": "polygonlabels", "value": small | {"polygonlabels": []}},
    ]
    waiting = [{"data": {"image": "005.jpg"}}, {"annotations": [], "data": {"image": "005.jpg"}}] * 1000
    save("set/a.json", waiting + [studio_task(file, *results) for file in FILES[:4]])
    found = surveyed()
    assert_reads(found, dict.fromkeys(FILES[:4], painted((BIG, 1), (SMALL, 255))), EDGES)
    assert "4 image(s) in a.json have a region with no label" in said(found, "problems")
    assert "no polygon or mask" not in said(found, "problems")


def test_superviselys_points_are_reported_and_do_not_stop_training():
    photos("img/{}", FILES)
    plate = {"classTitle": "plate", "geometryType": "polygon", "points": {"exterior": corners(BIG)}}
    point = {"classTitle": "crumb", "geometryType": "point", "points": {"exterior": [[3, 3]]}}
    for file in FILES:
        objects = [plate, point] if file == "002.jpg" else [plate]
        save(f"set/ann/{file}.json", {"size": {"height": HEIGHT, "width": WIDTH}, "objects": objects})
    found = surveyed()
    assert_reads(found, {f"img/{file}": painted((BIG, 1)) for file in FILES}, EDGES)
    assert "count as background: img/002.jpg." in said(found, "problems")
