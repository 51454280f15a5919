"""Hugging Face diffusers' UNet with the widths, depth and attention of one of this suite's networks."""

import torch
from diffusers import UNet2DModel

TIMESTEPS_PER_UNIT = 250  # our time inputs span about 4, and diffusers' 1000


def unet(in_channels, out_channels, *, width, multipliers, blocks, attention, dropout, **ours_only):
    levels = range(len(multipliers))
    return UNet2DModel(
        in_channels=in_channels,
        out_channels=out_channels,
        block_out_channels=[width * multiplier for multiplier in multipliers],
        layers_per_block=blocks,
        down_block_types=["Attn" * (level in attention) + "DownBlock2D" for level in levels],
        up_block_types=["Attn" * (level in attention) + "UpBlock2D" for level in reversed(levels)],
        attention_head_dim=None,
        norm_num_groups=min(32, width // 4),
        dropout=dropout,
    )


class Network(torch.nn.Module):
    """The peer as a `net._target_`, so that the same code trains and scores it."""

    def __init__(self, in_channels, out_channels, grid, labels, **options):
        super().__init__()
        self.unet = unet(in_channels, out_channels, **options)

    def forward(self, x, time, labels=None, noise=None):
        self.unet.train(noise is not None)
        return self.unet(x.permute(0, 3, 1, 2).contiguous(), TIMESTEPS_PER_UNIT * time).sample.permute(0, 2, 3, 1)
