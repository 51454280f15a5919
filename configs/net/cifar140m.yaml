# 141M parameters: ddpmpp widened to the size that the Logistic-Normal paper states.
_target_: bench.nets.unet.UNet
width: 204
multipliers: [2, 2, 2]
blocks: 4
attention: [1]
dropout: 0.13
variant: ddpmpp
