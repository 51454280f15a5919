_target_: methods.d3pm.D3PM
kernel: auto # gaussian for 16 to 256 ordered levels, else uniform
head: auto # logits for classes and up to 32 levels, else logistic
auxiliary: 0.001 # weight of the cross-entropy
