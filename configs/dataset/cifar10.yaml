# CIFAR-10: 32x32x3, 256 levels.
_target_: bench.data.builtin.cifar10
recipes: # by budget
  quick:
    default_net: small
    train: { images: 12000, batch_size: 32, validations: 4, validation_draws: 512 }
    eval: { examples: 500, draws: 8, ode_examples: 16, samples: 128 }
  paper: # Beta diffusion's recipe, for every method
    metrics: [fid, nll_variational, out_of_range, out_of_range_state, extreme_mass]
    train: { images: 200000000, batch_size: 288, augment: 0.12 }
    eval: { features: inception }
