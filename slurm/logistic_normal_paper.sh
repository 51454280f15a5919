#!/bin/sh
# The Logistic-Normal paper's own CIFAR-10 setting: 140M parameters, no augmentation, 2000 steps.
# Further arguments override these, such as --dry-run or seed=0.
exec "${PYTHON:-python}" -m bench.run launcher=slurm budget=paper \
  dataset=cifar10 method=logistic_normal net=cifar140m train.augment=0 sampler=euler_maruyama nfe=2000 \
  runtime.micro_batch=36 "$@"
