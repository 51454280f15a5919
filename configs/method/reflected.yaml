_target_: methods.reflected.ReflectedDiffusion
prediction: auto # posterior for up to 32 levels, else direct
sigma_min: 0.01 # on interval data; on levels it follows from their spacing
sigma_max: 5.0
