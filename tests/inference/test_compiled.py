import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openvino as ov
import pytest
import torch
from quick import TINY_NETWORK

from pffnet import PFFNet
from pffnet.export.onnx import write_onnx
from pffnet.inference import compiled
from pffnet.inference.doubling import HALF_SIZE, without_doubling
from pffnet.inference.openvino_runtime import KERNEL_LIMIT, OpenVINORuntime, shared_core
from pffnet.inference.scores import class_scores
from pffnet.inference.torch_runtime import padded_logits


@pytest.fixture(autouse=True)
def _cache_here(monkeypatch):
    monkeypatch.setattr(compiled, "user_cache_path", lambda *_, **__: Path("cache"))


def save_multiplier(factor):
    """Always under one name, with one size and one date."""
    module = torch.nn.Conv2d(1, 1, 1, bias=False)
    torch.nn.init.constant_(module.weight, factor)
    write_onnx(module, 1, Path("model.onnx"))
    os.utime("model.onnx", (0, 0))


def factor(**options):
    return OpenVINORuntime(Path("model.onnx"), **options)(np.ones((1, 1, 2, 2), np.float32)).mean()


def test_a_model_is_compiled_once(monkeypatch):
    save_multiplier(2)
    assert factor() == 2
    monkeypatch.setattr(ov.Core, "compile_model", None)
    assert factor() == factor(many=True) == 2


def test_a_replaced_model_is_never_taken_for_the_old_one_and_few_are_kept():
    for number in range(2, 8):
        save_multiplier(number)
        assert factor() == number
    assert len(list(Path("cache").iterdir())) == 4


def test_a_damaged_or_unwritable_cache_changes_nothing():
    save_multiplier(2)
    Path("cache").touch()
    assert factor() == 2
    Path("cache").unlink()
    factor()
    os.truncate(next(Path("cache").iterdir()), 100)
    assert factor() == 2


def test_the_limit_on_kernels_does_not_reach_torch_and_a_users_own_is_kept(monkeypatch):
    save_multiplier(2)
    monkeypatch.delenv(KERNEL_LIMIT, raising=False)
    factor()
    assert KERNEL_LIMIT not in os.environ
    monkeypatch.setenv(KERNEL_LIMIT, "2000")
    factor()
    assert os.environ[KERNEL_LIMIT] == "2000"


def assert_equals_torch(runtime, model):
    for images in (torch.rand(1, 3, 17, 17), torch.rand(1, 3, 32, 32), torch.rand(2, 3, 33, 70)):
        with torch.no_grad():
            np.testing.assert_allclose(runtime(images.numpy()), padded_logits(model, images), atol=1e-4)


@pytest.mark.parametrize("classes", [2, 40])
def test_logits_are_doubled_outside_openvino_and_equal_torch(classes):
    model = PFFNet(classes, **TINY_NETWORK).eval()
    write_onnx(model, 3, Path("model.onnx"))
    assert without_doubling(shared_core().read_model("model.onnx")).output(0).any_name == HALF_SIZE
    for _ in ("compiled", "from the cache"):
        assert_equals_torch(runtime := OpenVINORuntime(Path("model.onnx"), float32=True), model)
    for shape in (1, 1), (16, 16), (3, 40):
        assert class_scores(runtime, np.zeros((*shape, 3), np.uint8), 1, tta=False).shape == (classes, *shape)


@pytest.mark.parametrize(
    ("zoom", "options"),
    [
        (2, {"mode": "bilinear"}),
        (4, {"mode": "bilinear"}),
        (2, {"mode": "bilinear", "align_corners": True}),
        (2, {"mode": "nearest"}),
    ],
    ids=str,
)
def test_a_users_own_module_of_many_classes_keeps_its_own_upsampling(zoom, options):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 40, zoom, zoom), torch.nn.Upsample(scale_factor=zoom, **options))
    write_onnx(model, 3, Path("model.onnx"))
    assert_equals_torch(OpenVINORuntime(Path("model.onnx"), float32=True), model)


def test_ctrl_c_does_not_crash_a_program_that_has_dropped_its_models():
    save_multiplier(2)
    program = """
import pathlib, signal, pffnet.inference.openvino_runtime as runtime
first, second = (runtime.OpenVINORuntime(pathlib.Path("model.onnx"), cache=False) for _ in range(2))
del first, second
try:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "interrupted\n"
