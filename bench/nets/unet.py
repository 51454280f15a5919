"""The DDPM++ UNet (Song et al. 2021, as configured by Karras et al. 2022)."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from bench.nets.layers import NEAR_ZERO, Block, ResampleConv, conv, group_norm, linear, sinusoids
from bench.nets.operations import activate, convolve
from methods.noise import Noise


class UNet(nn.Module):
    """Maps (B, H, W, in_channels) or (B, L, in_channels), and a time (B,), to the same shape with out_channels.

    Only the number of axes in `grid` matters: the same weights take any size.
    `attention` lists the levels that attend (0 is full resolution); the middle always does. `variant="ddpm"` is
    the 2020 layout, with convolutions that resample and attention in every decoder block of those levels.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        grid: tuple[int, ...],
        labels: int = 0,
        *,
        width: int,
        multipliers: Sequence[int],
        blocks: int,
        attention: Sequence[int] = (),
        dropout: float = 0.0,
        variant: str = "ddpmpp",
    ) -> None:
        super().__init__()
        if variant not in ("ddpmpp", "ddpm"):
            raise ValueError(f"net.variant is ddpmpp or ddpm, not {variant!r}")
        if width < 4 or width % 4 or blocks < 1 or not multipliers or min(multipliers) < 1:
            raise ValueError("net.width must be a multiple of 4, and net.blocks and net.multipliers at least 1")
        kernel = (3, 3) if len(grid) == 2 else (1, 3)
        block = partial(Block, embedding=4 * width, kernel=kernel, rate=dropout)

        def resampler(channels: int, down: bool) -> nn.Module:
            if variant == "ddpm":
                return ResampleConv(channels, kernel, down)
            return block(channels, channels, resamples=True)

        self.width = width
        self.embed_labels = linear(labels, width, bias=False) if labels else None
        self.embed = nn.Sequential(linear(width, 4 * width), nn.SiLU(), linear(4 * width, 4 * width), nn.SiLU())
        self.first = conv(in_channels, width, kernel)

        channels, skips = width, [width]
        self.encoder = nn.ModuleList()
        for level, multiplier in enumerate(multipliers):
            if level:
                self.encoder.append(resampler(channels, down=True))
                skips.append(channels)
            for _ in range(blocks):
                self.encoder.append(block(channels, width * multiplier, attention=level in attention))
                channels = width * multiplier
                skips.append(channels)

        self.middle = nn.ModuleList([block(channels, channels, attention=True), block(channels, channels)])

        self.decoder, self.takes_skip = nn.ModuleList(), []
        for level, multiplier in reversed(list(enumerate(multipliers))):
            for index in range(blocks + 1):
                attends = level in attention and (index == blocks or variant == "ddpm")
                self.decoder.append(block(channels + skips.pop(), width * multiplier, attention=attends))
                self.takes_skip.append(True)
                channels = width * multiplier
            if level:
                self.decoder.append(resampler(channels, down=False))
                self.takes_skip.append(False)

        self.norm = group_norm(channels)
        self.last = conv(channels, out_channels, kernel, NEAR_ZERO)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, x: Tensor, time: Tensor, labels: Tensor | None = None, noise: Noise | None = None) -> Tensor:
        grid = x if x.ndim == 4 else x[:, None]
        # Times, inputs and outputs stay in float32: bfloat16 cannot tell 256 grey levels apart.
        with torch.autocast(x.device.type, enabled=False):
            embedding = sinusoids(time, self.width)
            if self.embed_labels is not None and labels is not None:
                embedding = embedding + self.embed_labels(labels)
            embedding = self.embed(embedding)
            h = convolve(self.first, grid.permute(0, 3, 1, 2))
        if torch.is_autocast_enabled(x.device.type):
            h = h.to(torch.get_autocast_dtype(x.device.type))

        skips = [h]
        for layer in self.encoder:
            h = layer(h, embedding, noise)
            skips.append(h)
        for layer in self.middle:
            h = layer(h, embedding, noise)
        for layer, takes_skip in zip(self.decoder, self.takes_skip, strict=True):
            if takes_skip:
                h = layer(torch.cat([h, skips.pop()], dim=1), embedding, noise)
            else:
                h = layer(h, embedding, noise, skips[-1].shape[2:])

        with torch.autocast(x.device.type, enabled=False):
            h = convolve(self.last, activate(self.norm, h.to(x.dtype)))
        return h.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
