"""The TU text format (Morris et al., 2020), from a folder or a zip."""

import io
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pffnet.errors import PffnetError, first_line, some
from pffnet.sagpool.graphs import MAX_NODES, Graph

MAX_BYTES = 2**30  # of one text file, unpacked
MAX_GRAPHS = 1_000_000
EDGES = "_A.txt"

_File = Path | zipfile.Path


@dataclass(frozen=True)
class GraphSet:
    name: str
    graphs: list[Graph]
    labels: list[str] | None
    """Each graph's class, if the set has a file of them."""


def read_tu(root: str | Path) -> GraphSet:
    """Read `NAME_A.txt` and `NAME_graph_indicator.txt`, and the graph labels, node labels and attributes beside them.

    The files count graphs and nodes from 1. Each `Graph` counts its own nodes from 0, in the files' order.
    """
    with _located(Path(root)) as (folder, name):
        indicator, label_file = folder / f"{name}_graph_indicator.txt", folder / f"{name}_graph_labels.txt"
        owners = _owners(indicator)
        order, sizes = owners.argsort(kind="stable"), np.bincount(owners)
        edges = _edges(folder / f"{name}{EDGES}", owners, order, sizes)
        x = _per_node(folder / f"{name}_node_attributes.txt", np.float32, order, sizes)
        node_labels = _per_node(folder / f"{name}_node_labels.txt", np.int64, order, sizes)
        labels = None
        if label_file.is_file():
            table = _table(label_file, np.int64, None, (len(sizes), "graphs"))
            if table.shape[1] > 1:
                raise PffnetError(
                    f"{label_file} has {table.shape[1]} columns, and a model learns one class for each graph. "
                    "Keep only the column to learn."
                )
            labels = [str(label) for label in table[:, 0]]
    graphs = [Graph.from_edges(*parts) for parts in zip(edges, x, node_labels, sizes.tolist(), strict=True)]
    return GraphSet(name, graphs, labels)


@contextmanager
def _located(root: Path) -> Iterator[tuple[_File, str]]:
    """The folder that holds the set's files, and the set's name."""
    if not root.exists():
        raise PffnetError(
            f"{root} does not exist. Give a TU set's zip or folder, or fetch a public one with "
            f"`pffnet download {root.stem}`."
        )
    try:
        if root.is_dir():
            found = _only([path.relative_to(root).as_posix() for path in root.rglob(f"*{EDGES}")], root)
            yield root / found.parent, found.name.removesuffix(EDGES)
        else:
            with zipfile.ZipFile(root) as archive:
                found = _only(archive.namelist(), root)
                yield zipfile.Path(archive, str(found).removesuffix(found.name)), found.name.removesuffix(EDGES)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise PffnetError(
            f"{root} cannot be read as a zip archive ({first_line(error)}). Give a TU set's zip or its folder."
        ) from error
    except OSError as error:
        raise PffnetError(f"{error.filename or root} cannot be read: {error.strerror}.") from error


def _only(names: list[str], root: Path) -> PurePosixPath:
    found = sorted(path for path in map(PurePosixPath, names) if path.name.endswith(EDGES) and path.name[0] != ".")
    if not found:
        raise PffnetError(f"{root} holds no NAME{EDGES}, the file of a TU set's edges. Give a TU set's zip or folder.")
    if len(found) > 1:
        raise PffnetError(f"{root} holds more than one TU set: {some(found)}. Give the folder of one.")
    return found[0]


def _owners(file: _File) -> NDArray[np.int64]:
    """Each node's graph, from 0."""
    owners = _table(file, np.int64, 1)[:, 0]
    if not 0 < len(owners) <= MAX_NODES:
        raise PffnetError(f"{file} lists {len(owners):,} nodes. A set must have from 1 to {MAX_NODES:,}.")
    _refuse_first(file, (owners < 1) | (owners > MAX_GRAPHS), f"graphs are numbered from 1 to at most {MAX_GRAPHS:,}")
    if (empty := np.flatnonzero(np.bincount(owners - 1) == 0)).size:
        raise PffnetError(f"{file} gives no node to graph {empty[0] + 1}. Number the graphs from 1, without gaps.")
    return owners - 1


def _edges(file: _File, owners: NDArray[Any], order: NDArray[Any], sizes: NDArray[Any]) -> list[NDArray[Any]]:
    """Each graph's edges, in its own node numbers. `order` lists the nodes graph by graph."""
    pairs = _table(file, np.int64, 2) - 1
    outside = ((pairs < 0) | (pairs >= len(owners))).any(1)
    _refuse_first(file, outside, f"nodes are numbered from 1 to {len(owners):,}, the lines of the graph indicator")
    first, second = owners[pairs].T
    _refuse_first(file, first != second, "the graph indicator puts these nodes in different graphs")
    local = order.argsort() - (sizes.cumsum() - sizes)[owners]
    return np.split(local[pairs[first.argsort(kind="stable")]], np.bincount(first, minlength=len(sizes)).cumsum()[:-1])


def _per_node(file: _File, dtype: type, order: NDArray[Any], sizes: NDArray[Any]) -> list[Any]:
    """Each graph's rows of a file that may be absent."""
    if not file.is_file():
        return [None] * len(sizes)
    table = _table(file, dtype, None, (len(order), "nodes"))
    _refuse_first(file, ~np.isfinite(table).all(1), "this is NaN, or too large a number")
    if dtype is np.int64 and table.shape[1] > 1:
        table = _joined(file, table)
    return np.split(table[order], sizes.cumsum()[:-1])


def _joined(file: _File, labels: NDArray[np.int64]) -> NDArray[np.int64]:
    """A node with several labels, as in Cuneiform, gets one for their combination: `3, 12` becomes 3012."""
    wrong = ((labels < 0) | (labels > 999)).any(1) | (labels.shape[1] > 5)
    _refuse_first(file, wrong, "a node's labels must be at most five, each from 0 to 999. Make the others attributes")
    return labels @ 1000 ** np.arange(labels.shape[1], dtype=np.int64)[::-1]


def _table(file: _File, dtype: type, columns: int | None, rows: tuple[int, str] | None = None) -> NDArray[Any]:
    """A row of numbers for each line. `rows` is how many there must be, and what each stands for."""
    text = _text(file)
    first = next(filter(None, _lines(text)), "")
    separator = next((mark for mark in ",;" if mark in first), None)  # None stands for tabs and spaces
    columns = columns or len(first.split(separator)) or 1
    parse = partial(_parse, dtype=dtype, columns=columns, separator=separator)
    table = parse(_lines(text))
    if table is None:
        kind = "whole number" if dtype is np.int64 else "number"
        between = {",": "commas", ";": "semicolons", None: "commas or spaces"}[separator]
        expected = f"one {kind}" if columns == 1 else f"{columns} {kind}s with {between} between them"
        lines = list(_lines(text))
        bad = _first_bad(lines, parse)
        raise PffnetError(f"{file}, line {bad + 1}: expected {expected}, not {lines[bad][:60]!r}.")
    if rows and len(table) != rows[0]:
        raise PffnetError(
            f"{file} has {len(table):,} lines, and the indicator has {rows[0]:,} {rows[1]}. Give a line for each."
        )
    return table


def _lines(text: str) -> Iterator[str]:
    """Without the empty cells that a spreadsheet leaves at their ends."""
    return (line.rstrip(" \t\n,;") for line in io.StringIO(text))


def _parse(lines: Iterable[str], dtype: type, columns: int, separator: str | None) -> NDArray[Any] | None:
    """Whole numbers are read as floats too, since NumPy and pandas write 1 as `1.0`."""
    try:
        with warnings.catch_warnings(action="ignore"):  # of an empty file, which is a set without edges, and of NaN
            numbers = np.loadtxt(lines, comments=None, delimiter=separator, quotechar='"', ndmin=2)
            table: NDArray[Any] = numbers.astype(dtype)
    except ValueError:
        return None
    if dtype is np.int64 and ((table != numbers) | (abs(numbers) >= 2**53)).any():
        return None
    return table.reshape(-1, columns) if not table.size or table.shape[1] == columns else None


def _first_bad(lines: list[str], parse: Callable[[list[str]], object]) -> int:
    """Found by halving, so that the parser itself judges the line and a large file takes no longer than reading it."""
    low, high = 0, len(lines)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if parse(lines[low:middle]) is None else (middle, high)
    return low


def _refuse_first(file: _File, wrong: NDArray[Any], cause: str) -> None:
    """Name the line of the first row that is `wrong`."""
    if wrong.any():
        number, line = [entry for entry in enumerate(_lines(_text(file)), 1) if entry[1]][wrong.argmax()]
        raise PffnetError(f"{file}, line {number} is {line[:60]!r}, but {cause}.")


def _text(file: _File) -> str:
    if not file.is_file():
        raise PffnetError(f"{file} is missing. A TU set needs it beside its edges.")
    size = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
    if size > MAX_BYTES:
        raise PffnetError(f"{file} is larger than the limit of {MAX_BYTES:,} bytes for a TU file.")
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise PffnetError(f"{file} is not UTF-8 text. Save it again with the encoding UTF-8.") from error
