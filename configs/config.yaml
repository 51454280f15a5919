# Later sources win: this file, the budget, the data set's recipes, the command line.
defaults:
  - _self_
  - method: logistic_normal
  - dataset: digits
  - budget: quick
  - launcher: local
  - net: null # the budget and the data set choose

seed: 0
results_dir: results
cache_dir: ${oc.env:BENCH_CACHE,'~/.cache/bounded-diffusion-bench'}
mirror: null # a URL that holds the downloads under their own file names

metrics: [nll_variational, nll_ode, fd_pixels]
sampler: default # the method's first
nfe: 50 # the most network calls a sample may use

train:
  images: ???
  batch_size: 64
  optimizer: muon # Muon on the hidden matrices and Adam on the rest, or adam
  lr: 2.0e-3
  muon_lr: 0.02
  weight_decay: 0.0
  warmup: 0.03 # share of the budget
  decay: linear # constant, linear or cosine
  clip: 3.0 # multiple of the running mean of the gradient norm
  ema_half_life: 500000 # images
  ema_ramp: 0.05 # the half-life is at most this share of the images seen
  time_sampling: importance # or uniform
  augment: 0.0 # probability of each geometric transform; 0 also turns off flips
  precision: auto # bfloat16 where it is the faster, or float32
  validations: 10
  validation_draws: 1024

eval:
  examples: null # test examples for nll_variational; null is all
  draws: 64 # times per example for nll_variational
  ode_examples: 200
  ode_tolerance: 1.0e-4 # tightened further if the solver's error needs it
  ode_max_calls: 5000
  importance_samples: 1
  samples: 1000
  fid_mode: legacy_tensorflow # clean or legacy_pytorch
  features: pixels # for precision and recall: pixels, inception or dinov2
  dinov2_reference: null # training examples that fd_dinov2 compares with; null is all

runtime: # how the work is done; never part of a run's identity
  device: auto
  micro_batch: null # most examples in one forward pass of training
  eval_batch: null
  checkpoint_seconds: 60
  compile: none # torch.compile for training and sampling: none, kernels or cuda_graphs
