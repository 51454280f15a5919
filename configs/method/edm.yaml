_target_: methods.edm.EDM
prediction: edm # or any of gaussian_vp's
weighting: edm
sigma_min: 0.002
sigma_max: 80.0
