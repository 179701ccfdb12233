"""Graphs from TU files and from Python."""

import re
import shutil
import zipfile
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Data

from pffnet.errors import PffnetError
from pffnet.sagpool import Graph, read_tu, tu
from pffnet.sagpool.features import Encoder, Features

GRAPHS = [(3, [(0, 1), (2, 1)]), (1, []), (2, [(0, 1), (1, 0), (1, 1)])]
EDGES = [[[0, 1], [1, 2]], [], [[0, 1]]]
NODE_LABELS = [[7, -2, 7], [7], [30, -2]]
ATTRIBUTES = [[[0.5, 2], [1.5, 2], [2.5, 2]], [[3.5, 2]], [[4.5, 2], [5.5, 2]]]


@pytest.fixture
def folder(tmp_path, write_tu):
    return write_tu(tmp_path / "données [1]", GRAPHS, [1, -1, 1], NODE_LABELS, ATTRIBUTES)


def assert_is_the_toy_set(found):
    assert (found.name, found.labels) == ("Toy", ["1", "-1", "1"])
    assert [graph.edges.tolist() for graph in found.graphs] == EDGES
    assert [graph.node_labels.tolist() for graph in found.graphs] == NODE_LABELS
    assert [graph.x.tolist() for graph in found.graphs] == ATTRIBUTES


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.rstrip(),
        lambda text: "\n" + text + "\n \n\n",
        lambda text: text.replace(", ", ",").replace("\n", " \n"),
        lambda text: re.sub(r"[-0-9.]+", lambda number: f"{float(number[0]):.18e}", text.replace(",", "")),
        lambda text: text.replace(", ", "\t").replace("\n", "\n \n"),
        lambda text: text.replace(", ", ";").replace("\n", ";\n") + ";;\n",
    ],
    ids=["clean", "BOM and CRLF", "no last newline", "blank lines", "spaces", "numpy.savetxt", "tabs", "spreadsheet"],
)
@pytest.mark.parametrize("inside", [None, "", "Toy/raw/"], ids=["folder", "flat zip", "nested zip"])
def test_a_set_reads_the_same_however_it_was_saved(folder, save, inside):
    for path in list(folder.iterdir()):
        path.write_bytes(save(path.read_text()).encode())
    (folder / "._Toy_A.txt").write_bytes(b"\0\5")
    with zipfile.ZipFile(folder.parent / "set.zip", "w") as archive:
        archive.writestr("__MACOSX/Toy/._Toy_A.txt", b"\0\5")
        for path in folder.iterdir():
            archive.write(path, f"{inside}{path.name}")
    assert_is_the_toy_set(read_tu(folder if inside is None else folder.parent / "set.zip"))


def test_the_nodes_of_graphs_may_be_interleaved(tmp_path):
    for part, text in {
        "A": "4,2\n3,1\n5,1",
        "graph_indicator": "2\n1\n2\n1\n2",
        "node_labels": "1\n2\n3\n4\n5",
    }.items():
        (tmp_path / f"X_{part}.txt").write_text(text)
    found = read_tu(tmp_path)
    assert found.labels is None
    assert [graph.node_labels.tolist() for graph in found.graphs] == [[2, 4], [1, 3, 5]]
    assert [graph.edges.tolist() for graph in found.graphs] == [[[0, 1]], [[0, 1], [0, 2]]]


def test_a_node_with_several_labels_gets_one_for_their_combination(folder):
    (folder / "Toy_node_labels.txt").write_text("0, 1\n1, 0\n3, 12\n0, 0\n0, 1\n1, 1\n")
    assert [graph.node_labels.tolist() for graph in read_tu(folder).graphs] == [[1, 1000, 3012], [0], [1, 1001]]


def test_a_set_may_have_no_edges(tmp_path, write_tu):
    assert [graph.nodes for graph in read_tu(write_tu(tmp_path, [(2, []), (1, [])])).graphs] == [2, 1]


@pytest.mark.parametrize(
    ("part", "content", "cause"),
    [
        ("A", "1, 2\n\n2; 3\n1, 3\n", "line 3: expected 2 whole numbers with commas between them, not '2; 3'"),
        ("A", "source, target\n1, 2\n", "line 1: expected 2 whole numbers"),
        ("A", "1, 2\n2, 3, 1\n", "line 2: expected 2 whole numbers"),
        ("A", "1, 2\n2, 2.5\n", "line 2: expected 2 whole numbers"),
        ("A", "1, 2\n\n0, 1\n", "line 3 is '0, 1', but nodes are numbered from 1 to 6"),
        ("A", "1, 7\n", "line 1 is '1, 7', but nodes are numbered from 1 to 6"),
        ("A", "1, 2\n3, 4\n", "line 2 is '3, 4', but .* different graphs"),
        ("A", "1, 2\n".encode("utf-16"), "not UTF-8"),
        ("graph_indicator", None, "is missing"),
        ("graph_indicator", "", "lists 0 nodes"),
        ("graph_indicator", "0\n0\n0\n1\n2\n2\n", "line 1 is '0', but graphs are numbered from 1"),
        ("graph_indicator", "1\n1\n1\n2\n3\n99999999999\n", "line 6 .* at most 1,000,000"),
        ("graph_indicator", "1\n1\n1\n3\n4\n4\n", "no node to graph 2"),
        ("graph_labels", "1\n-1\n", "has 2 lines, and the indicator has 3 graphs"),
        ("graph_labels", "1\ntoxic\n1\n", "line 2: expected one whole number, not 'toxic'"),
        ("node_labels", "1\n" * 5 + "9007199254740993\n", "line 6: expected one whole number"),
        ("node_attributes", "0,5;2,5\n" * 6, "line 1: expected .* with commas between them, not '0,5;2,5'"),
        ("graph_labels", "1, 0\n" * 3, "has 2 columns, .* Keep only the column to learn"),
        ("node_labels", "1, 2\n" * 5 + "1, 1000\n", "line 6 is '1, 1000', but .* from 0 to 999"),
        ("node_labels", "1\n" * 7, "has 7 lines, and the indicator has 6 nodes"),
        ("node_attributes", "1, 2\n" * 5 + "1\n", "line 6: expected 2 numbers"),
        ("node_attributes", "\n" + "1, 2\n" * 5 + "1\n", "line 7: expected 2 numbers"),
        ("node_attributes", "1\n" * 5 + "nan\n", "line 6 is 'nan'"),
        ("node_attributes", "1e60\n" + "1\n" * 5, "line 1 is '1e60'"),
    ],
)
def test_a_malformed_file_is_named_with_its_cause(folder, part, content, cause):
    path = folder / f"Toy_{part}.txt"
    path.unlink()
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(PffnetError, match=f"Toy_{part}.txt.*{cause}"):
        read_tu(folder)


def test_a_wrong_root_says_what_to_give(folder, tmp_path, write_tu, monkeypatch):
    archive = tmp_path / "set.zip"
    shutil.make_archive(archive.with_suffix(""), "zip", folder)
    (tmp_path / "cut.zip").write_bytes(archive.read_bytes()[:200])
    (tmp_path / "empty").mkdir()
    write_tu(tmp_path / "other", GRAPHS, name="Other")
    monkeypatch.setattr(tu, "MAX_BYTES", 5)
    for root, cause in {
        tmp_path / "DD": "pffnet download DD",
        tmp_path / "cut.zip": "cannot be read as a zip",
        tmp_path / "empty": "holds no NAME_A.txt",
        tmp_path: "more than one TU set",
        archive: "limit of 5 bytes",
        folder: "limit of 5 bytes",
    }.items():
        with pytest.raises(PffnetError, match=cause):
            read_tu(root)


def test_dd_has_its_published_statistics(real):
    found = read_tu(real("graphs/DD.zip"))
    assert Counter(found.labels) == {"1": 691, "2": 487}
    assert np.mean([graph.nodes for graph in found.graphs]) == pytest.approx(284.32, abs=0.005)
    assert np.mean([len(graph.edges) for graph in found.graphs]) == pytest.approx(715.66, abs=0.005)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_every_form_of_a_graph_gives_its_undirected_edges_once(edges):
    index, x = torch.tensor(edges, dtype=torch.int64).reshape(-1, 2).T, torch.rand(6, 2, requires_grad=True)
    expected = sorted({(min(edge), max(edge)) for edge in edges if edge[0] != edge[1]})
    forms = [
        Data(x, index),
        Data(edge_index=index, num_nodes=6),
        SimpleNamespace(x=x.tolist(), edge_index=index.numpy()),
    ]
    for graph in (Graph.from_edges(edges, nodes=6), *map(Graph.of, forms)):
        assert (graph.nodes, list(map(tuple, graph.edges.tolist()))) == (6, expected)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: Graph.from_edges([]), "from 1 to"),
        (lambda: Graph.from_edges([(0, 10**12)]), "from 1 to 20,000,000 nodes"),
        (lambda: Graph.from_edges([(0, 3)], nodes=3), "node 3, and the graph's nodes are 0 to 2"),
        (lambda: Graph.from_edges([(-1, 1)]), "node -1"),
        (lambda: Graph.from_edges([(0, 1.5)]), "whole numbers"),
        (lambda: Graph.from_edges([("a", "b")]), "numbers"),
        (lambda: Graph.from_edges([[0, 1, 2], [1, 2, 0]]), "pairs"),
        (lambda: Graph.from_edges([(0, 1)], [1.0, float("nan")]), "NaN"),
        (lambda: Graph.from_edges([(0, 1)], [1.0, 2.0], [1, 2, 3]), "disagree"),
        (lambda: Graph.of(SimpleNamespace(x=None, edge_index=[[0, 1], [1, 2], [2, 0]])), r"\[2,E\]"),
    ],
)
def test_a_wrong_graph_from_python_is_refused(build, cause):
    with pytest.raises(PffnetError, match=cause):
        build()


def test_a_row_is_standardised_attributes_then_the_label_one_hot(folder):
    graphs = read_tu(folder).graphs
    encoder = Encoder(Features.of(graphs))
    encoder.calibrate(graphs[2:])  # 4.5 and 5.5: mean 5, deviation 0.5. The second attribute is constant.
    assert encoder(graphs[1:])[0].tolist() == [[-3, 0, 0, 1, 0], [-1, 0, 0, 0, 1], [1, 0, 1, 0, 0]]
    assert encoder([Graph.from_edges([], [[5, 2]] * 2, [8, 99])])[0].count_nonzero() == 0
    expected = [[0, -(3**0.5), 0, 0, 1, 0], [np.log(2), 0, 0, 0.5**0.5, 0, 0.5**0.5]]
    assert encoder.counts(graphs[1:]).numpy() == pytest.approx(np.array(expected))


def test_one_hot_attributes_are_not_rescaled():
    graph = Graph.from_edges([], [[1, 0, 10], [0, 1, 30]])
    encoder = Encoder(Features.of([graph]))
    encoder.calibrate([graph])
    assert encoder([graph])[0].tolist() == [[1, 0, -1], [0, 1, 1]]


def test_nodes_without_features_get_their_degree_which_the_baseline_does_not_see():
    star = Graph.from_edges([(0, leaf) for leaf in range(1, 49)])
    encoder = Encoder(Features.of([star]))
    assert encoder([star])[0].argmax(1).tolist() == [31] + [1] * 48
    assert encoder.counts([star])[0].tolist() == pytest.approx([np.log(49)])
