"""The geometry of a fusion graph: which coarse nodes each fine node may listen to."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True)
class Tiles:
    """Cuts a fine level into squares whose nodes share their candidate neighbours.

    A tile's candidates are the coarse nodes under it, one ring around those, and `hubs` further
    nodes pooled from the whole coarse level. Feature maps are `[B,H,W,C]` here; `T` counts the
    tiles, `N` a tile's nodes and `K` its candidates.
    """

    side: int
    hubs: int

    @property
    def window(self) -> int:
        """The side of the coarse window over a tile."""
        return self.side // 2 + 2

    def grid(self, height: int, width: int) -> tuple[int, int]:
        """Rows and columns of tiles on a fine level."""
        return (height + self.side - 1) // self.side, (width + self.side - 1) // self.side

    def split(self, fine: Tensor) -> Tensor:
        """`[B,H,W,C] -> [B,T,N,C]`, padded with zeros to whole tiles."""
        batch, height, width, channels = fine.shape
        rows, columns = self.grid(height, width)
        lines = fine.reshape(batch, height, width * channels)  # OpenVINO pads and transposes faster with few axes
        padded = F.pad(lines, (0, (columns * self.side - width) * channels, 0, rows * self.side - height))
        tiled = padded.reshape(batch * rows, self.side, columns, self.side * channels).transpose(1, 2)
        return tiled.reshape(batch, rows * columns, self.side**2, channels)

    def join(self, tiled: Tensor, height: int, width: int) -> Tensor:
        """`[B,T,N,C] -> [B,H,W,C]`: the inverse of `split`."""
        batch, channels = tiled.shape[0], tiled.shape[-1]
        rows, columns = self.grid(height, width)
        padded = tiled.reshape(batch * rows, columns, self.side, self.side * channels).transpose(1, 2)
        return padded.reshape(batch, rows * self.side, columns * self.side, channels)[:, :height, :width]

    def sources(self, coarse: Tensor) -> Tensor:
        """`[B,h,w,C] -> [B,h*w+hubs,C]`: the coarse nodes row by row, then the hubs row by row."""
        batch, height, width, channels = coarse.shape
        nodes = coarse.reshape(batch, height * width, channels)
        if not self.hubs:
            return nodes
        # Two matrix products, since adaptive pooling does not export with a free size.
        by_row = self.hub_shares(height, coarse) @ coarse.reshape(batch, height, width * channels)
        hubs = self.hub_shares(width, coarse) @ by_row.reshape(batch, by_row.shape[1], width, channels)
        return torch.cat([nodes, hubs.reshape(batch, self.hubs, channels)], 1)

    def hub_shares(self, length: int, like: Tensor) -> Tensor:
        """`[sqrt(hubs), length]`: each position's share in each of the equal bands of one axis."""
        bands = round(self.hubs**0.5)
        band = torch.arange(bands, device=like.device)[:, None] * length
        position = torch.arange(length, device=like.device)[None] * bands
        overlap = torch.minimum(band + length, position + bands) - torch.maximum(band, position)
        return overlap.clamp(min=0).to(like.dtype) / length

    def candidates(self, coarse: Tensor) -> tuple[Tensor, Tensor]:
        """Each tile's candidates as indices `[T,K]` into `sources`, and which of them exist."""
        height, width = coarse.shape[1:3]
        reach = torch.arange(-1, self.window - 1, device=coarse.device)
        rows, columns = self.grid(2 * height, 2 * width)
        y = (torch.arange(rows, device=coarse.device)[:, None] * (self.side // 2) + reach)[:, None, :, None]
        x = (torch.arange(columns, device=coarse.device)[:, None] * (self.side // 2) + reach)[None, :, None, :]
        exists = (((y >= 0) & (y < height)) & ((x >= 0) & (x < width))).reshape(-1, self.window**2)
        index = (y * width + x).reshape(-1, self.window**2) * exists
        if not self.hubs:
            return index, exists
        hubs = (torch.arange(self.hubs, device=coarse.device) + height * width).expand(index.shape[0], -1)
        return torch.cat([index, hubs], 1), torch.cat([exists, hubs >= 0], 1)

    def offsets(self) -> Tensor:
        """`[N,window^2,2]`: from each node of a tile to each window node, in coarse pixels."""
        node = (torch.arange(self.side) + 0.5) / 2
        neighbour = torch.arange(-1, self.window - 1) + 0.5
        return torch.cartesian_prod(neighbour, neighbour)[None] - torch.cartesian_prod(node, node)[:, None]


def channels_last(features: Tensor) -> Tensor:
    """`[B,C,H,W] -> [B,H,W,C]`. Of the permutations that do this, OpenVINO vectorises only this one."""
    _, channels, height, width = features.shape
    # Given the batch's size, OpenVINO reads the sizes from the stem's convolution, and then gets it wrong in int8.
    return features.flatten(2)[:, None].permute(0, 3, 1, 2).reshape(-1, height, width, int(channels))


def gather(sources: Tensor, index: Tensor) -> Tensor:
    """`[B,S,C]` and `[T,K] -> [B,T,K,C]`."""
    batch, count, channels = sources.shape
    rows = torch.arange(batch, device=index.device)[:, None] * count + index.reshape(1, -1)
    table = sources.reshape(-1, channels)
    if table.is_cuda and table.requires_grad:  # CUDA would add up a hub's many gradients in half precision
        table = table.to(torch.promote_types(table.dtype, torch.float32))
    picked = table.index_select(0, rows.reshape(-1)).to(sources.dtype)  # the gradient is fast on axis 0 alone
    return picked.reshape(batch, index.shape[0], index.shape[1], channels)
