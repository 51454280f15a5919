_target_: methods.beta.BetaDiffusion
objective: klub
prediction: auto # posterior for up to 32 levels, else direct
eta: 10000.0
scale: 0.39
shift: 0.6
omega: 0.99
step_ratio: 0.95
schedule: sigmoid # or vp
standardize: true
grid: auto # geometric up to 350 network calls, else uniform
recipes: # by data set
  toy_atoms: &toy { scale: 1.0, shift: 0.0, omega: 0.5, schedule: vp, standardize: false, grid: uniform }
  toy_mixture: *toy
