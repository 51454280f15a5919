# The static binarisation of the likelihood literature: 28x28, 50,000 / 10,000 / 10,000.
_target_: bench.data.builtin.binarized_mnist
recipes: # by budget
  quick:
    default_net: small
    train: { images: 16000, batch_size: 32, validations: 4, validation_draws: 512 }
    eval: { examples: 500, draws: 8, ode_examples: 16, samples: 128 }
  small:
    net: { dropout: 0.0 } # two passes over the data are too few to overfit
  paper:
    default_net: mnist35m
    metrics: [nll_variational, nll_ode]
    train: { batch_size: 128 }
    runtime: { micro_batch: 128 }
