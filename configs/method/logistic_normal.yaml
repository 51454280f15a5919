defaults: [gaussian_vp, _self_]
_target_: methods.logistic_normal.LogisticNormal
smoothing: 0.01 # ε_b, on the simplex
margin: 0.1 # ordered data go to [0.1, 0.9]
sees: logits # or simplex
