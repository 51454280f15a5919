defaults: [d3pm, _self_]
_target_: methods.tau_ldr.TauLDR
t_min: 1.0e-4 # published: 0.01
correctors: 10 # for each step below t = 0.1, with sampler=tau_corrector
