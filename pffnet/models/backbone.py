"""A timm model as a feature pyramid, with its pretrained weights and its input normalisation."""

import difflib
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import timm
import torch
from huggingface_hub import try_to_load_from_cache
from torch import Tensor, nn

from pffnet.errors import PffnetError, first_line

STRIDES = (4, 8, 16, 32)
# timm's default tag for a name can change between releases.
PINNED_TAGS = {"resnet18": "resnet18.a1_in1k", "resnet50": "resnet50.a1_in1k"}


class Backbone(nn.Module):
    """Images `[B,bands,H,W]` in 0..1 to features at strides 2, 4, 8, 16 and 32.

    `weights` is `imagenet`, `none`, or a local safetensors file.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, weights: str, bands: int, stem_width: int) -> None:
        super().__init__()
        self.net: Any = _create(PINNED_TAGS.get(name, name), weights, bands)
        info: Any = self.net.feature_info
        level_at = {stride: level for level, stride in enumerate(info.reduction())}
        if not set(STRIDES) <= set(level_at):
            raise PffnetError(
                f"model.backbone: {name} has features at strides {info.reduction()}. "
                f"Choose one with the strides {list(STRIDES)}, such as resnet50."
            )
        self.levels = [level_at[stride] for stride in (2, *STRIDES) if stride in level_at]
        self.widths = [info.channels()[level] for level in self.levels]
        self.stem: nn.Module | None = None
        if 2 not in level_at:  # ConvNeXt and Swin start at stride 4
            self.stem = nn.Sequential(
                nn.Conv2d(bands, stem_width, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(stem_width), nn.ReLU()
            )
            self.widths.insert(0, stem_width)
        pretraining: Any = self.net.pretrained_cfg
        for statistic in ("mean", "std"):
            rgb = torch.tensor(pretraining[statistic])
            per_band = rgb if bands == 3 else rgb.mean().repeat(bands)
            self.register_buffer(statistic, per_band.view(1, bands, 1, 1))
        self.takes_any_size = self._rounds_up()

    def forward(self, images: Tensor) -> list[Tensor]:
        """Unless it `takes_any_size`, height and width must be multiples of 32."""
        images = (images - self.mean) / self.std
        features = self.net(images)
        pyramid = [features[level] for level in self.levels]
        if getattr(self.net, "output_fmt", None) == "NHWC":
            pyramid = [level.permute(0, 3, 1, 2) for level in pyramid]
        return pyramid if self.stem is None else [self.stem(images), *pyramid]

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.net.modules():
            if any(not parameter.requires_grad for parameter in module.parameters(recurse=False)):
                module.eval()  # a frozen level keeps its normalisation statistics too
        return self

    @torch.no_grad()
    def _rounds_up(self) -> bool:
        """Whether a level of odd size is followed by one that still covers it, as in a ResNet."""
        try:
            return [level.shape[2] for level in self.eval()(self.mean.expand(-1, -1, 33, 33))] == [17, 9, 5, 3, 2]
        except RuntimeError, AssertionError:
            return False
        finally:
            self.train()

    def freeze(self, levels: int) -> None:
        """Keep training from changing the first `levels` levels. Autograd tells which weights they depend on."""
        levels -= self.stem is not None
        if levels <= 0:
            return
        parameters = list(self.net.parameters())
        self.net.eval()
        with torch.enable_grad():
            last = self.net(torch.zeros(1, self.mean.shape[1], 64, 64))[self.levels[levels - 1]]
            gradients = torch.autograd.grad(last.sum(), parameters, allow_unused=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.requires_grad_(gradient is None)
        self.train(self.training)
        for convolution, norm in pairwise(self.net.modules()):
            paired = isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d)
            if paired and not convolution.weight.requires_grad:
                _round_to_bf16(convolution, norm)


@torch.no_grad()
def _round_to_bf16(convolution: Any, norm: Any) -> None:
    """Multiply the norm's scale into the weights and round them, as a runtime in bf16 will.

    A ResNet magnifies that rounding in its first levels. Done before training, it is the same in every precision.
    """
    if convolution.bias is None and len(convolution.weight) == norm.num_features:
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        convolution.weight.copy_((convolution.weight * scale[:, None, None, None]).bfloat16())
        norm.running_mean *= scale
        norm.running_var *= scale**2
        norm.weight.copy_((norm.running_var + norm.eps).sqrt())


def _create(name: str, weights: str, bands: int) -> nn.Module:
    if not timm.is_model(name):
        nearest = difflib.get_close_matches(name, timm.list_models(), n=1) or ["resnet50"]
        raise PffnetError(f"model.backbone: timm has no model called {name}. Did you mean {nearest[0]}?")
    options: dict[str, Any] = {"features_only": True, "in_chans": bands}
    if name.startswith("swin"):
        options["strict_img_size"] = False
    try:
        with torch.random.fork_rng(devices=[], enabled=weights != "none"):
            net = timm.create_model(name, **options)
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise PffnetError(f"model.backbone: {name} gives no feature pyramid: {first_line(error)}") from error
    if config and config.fixed_input_size and "strict_img_size" not in options:
        raise PffnetError(f"model.backbone: {name} takes one image size only. Choose another, such as resnet50.")
    if weights == "none":
        return net
    file: object = weights
    if weights == "imagenet":  # left to itself, timm asks the hub on every start whether its copy is current
        file = config and config.hf_hub_id and try_to_load_from_cache(config.hf_hub_id, "model.safetensors")
    elif not Path(weights).is_file():
        raise PffnetError(f"model.weights: {weights} does not exist. Give imagenet, none or a weights file.")
    if isinstance(file, str):
        options["pretrained_cfg_overlay"] = {"file": file, "custom_load": False}
    try:
        loaded = timm.create_model(name, pretrained=True, **options)
        # timm passes over missing weights for some families. Both models drew the same random ones.
        if any(
            a.dim() > 1 and a.std() > 0 and a.equal(b)
            for a, b in zip(net.parameters(), loaded.parameters(), strict=True)
        ):
            raise ValueError("some layers are missing")
        return loaded
    except Exception as error:  # the hub client and the loaders raise many unrelated types
        source = f"https://huggingface.co/{config.hf_hub_id}/resolve/main/model.safetensors" if config else name
        failure = "could not be downloaded" if weights == "imagenet" else f"in {weights} could not be loaded"
        raise PffnetError(
            f"The weights of {name} {failure}: {first_line(error)}\n"
            f"Fetch {source} on a machine with access, then set model.weights to that file."
        ) from error
