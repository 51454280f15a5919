# MNIST: 28x28, 256 levels.
defaults: [binarized_mnist, _self_]
_target_: bench.data.builtin.mnist
