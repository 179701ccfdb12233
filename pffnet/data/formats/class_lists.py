"""Files beside the data that name its classes."""

import csv
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pffnet.config.loading import parse_yaml
from pffnet.data.formats.paths import folder_of, is_image, name_of, stem_of
from pffnet.data.marks import Mark
from pffnet.data.samples import ClassList
from pffnet.errors import PffnetError
from pffnet.files import read_text
from pffnet.images.drawing import hex_colour

MAX_BYTES = 1_000_000
_SUFFIX = r"\.(txt|csv|tsv|json|names|ya?ml)"
_SURE = re.compile(
    rf"(.*(class|categor|objectinfo|colou?r|label_?(map|names|list)).*|labels|obj){_SUFFIX}|data(set)?\.ya?ml"
)
_POSSIBLE = re.compile(rf"(meta|names|codes|legend|config.*|data|dataset){_SUFFIX}|.*\.ya?ml")  # often something else
_NAME_COLUMNS = ("readable", "name", "class_name", "class_names", "classname", "title", "class", "label", "category")
_VALUE_COLUMNS = ("pixel_value", "value", "id", "idx", "index", "class_id", "label_id")
_GAP = r"[\s:,;=]"
_SHAPE = re.compile(r"\d+(\s+-?\d\.[\de+-]*|\s+[01]){4,}")
_COLOUR = re.compile(r"#([0-9a-fA-F]{6})\b|(?<!\w)[(\[]?(\d+)[\s,;]+(\d+)[\s,;]+(\d+)(?![\w.])[)\]]?")


def read(root: Path, files: Sequence[str], labelled: Iterable[str] = ()) -> list[ClassList]:
    """Every file that lists classes, the shallowest first. One named after a `labelled` image is about that image."""
    lists, taken = [], {name for image in labelled for name in (name_of(image), stem_of(image))}
    files = [file for file in files if stem_of(file) not in taken]
    named = [file for file in files if any(p.fullmatch(name_of(file).casefold()) for p in (_SURE, _POSSIBLE))]
    for file in sorted(named, key=lambda file: (file.count("/"), not file.endswith(("yaml", "yml")))):
        path = root / file
        try:
            if path.is_file() and path.stat().st_size <= MAX_BYTES:
                marks, counted = _parse(path, read_text(path, MAX_BYTES))
                if marks or _SURE.fullmatch(path.name.casefold()):  # one that gives no names is worth a notice
                    lists.append(ClassList(file, marks, counted))
        except PffnetError as error:
            if _SURE.fullmatch(path.name.casefold()):
                raise PffnetError(f"{error} If it is no class list, add it to data.exclude.") from error
    return lists


def nearest(by_folder: dict[str, ClassList], file: str) -> ClassList | None:
    """The list in the innermost folder above `file` that has one."""
    folder = folder_of(file)
    while folder and folder not in by_folder:
        folder = folder_of(folder)
    return by_folder.get(folder)


def per_folder(lists: Sequence[ClassList]) -> dict[str, ClassList]:
    return {folder_of(one.file): one for one in reversed(lists) if one.marks}


def _parse(path: Path, text: str) -> tuple[list[Mark], bool]:
    """The classes, and whether their values are only their places in the file."""
    suffix = path.suffix.lower()
    lines = [line.strip() for line in text.splitlines() if line.strip().strip(' \t,;"')]
    lines = [line for line in lines if not line.startswith("#") or _COLOUR.match(line)]
    try:
        if suffix in (".yaml", ".yml"):
            return _from_tree(_yaml_names(text, path)), False
        if suffix == ".json":
            return _from_tree(json.loads(text)), False
        if (marks := _from_table(lines)) is not None:
            return marks, False
        if any(is_image(word) for line in lines[:3] for word in re.split(_GAP, line)):
            return [], False  # a table about the images
        if lines and _SHAPE.fullmatch(lines[0]):
            return [], False  # a YOLO file whose image is gone
        marks = _from_lines(lines)
        if marks or suffix in (".csv", ".tsv"):
            return marks, False
    except (ValueError, RecursionError, csv.Error) as error:
        raise PffnetError(f"{path} is not a readable class list: {error}.") from error
    names = [name.strip() for name in (re.split("[,;]", lines[0]) if len(lines) == 1 else lines)]
    return [Mark(index, None, name) for index, name in enumerate(n for n in names if n != "__ignore__")], True


def _yaml_names(text: str, path: Path) -> Any:
    tree = parse_yaml(text, path) if "names" in text else None
    return tree.get("names") if isinstance(tree, dict) else None


def _from_table(lines: list[str]) -> list[Mark] | None:
    """A table with a header that has a name column, and a value or colour column. None if there is no such header."""
    for start, line in enumerate(lines[:5]):
        delimiter = max(",;\t|", key=line.count)
        header, *rows = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True)
        columns = [re.sub(r"\W+", "_", column.strip().casefold()) for column in header]
        if sum(map(bool, columns)) > 1 and set(columns) & set(_NAME_COLUMNS) and not any(map(str.isdecimal, columns)):
            return _from_tree([dict(zip(columns, row, strict=False)) for row in rows])
    return None


def _from_lines(lines: list[str]) -> list[Mark]:
    """One class a line: its name, with its value or its colour before or after. Empty if the names are bare."""
    marks = []
    for index, line in enumerate(lines):
        if cvat := re.fullmatch(r"(.+?)\s*:\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)\s*:.*", line):
            marks.append(Mark(index, _colour(cvat.groups()[1:]), cvat[1]))
            continue
        colour = _COLOUR.search(line)
        rest = (line[: colour.start()] + " " + line[colour.end() :] if colour else line).strip(" \t:,;=")
        before, after = re.fullmatch(rf"(-?\d+)\.?{_GAP}+(.+)", rest), re.fullmatch(rf"(.+?){_GAP}+(-?\d+)", rest)
        value, name = before.groups() if before else after.groups()[::-1] if after else (None, rest)
        marks.append(Mark(int(value) if value else None, _colour(colour[0]) if colour else None, name.strip("\"' ")))
    told = [mark for mark in marks if mark.name and (mark.value is not None or mark.colour)]
    # One line may be a title. But in `class 1`, `class 2` the number is part of the name.
    plain = len({mark.name for mark in told}) < len(told) and not any(mark.colour for mark in told)
    return told if len(marks) - len(told) <= (len(told) > 1) and not plain else []


def _from_tree(tree: Any) -> list[Mark]:
    """A list of names or of records, or a mapping between names and values or colours."""
    if isinstance(tree, dict):
        for key in ("classes", "categories", "labels", "names", "id2label"):
            if isinstance(tree.get(key), list | dict):
                return _from_tree(tree[key])
        tree = [_record(key, item) for key, item in tree.items()]
    if not isinstance(tree, list):
        return []
    records = [item if isinstance(item, dict) else {"id": index, "name": item} for index, item in enumerate(tree)]
    return [mark for mark in map(_from_record, records) if mark.name and (mark.value is not None or mark.colour)]


def _record(key: str, item: Any) -> dict[str, Any]:
    if key.isdecimal():
        return {"id": key, **item} if isinstance(item, dict) else {"id": key, "name": item}
    return {"name": key, **item} if isinstance(item, dict) else {"name": key, "id": item, "color": item}


def _from_record(record: dict[str, Any]) -> Mark:
    name = next((record[key] for key in _NAME_COLUMNS if isinstance(record.get(key), str | int)), "")
    numbers = [number for key in _VALUE_COLUMNS if (number := _whole(record.get(key))) is not None]
    colour: Any = next((record[key] for key in ("color", "colour", "rgb", "hex") if key in record), None)
    for channels in ("rgb", ("red", "green", "blue")):
        if all(channel in record for channel in channels):
            colour = [record[channel] for channel in channels]
    return Mark(next(iter(numbers), None), _colour(colour), str(name).strip())


def _whole(cell: object) -> int | None:
    """A spreadsheet may write 2 as `2.0`, `2,0` or `2e0`."""
    try:
        number = float(str(cell).replace(",", "."))
    except ValueError:
        return None
    return int(number) if number.is_integer() else None


def _colour(given: Any) -> str | None:
    """From three numbers, or from text that holds them or a hex colour."""
    if isinstance(given, list | tuple):
        given = " ".join(str(_whole(channel)) for channel in given[:3])
    if not (isinstance(given, str) and (match := _COLOUR.search(given))):
        return None
    if match[1]:
        return f"#{match[1].upper()}"
    channels = [int(channel) for channel in match.groups()[1:]]
    return hex_colour(channels) if max(channels) < 256 else None
