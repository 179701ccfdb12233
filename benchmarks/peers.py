"""SMP's models behind pffnet's interface: RGB in 0..1 to logits, from the same backbone weights."""

import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn

from pffnet.models.backbone import PINNED_TAGS

PEERS = {"FPN": smp.FPN, "U-Net": smp.Unet, "DeepLabV3+": smp.DeepLabV3Plus}


class Peer(nn.Module):
    """As in pffnet's recipe, the stem and `layer1` are frozen."""

    def __init__(self, name: str, backbone: str, classes: int, pretrained: bool = True) -> None:
        super().__init__()
        self.net = PEERS[name](f"tu-{PINNED_TAGS[backbone]}", encoder_weights=pretrained or None, classes=classes)
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor([0.229, 0.224, 0.225]).view(1, 3, 1, 1))
        resnet = self.encoder.model
        self._frozen = [module.requires_grad_(False) for module in (resnet.conv1, resnet.bn1, resnet.layer1)]

    @property
    def encoder(self) -> nn.Module:
        """Training gives this part the backbone's learning rate."""
        return self.net.encoder

    def train(self, mode: bool = True) -> Peer:
        super().train(mode)
        for module in self._frozen:
            module.eval()
        return self

    def forward(self, images: Tensor) -> Tensor:
        return self.net((images - self.mean) / self.std)
