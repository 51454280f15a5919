_target_: methods.cir_simplex.CIRSimplex
weighting: bound # or cross_entropy
