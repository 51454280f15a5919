# @package _global_
# Seconds: shows that everything runs, and nothing more.
default_net: tiny
nfe: 8
train: { images: 640, batch_size: 32, validations: 2, validation_draws: 64 }
eval: { examples: 16, draws: 8, ode_examples: 4, ode_tolerance: 1.0e-3, samples: 64 }
