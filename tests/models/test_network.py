import copy

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from quick import TINY_NETWORK
from safetensors.torch import save_file

from pffnet import PFFNet, PffnetError
from pffnet.models.network import pad_to_stride

EDGES = ["gat", "gatv2", "dot", "gcn", "none"]


@pytest.fixture(scope="module")
def tiny():
    return PFFNet(5, **TINY_NETWORK).eval()


@given(height=st.integers(1, 100), width=st.integers(1, 100))
def test_logits_have_the_size_of_any_image(tiny, height, width):
    with torch.no_grad():
        logits = tiny(torch.rand(1, 3, height, width))
    assert logits.shape == (1, 5, height, width)
    assert logits.isfinite().all()


@pytest.mark.parametrize("adjacency", ["learned", "fixed"])
@pytest.mark.parametrize("edges", EDGES)
def test_every_parameter_gets_a_gradient(edges, adjacency):
    torch.manual_seed(0)
    model = PFFNet(3, **TINY_NETWORK, edges=edges, adjacency=adjacency)
    for module in model.backbone.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.ones_(module.weight)  # timm starts each residual branch switched off
    model(torch.rand(2, 3, 70, 90)).square().mean().backward()
    assert [name for name, p in model.named_parameters() if p.grad is None or not p.grad.any()] == []
    has_adjacency = any(".adjacency." in name for name, _ in model.named_parameters())
    assert has_adjacency == (adjacency == "learned" and edges != "none")


@pytest.mark.parametrize("bands", [1, 4, 13])
def test_it_takes_any_number_of_bands(bands):
    assert PFFNet(2, bands, **TINY_NETWORK)(torch.rand(2, bands, 33, 47)).shape == (2, 2, 33, 47)


@pytest.mark.parametrize("name", ["resnet50", "mobilenetv3_small_050", "convnext_atto", "swin_tiny_patch4_window7_224"])
def test_it_takes_any_backbone_with_four_levels(name):
    with torch.no_grad():
        assert PFFNet(2, backbone=name, weights="none").eval()(torch.rand(1, 3, 65, 99)).shape == (1, 2, 65, 99)


@given(height=st.integers(1, 70), width=st.integers(1, 70))
def test_padding_mirrors_the_image_and_draws_no_stripes(height, width):
    images = torch.rand(1, 2, height, width)
    expected = np.pad(images, ((0, 0), (0, 0), (0, -height % 32), (0, -width % 32)), "symmetric")
    assert np.array_equal(pad_to_stride(images), expected)


def test_a_resnet_sees_the_image_unpadded(tiny):
    assert tiny.fuse(torch.rand(1, 3, 45, 70))[-1].shape[2:] == (23, 35)


def test_an_image_gets_the_same_logits_in_any_batch(tiny):
    images = torch.rand(3, 3, 40, 72)
    with torch.no_grad():
        torch.testing.assert_close(tiny(images)[1:2], tiny(images[1:2]), atol=1e-4, rtol=1e-4)


def test_the_backbone_starts_from_imagenet_or_from_a_local_file(tmp_path):
    published = timm.create_model("resnet18.a1_in1k", pretrained=True).state_dict()
    assert PFFNet(2, backbone="resnet18").backbone.net.conv1.weight.equal(published["conv1.weight"])
    save_file({**published, "conv1.weight": 2 * published["conv1.weight"]}, tmp_path / "own.safetensors")
    model = PFFNet(2, backbone="resnet18", weights=str(tmp_path / "own.safetensors"))
    assert model.backbone.net.conv1.weight.equal(2 * published["conv1.weight"])


def test_a_file_of_other_weights_never_leaves_the_backbone_random():
    save_file({"something.else": torch.zeros(1)}, "other.safetensors")
    for name in ("resnet18", "mobilenetv3_small_050"):
        with pytest.raises(PffnetError, match="could not be loaded"):
            PFFNet(2, backbone=name, weights="other.safetensors")


def test_freezing_two_levels_holds_the_stem_and_layer1():
    model = PFFNet(2, backbone="resnet18", weights="none")
    model.backbone.freeze(2)
    frozen = {name.split(".")[0] for name, p in model.backbone.net.named_parameters() if not p.requires_grad}
    assert frozen == {"conv1", "bn1", "layer1"}
    assert not model.train().backbone.net.bn1.training
    net = torch.nn.SyncBatchNorm.convert_sync_batchnorm(model).train().backbone.net
    assert (net.bn1.training, net.layer2[0].bn1.training) == (False, True)


@pytest.mark.parametrize("training", [False, True])
def test_frozen_levels_lose_nothing_to_a_runtime_in_bf16_and_compute_what_they_did(training):
    plain = PFFNet(2, backbone="resnet18").backbone
    frozen = copy.deepcopy(plain)
    frozen.freeze(2)
    for backbone, exact in ((plain, False), (frozen, True)):
        block = backbone.eval().net.layer1[1]
        folded = torch.nn.utils.fuse_conv_bn_eval(block.conv2, block.bn2).weight
        assert torch.allclose(folded, folded.bfloat16().float(), rtol=1e-5, atol=0) == exact
    images = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))
    before, after = (backbone.requires_grad_().train(training)(images)[1] for backbone in (plain, frozen))
    assert (before - after).norm() < 0.02 * before.norm()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"backbone": "resnet5O"}, "Did you mean resnet5"),
        ({"backbone": "vit_tiny_patch16_224", "weights": "none"}, "Choose (another|one)"),
        ({"backbone": "resnet18", "weights": "absent.safetensors"}, "absent.safetensors does not exist"),
    ],
)
def test_an_unusable_backbone_is_refused_by_name(settings, message):
    with pytest.raises(PffnetError, match=message):
        PFFNet(2, **settings)
