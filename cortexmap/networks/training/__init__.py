"""Training a network on an image folder. `recipe` loads without torch, and `loop` has `train`."""
