"""Running a torch module."""

import threading

import numpy as np
import torch
from torch import nn

from pffnet.errors import PffnetError, first_line
from pffnet.hardware import autocast
from pffnet.inference.card import ModelCard
from pffnet.models.network import PFFNet, pad_to_stride
from pffnet.parallel import cores
from pffnet.runs import Run


def padded_logits(model: nn.Module, images: torch.Tensor) -> torch.Tensor:
    """Most segmentation modules take only multiples of 32. PFFNet takes any size."""
    if isinstance(model, PFFNet):
        return model(images)
    padded = pad_to_stride(images)
    logits = model(padded)
    if not isinstance(logits, torch.Tensor) or logits.dim() != 4:
        raise PffnetError(f"The model must return logits [B,classes,H,W] as a tensor, not {type(logits).__name__}.")
    if logits.shape[2:] != padded.shape[2:]:  # some predict at a coarser stride
        logits = nn.functional.interpolate(logits, padded.shape[2:], mode="bilinear")
    return logits[:, :, : images.shape[2], : images.shape[3]]


class TorchRuntime:
    """The module must be on `device`, in evaluation mode."""

    def __init__(self, model: nn.Module, device: torch.device, precision: torch.dtype) -> None:
        self.model, self.device, self.precision = model, device, precision
        # Images are read and written while another is in the network. A GPU keeps up with many cores.
        self.threads = 2 if device.type == "cpu" else min(max(cores(), 2), 8)
        self._turn = threading.Lock()

    def __call__(self, images: np.ndarray) -> np.ndarray:
        with self._turn, torch.no_grad(), autocast(self.device, self.precision):
            try:
                batch = torch.from_numpy(np.require(images, requirements="W")).to(self.device)
                logits = padded_logits(self.model, batch).float().contiguous()
            except torch.OutOfMemoryError as error:
                raise PffnetError(
                    f"{self.device} ran out of memory on {images.shape[3]}x{images.shape[2]} pixels. End what else "
                    "uses it, or give a smaller --tile to predict, or a smaller train.crop to train."
                ) from error
        return logits.cpu().numpy()


def load_module(run: Run, model: nn.Module | None = None) -> nn.Module:
    """The run's best weights in a PFFNet, or in the user's own `model`. Nothing is downloaded."""
    card = ModelCard.from_description(run.description())
    weights = run.weights()
    if model is None:
        if card.architecture is None:
            raise PffnetError(f"{run.path} was trained with your own module. Pass a new one of it as `model=`.")
        model = PFFNet(len(card.coding.names), card.scaling.channels, **{**card.architecture, "weights": "none"})
    try:
        model.load_state_dict(weights)
    except RuntimeError as error:
        raise PffnetError(
            f"{run.weights_path} does not fit the model: {first_line(error)} {str(error)[-200:]}"
        ) from error
    return model.eval()
