# Three densities and two atoms, from the Beta diffusion paper.
defaults: [toy_atoms, _self_]
_target_: bench.data.toys.mixture
