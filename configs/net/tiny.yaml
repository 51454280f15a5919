# 0.3M parameters, for images of about 8x8.
_target_: bench.nets.unet.UNet
width: 32
multipliers: [1, 1]
blocks: 1
attention: []
dropout: 0.1
variant: ddpmpp
