"""Muon (Jordan et al., 2024): a matrix moves equally far along every direction that its gradient has.

The gradient of a new layer is dominated by the few directions that the large classes need. AdamW
rescales entries, not directions, so it learns the rare classes late.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9
POLYNOMIAL = (3.4445, -4.775, 2.0315)  # five rounds of it take singular values from 0.002..1 to about 1
ADAMW_SIZE = 0.2  # the root mean square of AdamW's updates, so that one rate suits both


class Muon(torch.optim.Optimizer):
    """torch's own takes no convolutions, and always works in bfloat16, which many CPUs only emulate."""

    def __init__(self, groups: Iterable[dict[str, Any]], precision: torch.dtype) -> None:
        """Each group has a `weight_decay`, and an `lr` that is a tensor."""
        super().__init__(groups, {})
        self.precision = precision if precision == torch.bfloat16 else torch.float32

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if not (state := self.state[weight]):
                    state["exp_avg"] = torch.zeros_like(weight)
                gradient = weight.grad.nan_to_num(0, 0, 0)  # float16 overflows while its loss scale is being found
                ahead = gradient.lerp_(state["exp_avg"].lerp_(gradient, 1 - MOMENTUM), MOMENTUM).movedim(1, -1)
                matrix = orthogonalise(ahead.flatten(1), self.precision)
                direction, size = matrix.reshape(ahead.shape).movedim(-1, 1), ADAMW_SIZE * max(matrix.shape) ** 0.5
                weight.addcmul_(direction.add(weight, alpha=group["weight_decay"] / size), group["lr"], value=-size)


def orthogonalise(matrix: Tensor, precision: torch.dtype) -> Tensor:
    """The same singular vectors, with values near 1, by the Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T, precision).T
    a, b, c = POLYNOMIAL
    matrix = (matrix / matrix.norm().clamp(min=1e-20)).to(precision)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
