# @package _global_
# A quarter of an hour of training on two cores, for 28x28 images.
default_net: small
train: { images: 100000, batch_size: 32 }
eval: { draws: 8 }
