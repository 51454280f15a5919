#!/bin/sh
# Beta diffusion's KLUB against its ELBO, by network calls and batch size. It shares runs with Table 2.
# Further arguments override these, such as --dry-run or seed=0.
exec "${PYTHON:-python}" -m bench.run launcher=slurm budget=paper \
  dataset=cifar10 method=beta,beta_elbo train.batch_size=288,512 nfe=20,50,200,500,1000,2000 'metrics=[fid]' "$@"
