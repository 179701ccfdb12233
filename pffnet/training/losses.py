"""The training loss: weighted cross-entropy, Dice and Lovász, over the labelled pixels."""

import torch
from torch import Tensor, nn

from pffnet.config.segmentation import Loss
from pffnet.training.team import Team

LOVASZ_PIXELS = 65_536  # sorting every pixel would cost a third of a step


class SegmentationLoss(nn.Module):
    """`logits [B,C,H,W]` and `labels [B,H,W]`, where a label outside 0..C-1 is void.

    It works in float32, and a batch that is all void gives 0.
    """

    class_weights: Tensor

    def __init__(self, terms: Loss, class_shares: Tensor, team: Team) -> None:
        super().__init__()
        self.terms, self.team = terms, team
        weights = 1 / torch.log(1.1 + class_shares) if terms.balance else torch.ones_like(class_shares)
        self.register_buffer("class_weights", weights.float())

    def forward(self, logits: Tensor, labels: Tensor) -> Tensor:
        batch, classes, height, _ = logits.shape
        labelled = ((labels >= 0) & (labels < classes))[:, None]  # [B,1,H,W]
        target, counted = labels[:, None].long() * labelled, labelled.float()
        with torch.autocast(logits.device.type, enabled=False):
            log_p = logits.to(torch.float32, memory_format=torch.contiguous_format).log_softmax(1)
            log_p_true, p = log_p.gather(1, target), log_p.exp()
            per_pixel = torch.cat([counted, -log_p_true * counted, log_p_true.exp() * counted], 1)  # [B,3,H,W]
            # Row by row, since a GPU's threads queue up to add to one sum.
            by_row = p.new_zeros(batch, 3, height, classes).scatter_add(3, target.expand_as(per_pixel), per_pixel)
            sums = torch.cat([by_row.sum((0, 2)), (p * counted).sum((0, 2, 3))[None]])  # [4,C]
        # Ratios of sums over the whole batch, so that the loss does not depend on how processes share it.
        actual, surprise, overlap, predicted = self.team.total(sums)
        cross_entropy = (self.class_weights * surprise).sum() / (self.class_weights * actual).sum().clamp(min=1e-6)
        dice = _mean_over_present(1 - 2 * overlap / (predicted + actual).clamp(min=1e-6), actual)
        loss = self.terms.cross_entropy * cross_entropy + self.terms.dice * dice
        if self.terms.lovasz:
            step = max(1, round((labels.numel() / LOVASZ_PIXELS) ** 0.5))
            sampled = p[:, :, ::step, ::step].transpose(0, 1).flatten(1)
            loss = loss + self.terms.lovasz * _lovasz(sampled, labels[:, ::step, ::step].flatten())
        return loss


def _mean_over_present(per_class: Tensor, pixels: Tensor) -> Tensor:
    present = pixels > 0
    return (per_class * present).sum() / present.sum().clamp(min=1)


def _lovasz(p: Tensor, labels: Tensor) -> Tensor:
    """The Lovász extension of 1 - IoU (Berman et al., 2018), for `p [C,P]` and `labels [P]`."""
    truth = (labels == torch.arange(len(p), device=p.device)[:, None]).float()  # [C,P]
    errors = (truth - p).abs() * ((labels >= 0) & (labels < len(p)))  # void sorts last and adds nothing
    errors, order = errors.sort(descending=True)
    truth = truth.gather(1, order)
    actual = truth.sum(1, keepdim=True)
    jaccard = 1 - (actual - truth.cumsum(1)) / (actual + (1 - truth).cumsum(1))
    steps = jaccard.diff(prepend=jaccard.new_zeros(len(p), 1))
    return _mean_over_present((errors * steps).sum(1), actual[:, 0])
