#!/bin/sh
# Table 2: FID on CIFAR-10.
# Further arguments override these, such as --dry-run or seed=0.
exec "${PYTHON:-python}" -m bench.run launcher=slurm budget=paper \
  dataset=cifar10 'method=glob(*,exclude=cir_simplex)' seed=0,1,2 "$@"
