#!/bin/sh
# Table 2: FID on CIFAR-10. Dirichlet diffusion needs 768 channels in and out, and is the slowest.
# Further arguments override these, such as --dry-run or seed=0.
exec "${PYTHON:-python}" -m bench.run launcher=slurm budget=paper \
  dataset=cifar10 method=logistic_normal,beta,beta_elbo,gaussian_vp,dirichlet seed=0,1,2 "$@"
