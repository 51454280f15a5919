#!/bin/sh
# Table 1: negative log likelihood on binarized MNIST.
# Further arguments override these, such as --dry-run or seed=0.
exec "${PYTHON:-python}" -m bench.run launcher=slurm budget=paper \
  dataset=binarized_mnist 'method=glob(*)' seed=0,1,2 "$@"
