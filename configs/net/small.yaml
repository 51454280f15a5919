# 1.7M parameters.
_target_: bench.nets.unet.UNet
width: 32
multipliers: [1, 2, 2]
blocks: 2
attention: []
dropout: 0.1
variant: ddpmpp
