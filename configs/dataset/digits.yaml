# scikit-learn's 1,797 handwritten digits: 8x8, 17 levels, no download.
_target_: bench.data.builtin.digits
