# For vectors.
_target_: bench.nets.mlp.MLP
width: 256
blocks: 3
dropout: 0.1
