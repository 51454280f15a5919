# Equal mass on 1/7, ..., 5/7, from the Beta diffusion paper.
_target_: bench.data.toys.atoms
recipes: # by budget
  all:
    metrics: [w1, jsd, hellinger]
    net: { width: 128, blocks: 2, dropout: 0.0 }
    train: { batch_size: 1000, optimizer: adam, lr: 3.0e-3, validation_draws: 16384 }
  smoke: { train: { images: 50000 }, eval: { samples: 1000 } }
  quick: { nfe: 200, train: { images: 5000000 }, eval: { samples: 20000 } }
  small: { nfe: 200, train: { images: 50000000 }, eval: { samples: 100000 } }
  paper:
    nfe: 200
    train: { images: 400000000, decay: linear }
    eval: { samples: 100000 }
    runtime: { micro_batch: null, eval_batch: null }
