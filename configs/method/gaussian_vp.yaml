_target_: methods.gaussian_vp.GaussianVP
prediction: auto # posterior for classes and up to 32 levels, else direct; or noise, or edm
weighting: bound # or noise_mse, or edm
t_max: 1.0
t_sample: 1.0e-3
recipes: # by data set: the published loss where samples, not likelihoods, are compared
  cifar10: { weighting: noise_mse }
  toy_atoms: &toy { weighting: noise_mse, t_sample: 1.0e-5 }
  toy_mixture: *toy
