# 35.7M parameters: the layout of DDSM's binarized MNIST network.
_target_: bench.nets.unet.UNet
width: 128
multipliers: [1, 2, 2, 2]
blocks: 2
attention: [1]
dropout: 0.1
variant: ddpm
