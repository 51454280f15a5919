_target_: methods.dirichlet.DirichletDiffusion
t_max: null # 6.3 + log K
dilation: 1.0 # above 1, the SDE sampler favours modes
dilate_below: null # the t below which time is dilated; null is throughout
