# @package _global_
# Sized for a quarter of an hour on two cores with bfloat16; about an hour without.
default_net: small
train: { images: 200000, batch_size: 32 }
eval: { draws: 8 }
