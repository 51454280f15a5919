_target_: methods.jump.Jump
prediction: auto # posterior for up to 32 levels, else direct
rate: 22026.0 # e^10, on interval data; on levels it follows from their spacing
