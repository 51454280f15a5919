_target_: methods.masked.MaskedDiffusion
