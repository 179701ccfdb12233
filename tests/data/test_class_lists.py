"""Class names from the files beside the data."""

import pytest
from builders import COLOURS, assert_reads, pairs, said, save, surveyed

NAMES = ["background", "no", "traffic light"]
BY_VALUE = [
    ("classes.txt", "background\nno\ntraffic light\n"),
    ("class_names.txt", "\ufeffbackground\r\nno \r\ntraffic light\r\n\r\n"),
    ("labels.txt", "__ignore__\nbackground\nno\ntraffic light"),
    ("codes.txt", "background, no, traffic light"),
    ("classes.txt", "# value name\n2 traffic light\n0 background\n1 no\n"),
    ("classes.txt", "traffic light: 2\nbackground: 0\nno: 1\n"),
    ("classes.csv", "2,traffic light\n0,background\n1,no\n"),
    ("_classes.csv", "Pixel Value, Class\n0, background\n1, no\n2, traffic light"),
    ("_classes.csv", 'Exported classes;\n"Pixel Value";"Class"\n2,0;traffic light\n0;background\n1;no\n;\n'),
    ("_classes.csv", "Pixel Value,Class\n0e0,background\n1.0,no\n2E+00,traffic light"),
    ("dataset.json", {"labels": {"background": 0, "traffic light": 2, "no": 1}}),
    ("dataset.json", {"labels": {"0": "background", "1": "no", "2": "traffic light"}}),
    ("classes.json", NAMES),
    ("data.yaml", "names: [background, no, traffic light]"),
]
BY_COLOUR = [
    ("labelmap.txt", "# label:color_rgb:parts:actions\nbackground:0,0,0::\nno:128,0,0::\ntraffic light:0,128,0::\n"),
    ("label_colors.txt", "0 0 0\tbackground\n128 0 0\t\tno\n0 128 0\ttraffic light\n"),
    ("colors.txt", "background (0, 0, 0)\nno (128, 0, 0)\ntraffic light (0, 128, 0)\n"),
    ("colours.txt", "#000000 background\n#800000 no\n#008000 traffic light\n"),
    ("class_dict.csv", "name, r, g, b\nbackground, 0, 0, 0\nno, 128, 0, 0\ntraffic light, 0, 128, 0\n"),
    ("classes.csv", 'class,rgb\nbackground,"(0, 0, 0)"\nno,"(128, 0, 0)"\ntraffic light,"(0, 128, 0)"\n'),
    ("meta.json", {"classes": [{"title": "no", "color": "#800000"}, {"title": NAMES[2], "color": "#008000"}]}),
]


@pytest.mark.parametrize(("file", "content"), BY_VALUE)
def test_names_are_attached_by_value(file, content):
    truth = pairs(values=(0, 1, 2))
    save(f"set/{file}", content)
    found = surveyed()
    assert_reads(found, truth)
    assert found.coding.names == NAMES


@pytest.mark.parametrize("palette", [None, COLOURS])
@pytest.mark.parametrize(("file", "content"), BY_COLOUR)
def test_names_are_attached_by_colour(file, content, palette):
    truth = pairs(values=COLOURS[:3] if palette is None else (0, 1, 2), palette=palette)
    save(f"set/{file}", content)
    found = surveyed()
    assert_reads(found, truth)
    assert found.coding.names[1:] == NAMES[1:]


def test_colours_that_the_masks_do_not_have_give_no_names():
    pairs(values=COLOURS[:3])
    save("set/classes.json", {"water": "#50E3C2", "land": "#F5A623", "road": "#800000"})
    assert surveyed().coding.names == ["#000000", "road", "#008000"]
    assert "classes.json has no class with the colour #008000" in said(surveyed(), "notices")


def test_a_colour_tables_black_does_not_name_the_index_0():
    truth = pairs(values=(0, 1, 2))
    save("set/class_dict.csv", "name,r,g,b\nSky,128,128,128\nRoad,128,64,128\nVoid,0,0,0\n")
    assert_reads(surveyed(), truth)


@pytest.mark.parametrize("values", [(0, 1), (0, 255)])
def test_a_lone_name_is_not_given_to_the_background(values):
    pairs(values=values)
    save("set/classes.txt", "crack\n")
    assert surveyed().coding.names == ["background", "foreground"]


def test_bare_names_that_are_one_short_wait_for_the_config_to_say_why():
    pairs(values=(0, 1, 2))
    save("set/classes.txt", "cat\ndog\n")
    found = surveyed()
    assert found.coding.names == ["0", "1", "2"]
    assert '`data.classes: [background, "cat", "dog"]`' in said(found, "notices")
    assert surveyed("data.ignore=2").coding.names == ["cat", "dog"]


def test_a_number_that_is_part_of_a_name_is_no_value():
    pairs(values=(0, 1, 2))
    save("set/classes.txt", "grade 3\ngrade 1\ngrade 2\n")
    assert surveyed().coding.names == ["grade 3", "grade 1", "grade 2"]


def test_void_is_void_in_a_scene_but_may_be_a_defect_beside_a_background():
    pairs(values=(0, 1, 2))
    save("set/classes.txt", "sky\nroad\nVoid\n")
    assert surveyed().coding.names == ["sky", "road"]
    save("set/classes.txt", "background\ncrack\nvoid\n")
    assert surveyed().coding.names == ["background", "crack", "void"]
    assert "`data.ignore: [2]`" in said(surveyed(), "notices")


def test_a_table_about_the_images_and_broken_files_of_other_tools_are_no_class_lists():
    pairs(values=(0, 1, 2))
    save("set/labels.txt", "001.jpg 0\n002.jpg 1\n003.jpg 2\n")
    save("set/meta.json", "{")
    save("set/data.csv", "Größe".encode("latin-1"))
    found = surveyed()
    assert (found.coding.names, found.listing.errors) == (["0", "1", "2"], [])


def test_a_class_list_in_another_encoding_is_refused_with_the_cause():
    pairs(values=(0, 1, 2))
    save("set/classes.txt", "Hintergrund\nStraße\nTür\n".encode("cp1252"))
    assert "classes.txt is not UTF-8 text" in said(surveyed(), "errors")


def test_names_from_the_files_can_be_merged_and_ignored_in_the_config():
    truth = pairs(values=(0, 1, 2, 3))
    save("set/classes.txt", "background\ncar\nbus\nblur\n")
    found = surveyed("data.classes=[background, {vehicle: [car, bus]}]", "data.ignore=blur")
    assert_reads(found, {file: (mask > 0) + 254 * (mask == 3) for file, mask in truth.items()})


def test_a_file_about_one_image_is_no_class_list():
    pairs(names=["class_1", "color_2", "x"], values=(0, 1, 2))
    save("set/images/class_1.json", {"day": 0, "camera": 1, "lens": 2})
    assert surveyed().coding.names == ["0", "1", "2"]
