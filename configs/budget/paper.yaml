# @package _global_
# Days on a GPU. The built-in data sets add their published recipes.
default_net: ddpmpp
nfe: 2000
train:
  images: 50000000
  batch_size: 256
  optimizer: adam
  lr: 2.0e-4
  warmup: 0.05
  decay: constant
  validations: 100
  validation_draws: 16384
eval: { draws: 256, ode_examples: null, ode_tolerance: 1.0e-5, samples: 50000 }
runtime: { micro_batch: 72, eval_batch: 100, checkpoint_seconds: 600 }
