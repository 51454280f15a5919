defaults: [beta, _self_]
objective: elbo
