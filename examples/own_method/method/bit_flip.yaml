_target_: bit_flip.BitFlip
