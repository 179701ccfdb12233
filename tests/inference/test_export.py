import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from quick import TINY_NETWORK, small_module

from pffnet import PFFNet, PffnetError, Segmenter
from pffnet.data.drawn import draw_scene
from pffnet.export import folder, int8
from pffnet.export.onnx import write_onnx
from pffnet.inference import compiled


@pytest.mark.parametrize(
    "settings", [*({"edges": e} for e in ("gat", "gatv2", "dot", "gcn", "none")), {"adjacency": "fixed"}], ids=str
)
def test_the_onnx_model_equals_torch_at_sizes_that_were_not_traced(settings):
    torch.manual_seed(0)
    model = PFFNet(3, **TINY_NETWORK, **settings).eval()
    write_onnx(model, 3, Path("model.onnx"))
    session = onnxruntime.InferenceSession("model.onnx")
    for images in (torch.rand(1, 3, 1, 1), torch.rand(4, 3, 33, 65), torch.zeros(1, 3, 257, 300)):
        with torch.no_grad():
            np.testing.assert_allclose(session.run(None, {"images": images.numpy()})[0], model(images), atol=1e-4)


def test_a_model_that_exports_wrongly_leaves_no_file():
    class DependsOnSize(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = small_module()

        def forward(self, images):
            return self.inner(images) * int(images.shape[2])

    with pytest.raises(PffnetError, match="differs from torch"):
        write_onnx(DependsOnSize(), 3, Path("model.onnx"))
    assert list(Path().iterdir()) == []


def test_an_exported_folder_predicts_alike_and_holds_no_trace_of_the_data(cli, demo_run, shapes, segmenter):
    assert cli("export", "--model", demo_run, "--out", "shipped").out == "shipped\n"
    assert {path.name for path in Path("shipped").iterdir()} == {"run.json", "model.onnx", "model.safetensors"}
    assert not any(str(shapes.parent).encode() in path.read_bytes() for path in Path("shipped").iterdir())
    image = draw_scene(999)[0]
    assert np.array_equal(Segmenter.load("shipped", device="cpu").predict(image).mask, segmenter.predict(image).mask)
    assert "already exists" in cli("export", "--model", demo_run, "--out", "shipped").err


def test_int8_prints_both_scores_and_is_what_the_folder_then_runs(cli, demo_run, shapes, monkeypatch):
    monkeypatch.setattr(compiled, "user_cache_path", lambda *_, **__: Path("cache"))
    printed = cli("export", "--model", demo_run, "--int8", "--out", "small").out
    assert not Path("cache").exists()  # scoring pushes no model out of it
    exact, quantised = (float(word) for word in printed.split() if word[0].isdigit())
    assert exact - quantised <= 1
    assert Path("small/model.int8.bin").stat().st_size < 0.3 * Path("small/model.onnx").stat().st_size
    found = json.loads(cli("evaluate", "--model", "small", "--data", shapes, "--json").out)
    assert 100 * found["miou"] == pytest.approx(quantised, abs=0.02)


def test_int8_that_loses_too_much_is_refused(cli, demo_run, monkeypatch):
    monkeypatch.setattr(int8, "CALIBRATION_IMAGES", 1)
    monkeypatch.setattr(int8, "_centre", lambda *_: np.full((1, 3, 64, 64), 0.45, np.float32))  # unlike any image
    result = cli("export", "--model", demo_run, "--int8", "--out", "small")
    assert result.code == 1
    assert f"loses more than {100 * folder.MAX_INT8_LOSS:.1f}" in result.err
    assert list(Path().iterdir()) == []
