# @package _global_
# Minutes on a laptop.
default_net: tiny
train: { images: 64000 }
eval: { examples: 1000 }
