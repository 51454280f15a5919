# 55.7M parameters: EDM's DDPM++ for CIFAR-10, which Beta diffusion also uses.
_target_: bench.nets.unet.UNet
width: 128
multipliers: [2, 2, 2]
blocks: 4
attention: [1]
dropout: 0.13
variant: ddpmpp
